"""Cuts the head out of a picture of any size, grey scale and margin."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import blur, ellipse_of, percentile, scaling

THUMBNAIL_SIDE = 128
WORKING_SIDE = 300  # a larger head is shrunk to this: under 1 mm a pixel
TISSUE_LEVEL = 0.2  # of the brightest tissue
MARGIN_LEVEL = 0.3
RIVAL_AREA = 0.5
MIN_THUMBNAIL_AREA = 50
MARGIN = 0.08
OUTLIER_CLIP = 8
SCALP_CLIP = 1.15  # fat is far brighter than white matter, and would outweigh it


@dataclass(frozen=True)
class Head:
    picture: Array  # float32, the background near 0 and white matter near 1
    ellipse: Array  # of its outline
    to_original: Array  # from this picture's pixels
    alone: bool  # nothing else in the picture is of its size

    @property
    def clipped(self) -> Array:
        clipped: Array = np.minimum(self.picture, SCALP_CLIP)
        return clipped


def find_head(picture: Array) -> Head | None:
    """The largest bright thing in a grey picture, or None if there is none."""
    picture = np.ascontiguousarray(picture, np.float32)
    thumbnail, from_thumbnail = _fitted(picture, THUMBNAIL_SIDE)
    darkest, brightest = percentile(thumbnail, 0.5), percentile(thumbnail, 99.8)
    if brightest <= darkest:
        return None
    contours = _contours((thumbnail - darkest) / (brightest - darkest))
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    if areas.max(initial=0) < MIN_THUMBNAIL_AREA:
        return None
    outline = cv2.convexHull(contours[int(areas.argmax())])
    alone = bool((areas > RIVAL_AREA * areas.max()).sum() == 1)
    left, top, width, height = cv2.boundingRect(outline)
    margin = MARGIN * max(width, height)
    corners = np.array(
        [[left - margin, top - margin], [left + width + margin, top + height + margin]]
    )
    (x0, y0), (x1, y1) = np.maximum(corners * np.diag(from_thumbnail)[:2], 0).round().astype(int)
    working, from_working = _fitted(picture[y0:y1, x0:x1], WORKING_SIDE)
    from_working[:2, 2] += x0, y0
    ellipse = ellipse_of(outline)
    core = np.zeros(thumbnail.shape, np.uint8)
    cv2.fillConvexPoly(core, (0.7 * outline + 0.3 * ellipse[:2, 2]).astype(np.int32), (1,))
    white = percentile(thumbnail[core > 0], 90)
    if white <= darkest:
        return None
    ellipse = np.linalg.inv(from_working) @ from_thumbnail @ ellipse
    span = white - darkest
    levels = np.clip(working - darkest, -span, OUTLIER_CLIP * span) / span
    return Head(levels, ellipse, from_working, alone)


def _fitted(picture: Array, side: int) -> tuple[Array, Array]:
    """The picture, shrunk if need be to fit a square, and the matrix back to its own pixels."""
    size = np.array(picture.shape[::-1])
    if size.max() <= side:
        return picture, np.eye(3)
    smaller = np.maximum(size * side // size.max(), 1)
    return cv2.resize(picture, smaller, interpolation=cv2.INTER_AREA), scaling(size / smaller)


def _contours(thumbnail: Array) -> Sequence[Array]:
    bright: Array = (blur(thumbnail, 0.7) > TISSUE_LEVEL).astype(np.uint8)
    rim = np.concatenate([thumbnail[[0, -1]].ravel(), thumbnail[:, [0, -1]].ravel()])
    if np.median(rim) > MARGIN_LEVEL:  # a figure's white or grey margin
        framed = np.pad(bright, 1, constant_values=1)
        bright = cv2.floodFill(framed, None, (0, 0), (0,))[1][1:-1, 1:-1]
    return cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
