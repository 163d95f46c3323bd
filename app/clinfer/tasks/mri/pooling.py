"""Turns the scores of one person's slices into that person's probabilities."""

import numpy as np
from pydantic import BaseModel

from clinfer.arrays import Array, softmax
from clinfer.card import Calibration
from clinfer.tasks.mri.atlas import HEIGHTS, TOP

REACH_MM = 2.5  # a slice stands for the heights this near to it


def slice_weights(heights: Array, top_weight: float) -> tuple[Array, float]:
    """Each slice's share of the answer, and how far the slices are from one (0) to all (1).

    Each of the atlas's heights counts once, for the nearest slice: copies add nothing.
    """
    levels = np.arange(HEIGHTS)
    distances = np.abs(levels[:, None] - heights)
    covered = distances.min(axis=1) < REACH_MM
    worth = np.interp(levels, [0, TOP], [1, top_weight]) * covered
    weights = np.bincount(distances.argmin(axis=1), worth, len(heights))
    one_slice = 2 * REACH_MM
    # The noise of a mean falls with the number of independent slices in it.
    noise_left = one_slice / max(covered.sum(), one_slice)
    return weights / weights.sum(), float((1 - noise_left) / (1 - one_slice / HEIGHTS))


class Pooling(BaseModel):
    """The card's `parameters`: calibrations for three kinds of input, mixed for those between."""

    top_weight: float  # of the highest slice, where the lowest has 1
    all_slices: Calibration
    lowest_slice: Calibration
    highest_slice: Calibration

    def probabilities(self, scores: Array, heights: Array) -> Array:
        """From (slices, classes) scores."""
        weights, fullness = slice_weights(heights, self.top_weight)
        pooled, up = weights @ scores, weights @ heights / TOP
        mix = (
            (fullness, self.all_slices),
            ((1 - fullness) * (1 - up), self.lowest_slice),
            ((1 - fullness) * up, self.highest_slice),
        )
        return softmax(np.sum([share * (c.scale * pooled + c.bias) for share, c in mix], axis=0))
