"""Draws ECG pages with their ground truth, and damages them as scanners and phones do."""

from clinfer_training.ecg.render.damage import photograph, scan
from clinfer_training.ecg.render.page import Page, render_page
from clinfer_training.ecg.render.style import Style, random_style
from clinfer_training.ecg.render.synthetic import synthetic_ecg

__all__ = ["Page", "Style", "photograph", "random_style", "render_page", "scan", "synthetic_ecg"]
