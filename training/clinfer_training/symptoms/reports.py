"""Simulates what patients report, a few symptoms and perhaps a stray one, and scores answers."""

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Measurement
from clinfer_training.assessment import HeldOut, measurement_of
from clinfer_training.symptoms.data import DISEASES

CONFIDENT = 0.8


def keep_some(present: Array, counts: Array | int, random: np.random.Generator) -> Array:
    """Each row with `counts` of its symptoms, chosen at random, or all of them if it has fewer."""
    draws = np.where(present, random.random(present.shape, np.float32), 2)
    last = np.broadcast_to(counts, len(present))[:, None] - 1
    kept: Array = present & (draws <= np.take_along_axis(np.sort(draws), last, axis=1))
    return kept


def add_strays(present: Array, counts: Array, weights: Array, random: np.random.Generator) -> Array:
    """Each row with `counts` more symptoms, drawn in proportion to `weights`."""
    rows = np.repeat(np.arange(len(present)), counts)
    noisy = present.copy()
    noisy[rows, random.choice(len(weights), len(rows), p=weights / weights.sum())] = True
    return noisy


def ranking_outcomes(held_out: HeldOut) -> dict[str, Array]:
    """For each case: is the true class first, is it among the first three, and does a wrong
    disease get a probability over `CONFIDENT`?"""
    probabilities, labels = held_out.probabilities, held_out.labels
    own = probabilities[np.arange(len(labels)), labels]
    rank = (probabilities >= own[:, None]).sum(axis=1)
    is_wrong_disease = np.arange(len(DISEASES)) != labels[:, None]
    confident = (probabilities[:, : len(DISEASES)] > CONFIDENT) & is_wrong_disease
    return {"accuracy": rank <= 1, "top_3": rank <= 3, "confidently_wrong": confident.any(axis=1)}


def ranking_figures(held_out: HeldOut) -> Measurement:
    outcomes = ranking_outcomes(held_out)
    return measurement_of(
        lambda w: {name: float(w @ hits / w.sum()) for name, hits in outcomes.items()},
        held_out.people,
    )
