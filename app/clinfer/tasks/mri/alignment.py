"""Finds the brain in a slice: its pose against the atlas, its height and its tilt.

A search over turns and sizes gives a few starts. From each, the atlas's learned steps walk to
the best fit. Only pixels inside the atlas's brain count, so a skull makes no difference.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import (
    CENTRE,
    COARSE_MM,
    COLUMNS,
    LEVER_MM,
    ROWS,
    TOP,
    Atlas,
    at_height,
    blur,
    ellipse_of,
    resample,
    scaling,
    soften,
    without_scalp,
)

TURNS = 48
RADII = np.linspace(0.1, 1.04, 12)
START_HEIGHTS = (2, 9, 16, 23, 30)
# The brain within the head's outline: its relative size, and its offset in radii.
SIZE_GROUPS = ((1.04, 0.98), (0.92, 0.88, 0.84), (0.8, 0.76, 0.72))  # no, thin and thick skull
SIZES = [size for group in SIZE_GROUPS for size in group]
OFFSETS = ((0, 0), (0.06, 0), (-0.06, 0), (0, 0.06), (0, -0.06))
STARTS_PER_GROUP = 2
OUTLINE_DISCOUNT = 0.7  # a scalp, too, is bright within and dark around
RIVAL_WITHIN = 0.2  # a start whose correlation is further under the best is not tried
ROUGH_STEPS, FINE_STEPS = 4, 30
MAX_STEP_MM = 5.0
SETTLED_MM = 0.03

_FROM_CENTRE = np.array([[1, 0, -CENTRE[0]], [0, 1, -CENTRE[1]], [0, 0, LEVER_MM]]) / LEVER_MM
_TO_SOFT = np.linalg.inv(scaling(2))
_FROM_COARSE = scaling(COARSE_MM)
_ANGLES = np.arange(TURNS) * 2 * np.pi / TURNS
_RINGS = np.stack([np.outer(np.cos(_ANGLES), RADII), np.outer(np.sin(_ANGLES), RADII)], axis=-1)
_RING_AREAS = np.tile(RADII, TURNS).astype(np.float32)
_SLOPES = np.linalg.qr(_RINGS.reshape(-1, 2))[0].astype(np.float32)
_PLACEMENTS = np.array([[[s, 0, x], [0, s, y], [0, 0, 1]] for s in SIZES for x, y in OFFSETS])


@dataclass(frozen=True)
class Fit:
    pose: Array
    height: float  # within the atlas
    match: float = 0.0  # correlation with the atlas, inside the brain
    beyond: float = 0.0  # how many mm the slice seems to lie over the top (+) or the bottom (-)
    tilt: tuple[float, float] = (0.0, 0.0)  # mm of rise for each mm along a row, and down a column


def correlation(first: Array, second: Array, weights: Array) -> float:
    pair = _standardised(np.stack([first.ravel(), second.ravel()]), weights.ravel())
    return float(pair[0] @ pair[1])


class Aligner:
    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self._ellipses = [ellipse_of((atlas.mean[h] > 0).astype(np.uint8)) for h in START_HEIGHTS]
        turned = []
        for height, ellipse in zip(START_HEIGHTS, self._ellipses, strict=True):
            rings = _on_rings(atlas.mean[height].astype(np.float32), ellipse[None])
            turned += [np.roll(rings[0], turn * len(RADII)) for turn in range(TURNS)]
        self._turned = np.stack(turned).T

    def align(self, picture: Array, head: Array) -> Fit:
        """`head` is the ellipse of the head's outline, or of the brain's if there is no skull."""
        starts = self.starts(picture, head)
        fits = [self._walk(resample(picture, fit.pose), fit, ROUGH_STEPS) for fit in starts]
        rough = max(fits, key=lambda fit: fit.match)
        # A scalp would slowly draw the fit outward.
        brain = without_scalp(resample(picture, rough.pose), self.atlas.level(rough.height))
        return self._walk(brain, rough, FINE_STEPS)

    def starts(self, picture: Array, head: Array) -> list[Fit]:
        """The best fits among all turns, sizes and heights, the very best first."""
        radius = np.sqrt(np.linalg.det(head[:2, :2]))
        ellipses = head @ _PLACEMENTS
        scores = _on_rings(blur(picture, radius / 30), ellipses) @ self._turned
        scores = scores.reshape(len(SIZES), len(OFFSETS), len(START_HEIGHTS), TURNS)
        found = []
        for group in SIZE_GROUPS:
            own = np.where(np.isin(SIZES, group)[:, None, None, None], scores, -np.inf)
            for _ in range(STARTS_PER_GROUP):
                best = size, offset, level, turn = np.unravel_index(own.argmax(), own.shape)
                cos, sin = np.cos(_ANGLES[turn]), np.sin(_ANGLES[turn])
                turning = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
                ellipse = ellipses[size * len(OFFSETS) + offset]
                pose = ellipse @ turning @ np.linalg.inv(self._ellipses[level])
                found.append(Fit(pose, START_HEIGHTS[level], float(own[best])))
                own[..., (turn + np.arange(-TURNS // 8, TURNS // 8 + 1)) % TURNS] = -np.inf
        found.sort(key=lambda fit: -fit.match)
        return [fit for fit in found if fit.match >= found[0].match - RIVAL_WITHIN]

    def _walk(self, aligned: Array, start: Fit, most_steps: int) -> Fit:
        atlas, height = self.atlas, start.height
        soft = soften(aligned)
        shift = np.eye(3)
        for _ in range(most_steps):
            coarse = cv2.warpAffine(
                soft,
                (_TO_SOFT @ shift @ _FROM_COARSE)[:2],
                (COLUMNS // COARSE_MM, ROWS // COARSE_MM),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            )
            estimates = at_height(atlas.steps, height) @ coarse.ravel()
            if estimates[0] <= 0:
                return Fit(start.pose, height)
            step = estimates[1:] / estimates[0]
            moves = np.clip(step[:6], -MAX_STEP_MM, MAX_STEP_MM)
            shift[:2] -= shift[:2, :2] @ moves.reshape(2, 3) @ _FROM_CENTRE
            wanted = height + min(max(float(step[8]), -MAX_STEP_MM), MAX_STEP_MM)
            previous, height = height, min(max(wanted, 0.0), TOP)
            if max(np.abs(moves).max(), abs(height - previous)) < SETTLED_MM:
                break
        match = correlation(
            coarse, at_height(atlas.coarse, height), at_height(atlas.coarse_inside, height)
        )
        tilt = (float(step[6]) / LEVER_MM, float(step[7]) / LEVER_MM)
        return Fit(start.pose @ shift, height, match, wanted - height, tilt)


def _on_rings(picture: Array, ellipses: Array) -> Array:
    """For each ellipse, the standardised grey levels on its rings, less their overall slope."""
    points = _RINGS.reshape(-1, 2) @ ellipses[:, :2, :2].mT + ellipses[:, None, :2, 2]
    x, y = np.moveaxis(points, -1, 0).astype(np.float32, order="C")
    rings = cv2.remap(picture, x, y, cv2.INTER_LINEAR)
    rings -= rings @ _SLOPES @ _SLOPES.T
    rings -= OUTLINE_DISCOUNT * np.tile(rings.reshape(-1, TURNS, len(RADII)).mean(axis=1), TURNS)
    return _standardised(rings, _RING_AREAS)


def _standardised(rows: Array, weights: Array) -> Array:
    """Rows whose dot products are weighted correlations."""
    centred = (rows - (rows @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    unit: Array = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    return unit
