"""Draws a prepared slice and the evidence that the model found in it."""

import base64

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import COLUMNS, ROWS, blur
from clinfer.tasks.mri.preparation import Prepared
from clinfer.tasks.mri.schema import MriExplanation

TOWARD, AWAY = (40, 60, 255), (255, 140, 30)  # blue, green, red
OPACITY = 0.7
SMOOTHING_MM = 5


def explain(prepared: Prepared, evidence: Array, brain: Array) -> MriExplanation:
    """`evidence` is a small map of the slice, positive toward dementia."""
    smooth = blur(cv2.resize(evidence, (COLUMNS, ROWS)), SMOOTHING_MM) * brain
    strength = (OPACITY * np.abs(smooth) / max(np.abs(smooth).max(), 1e-12))[..., None]
    colours = np.where(smooth[..., None] > 0, TOWARD, AWAY)
    tinted = (1 - strength) * prepared.picture[..., None] + strength * colours
    return MriExplanation(
        slice=_data_url(prepared.picture),
        map=_data_url(tinted.astype(np.uint8)),
        height_mm=round(prepared.height, 1),
    )


def _data_url(picture: Array) -> str:
    png = cv2.imencode(".png", picture)[1].tobytes()
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
