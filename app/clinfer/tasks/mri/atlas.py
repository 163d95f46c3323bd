"""The training space: 32 axial slices on a 1 mm grid, forehead down, and their mean.

A height is a position among those slices, in mm above the lowest. A pose is a 3×3 matrix
from atlas pixels (column, row, 1) to a picture's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from clinfer.arrays import Array

HEIGHTS, ROWS, COLUMNS = 32, 208, 176
TOP = HEIGHTS - 1
CENTRE = np.array([(COLUMNS - 1) / 2, (ROWS - 1) / 2])
WHITE_MATTER = 200  # its grey level in the mean and in prepared slices
COARSE_MM = 4  # alignment works on this grid
SURE_DEPTH_MM, CORE_DEPTH_MM = 3, 7
FADING = 0.6  # of what lies past the atlas's edge, for each mm
LEVER_MM = 50.0  # distances from the centre are in this unit, so that all steps are of one size
# What the atlas's `steps` estimate from a coarse slice. Dividing by the gain gives mm.
STEP_PARTS = ("gain", "xx", "xy", "x", "yx", "yy", "y", "rise_x", "rise_y", "rise")


def at_height(stack: Array, height: float) -> Array:
    """Interpolate between the two nearest entries of a stack that has one for each height."""
    lower = min(int(height), TOP - 1)
    share = float(height - lower)
    blend: Array = (1 - share) * stack[lower] + share * stack[lower + 1]
    return blend


def scaling(factor: float | Array) -> Array:
    """From the pixels of a picture that was shrunk by `factor` to those of the original."""
    x, y = np.broadcast_to(factor, 2)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def resample(picture: Array, pose: Array, method: int = cv2.INTER_LINEAR) -> Array:
    """The picture on the atlas grid."""
    return cv2.warpAffine(picture, pose[:2], (COLUMNS, ROWS), flags=method | cv2.WARP_INVERSE_MAP)


def shrink(picture: Array, step: int) -> Array:
    return cv2.resize(picture, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def blur(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def percentile(values: Array, percent: float) -> float:
    """Several times faster than numpy's on a slice's few thousand pixels."""
    return float(np.sort(values, axis=None)[round((values.size - 1) * percent / 100)])


def soften(picture: Array) -> Array:
    """From the 1 mm grid to a 2 mm one that is smooth enough to be sampled every 4 mm."""
    return blur(shrink(picture, 2), 0.8)


def coarsen(picture: Array) -> Array:
    return shrink(soften(picture), 2)


@cache
def shadings(step: int) -> Array:
    """1, x, y, x², y² and xy on a grid: the smooth changes of brightness that a coil makes."""
    rows, columns = np.mgrid[: ROWS // step, : COLUMNS // step] * step + (step - 1) / 2
    x, y = (columns - CENTRE[0]) / LEVER_MM, (rows - CENTRE[1]) / LEVER_MM
    return np.stack([np.ones_like(x), x, y, x * x, y * y, x * y]).astype(np.float32)


def ellipse_of(outline: Any) -> Array:
    """The matrix that takes the unit circle to the ellipse with a contour's moments."""
    moments = cv2.moments(outline)
    area = moments["m00"]
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    variances, axes = np.linalg.eigh(spread / area)
    matrix = np.eye(3)
    matrix[:2, :2] = axes * 2 * np.sqrt(variances) @ axes.T
    matrix[:2, 2] = moments["m10"] / area, moments["m01"] / area
    return matrix


@dataclass(frozen=True)
class Level:
    """One of the atlas's slices."""

    mean: Array  # uint8; zero outside the brain
    sure: Array  # 1 where it is brain even if the alignment is a little off
    depth: Array  # mm from the brain's edge, on the 2 mm grid
    core: Array  # the weight of each coarse pixel: 1 well inside the brain, else 0
    # Orthonormal coarse pictures within the core: first the kinds of shading, then anatomy.
    looks: Array


def without_scalp(aligned: Array, level: Level) -> Array:
    """Grow the sure part outward. What lies past the dark bone gets no brighter than the bone."""
    grown: Array = aligned * level.sure
    for step in range(CORE_DEPTH_MM):
        reach = cv2.dilate(grown, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        grown = cv2.max(grown, cv2.min(reach if step <= SURE_DEPTH_MM else reach * FADING, aligned))
    return grown


class Atlas:
    """What training learned about healthy and demented brains alike. No label went into it."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self.mean = arrays["mean"]  # uint8 (heights, rows, columns)
        self.steps = arrays["steps"].astype(np.float32)  # (heights, STEP_PARTS, coarse pixels)
        self.coarse = np.stack([coarsen(level.astype(np.float32)) for level in self.mean])
        self.coarse_inside = np.stack(
            [shrink((level > 0).astype(np.float32), COARSE_MM) for level in self.mean]
        )
        self._levels: dict[int, Level] = {}

    def level(self, height: float) -> Level:
        index = round(height)
        if index not in self._levels:
            self._levels[index] = self._build_level(index)
        return self._levels[index]

    def _build_level(self, index: int) -> Level:
        depth = cv2.distanceTransform(self.mean[index], cv2.DIST_L2, 3)
        core = shrink((depth > CORE_DEPTH_MM).astype(np.float32), COARSE_MM).ravel()
        shading = shadings(COARSE_MM)
        rise = self.coarse[min(index + 1, TOP)] - self.coarse[max(index - 1, 0)]
        looks = [*shading, self.coarse[index], *(rise * shading[1:3]), *self.arrays["modes"][index]]
        weighted = np.stack([look.ravel() * core for look in looks], axis=1)
        sure = (depth > SURE_DEPTH_MM).astype(np.float32)
        return Level(self.mean[index], sure, shrink(depth, 2), core, np.linalg.qr(weighted)[0].T)
