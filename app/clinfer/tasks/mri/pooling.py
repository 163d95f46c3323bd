"""Turns the scores of one person's slices into that person's probabilities."""

import numpy as np
from pydantic import BaseModel

from clinfer.arrays import Array, softmax
from clinfer.card import Calibration
from clinfer.tasks.mri.atlas import HEIGHTS, TOP

REACH_MM = 2.5  # a slice stands for the heights this near to it


def slice_weights(heights: Array, top_weight: float) -> tuple[Array, float]:
    """Each slice's share of the answer, and the slices' fullness: 0 for one, 1 for all.

    Each of the atlas's heights counts once, for the nearest slice: copies add nothing.
    """
    levels = np.arange(HEIGHTS)
    distances = np.abs(levels[:, None] - heights)
    covered = distances.min(axis=1) < REACH_MM
    worth = np.interp(levels, [0, TOP], [1, top_weight]) * covered
    weights = np.bincount(distances.argmin(axis=1), worth, len(heights))
    # Both more slices and a wider spread of them steady the mean, with falling returns.
    by_count = np.log(np.count_nonzero(weights)) / np.log(HEIGHTS)
    by_spread = np.log(max(covered.sum() / (2 * REACH_MM), 1)) / np.log(HEIGHTS / (2 * REACH_MM))
    return weights / weights.sum(), float(by_count + by_spread) / 2


class Pooling(BaseModel):
    """The card's `parameters`: calibrations for four kinds of input, mixed for those between."""

    top_weight: float  # of the highest slice, where the lowest has 1
    lowest_slice: Calibration
    highest_slice: Calibration
    few_slices: Calibration  # for a fullness of a half
    all_slices: Calibration
    # The least and the greatest probability of dementia that a held-out person was given.
    tested_risks: tuple[float, float] = (0, 1)

    def probabilities(self, scores: Array, heights: Array) -> tuple[Array, bool]:
        """From (slices, classes) scores. Also says whether they were held to `tested_risks`."""
        weights, fullness = slice_weights(heights, self.top_weight)
        pooled, up = weights @ scores, weights @ heights / TOP
        one, full = max(1 - 2 * fullness, 0), max(2 * fullness - 1, 0)
        mix = (
            (one * (1 - up), self.lowest_slice),
            (one * up, self.highest_slice),
            (1 - one - full, self.few_slices),
            (full, self.all_slices),
        )
        logits = np.sum([share * (c.scale * pooled + c.bias) for share, c in mix], axis=0)
        risk = 1 - softmax(logits)[0]
        held = min(max(risk, self.tested_risks[0]), self.tested_risks[1])
        return np.r_[1 - held, held * softmax(logits[1:])], bool(held != risk)
