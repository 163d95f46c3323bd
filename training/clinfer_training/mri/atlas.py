"""Learns the atlas from registered slices of known height. It uses no label."""

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import (
    CENTRE,
    COARSE_MM,
    HEIGHTS,
    STEP_PARTS,
    WHITE_MATTER,
    blur,
    coarsen,
    shadings,
    shrink,
)

BACKGROUND = 12  # JPEG ringing outside the brain stays under this
MODES = 16  # ways in which brains differ, such as ventricle size, that must not pass for a shift
KEPT_MODES = 8  # for telling a brain from other things
UNEXPLAINED = 0.25  # the spread of what the modes leave, as a share of white matter's level
MARGIN_MM = 2  # of the dark band around the brain, which shows where its edge is


def learn_atlas(stacks: Array) -> dict[str, Array]:
    """From (people, heights, rows, columns) slices that are already in the training space."""
    inside = (stacks > BACKGROUND).mean(axis=0) > 0.5
    off_centre = round(CENTRE[0] - np.nonzero(inside)[2].mean())
    inside = np.roll(inside, off_centre, axis=-1)
    either_side = (inside.astype(np.float32) + inside[..., ::-1]) / 2
    inside = np.stack([blur(level, 2) > 0.55 for level in either_side])
    means, coarse = [], []
    for height in range(HEIGHTS):
        slices = np.roll(stacks[:, height], off_centre, axis=-1).astype(np.float32)
        slices /= np.percentile(slices[:, inside[height]], 85, axis=1)[:, None, None]
        slices = np.concatenate([slices, slices[..., ::-1]]) * inside[height]
        means.append(slices.mean(axis=0))
        coarse.append(np.stack([coarsen(one) for one in slices]).reshape(len(slices), -1))
    mean = np.stack(means)
    rises = np.gradient(mean, axis=0)
    modes = [_modes(people) for people in coarse]
    steps = [_steps(*level) for level in zip(mean, rises, inside, modes, strict=True)]
    return {
        "mean": (np.clip(mean * WHITE_MATTER, 1, 255) * inside).round().astype(np.uint8),
        "steps": _compact(np.stack(steps)),
        "modes": _compact(np.stack(modes)[:, :KEPT_MODES]),
    }


def _compact(rows: Array) -> Array:
    """Rounded to about eight bits of each row's range, so that it compresses well."""
    unit = 2 ** np.ceil(np.log2(np.abs(rows).max(axis=-1, keepdims=True))) / 256
    compact: Array = (np.round(rows / unit) * unit).astype(np.float16)
    return compact


def _modes(people: Array) -> Array:
    """The principal components, the largest first, each one standard deviation long."""
    differences = people - people.mean(axis=0)
    patterns = np.linalg.eigh(differences @ differences.T)[1][:, ::-1]
    modes: Array = patterns[:, :MODES].T @ differences / np.sqrt(len(people))
    return modes


def _steps(mean: Array, rise: Array, inside: Array, modes: Array) -> Array:
    """The least-squares estimator of STEP_PARTS, blind to shading and wary of normal variation."""
    x, y = shadings(1)[1:3]
    down, across = np.gradient(mean)
    moves = [slope * lever for slope in (across, down, rise) for lever in (x, y, 1)]
    shading = [np.ones_like(mean), mean * x, mean * y]
    effects = np.stack([coarsen(e.astype(np.float32)).ravel() for e in (mean, *moves, *shading)])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * MARGIN_MM + 1,) * 2)
    counted = cv2.dilate(inside.astype(np.uint8), disc).astype(np.float32)
    weights = shrink(counted, COARSE_MM).ravel()
    design = np.concatenate([effects, modes]).astype(np.float64) * weights
    prior = np.r_[np.zeros(len(effects)), np.full(len(modes), UNEXPLAINED**2)]
    estimator: Array = np.linalg.solve(design @ design.T + np.diag(prior), design) * weights
    return estimator[: len(STEP_PARTS)]
