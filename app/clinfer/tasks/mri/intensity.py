"""Gives every scanner's T1 contrast the same grey levels."""

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import WHITE_MATTER, Level, percentile, shadings, shrink

GREY_MATTER = 120  # its grey level in a prepared slice, where fluid is as black as the background
LIKELY_WHITE = 0.8 * WHITE_MATTER  # in the atlas's mean
WHITE_SPREADS = (0.15, 0.1, 0.08, 0.08)  # how near the fit a pixel must be to count, round by round
SHADING_PENALTY = np.diag([1e-6, 4, 4, 80, 80, 80])
MIN_SHADING = 0.2
TISSUE_ROUNDS = 8


def without_shading(aligned: Array, level: Level) -> Array:
    """Divide by a smooth surface that is fitted to the white matter, which thus becomes 1."""
    likely = level.mean[::2, ::2] > LIKELY_WHITE
    values, shapes = shrink(aligned, 2)[likely], shadings(2)[:, likely]
    surface = np.full_like(values, percentile(values, 75))
    for spread in WHITE_SPREADS:
        weighted = shapes * np.exp(-0.5 * ((values / np.maximum(surface, 1e-3) - 1) / spread) ** 2)
        parts = np.linalg.solve(weighted @ shapes.T + SHADING_PENALTY, weighted @ values)
        surface = parts.astype(np.float32) @ shapes
    whole = np.tensordot(parts.astype(np.float32), shadings(1), 1)
    even: Array = aligned / np.maximum(whole, MIN_SHADING)
    return even


def with_standard_levels(even: Array, level: Level) -> Array:
    """The brain alone as uint8, with its fluid, grey and white matter at fixed levels."""
    values = np.sort(shrink(even, 2)[level.depth > 2])
    totals = np.r_[0, np.cumsum(values, dtype=np.float64)]
    darkest = values[len(values) // 50]
    tissues = np.array([darkest, (darkest + 2) / 3, 1])
    for _ in range(TISSUE_ROUNDS):  # k-means
        ends = np.r_[0, np.searchsorted(values, (tissues[1:] + tissues[:-1]) / 2), len(values)]
        counts = np.diff(ends)
        tissues = np.where(counts, np.diff(totals[ends]) / np.maximum(counts, 1), tissues)
    grey, white = tissues[1:].tolist()
    below = GREY_MATTER / max(grey - float(darkest), 0.05)
    above = (WHITE_MATTER - GREY_MATTER) / max(white - grey, 0.05)
    centred = even - grey
    levels = GREY_MATTER + below * np.minimum(centred, 0) + above * np.maximum(centred, 0)
    prepared: Array = np.clip(levels + 0.5, 0, 255).astype(np.uint8) * (level.mean > 0)
    return prepared
