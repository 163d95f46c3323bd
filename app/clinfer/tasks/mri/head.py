"""Cuts the head out of a picture of any size, grey scale and margin."""

from dataclasses import dataclass

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.mri.atlas import blur, ellipse_of, scaling

THUMBNAIL_SIDE = 128
WORKING_SIDE = 300  # a larger head is shrunk to this: under 1 mm a pixel
TISSUE_LEVEL = 0.2  # of the brightest tissue
PAPER_LEVEL = 0.9
MIN_THUMBNAIL_AREA = 50
MARGIN = 0.08
SCALP_CLIP = 1.15  # fat is far brighter than white matter, and would outweigh it


@dataclass(frozen=True)
class Head:
    picture: Array  # float32, the background near 0 and white matter near 1
    ellipse: Array  # of its outline
    to_original: Array  # from this picture's pixels

    @property
    def clipped(self) -> Array:
        clipped: Array = np.minimum(self.picture, SCALP_CLIP)
        return clipped


def find_head(picture: Array) -> Head | None:
    """The largest bright thing in a grey picture, or None if there is none."""
    picture = np.ascontiguousarray(picture, np.float32)
    thumbnail, from_thumbnail = _fitted(picture, THUMBNAIL_SIDE)
    darkest, brightest = np.percentile(thumbnail, [0.5, 99.8]).tolist()
    if brightest <= darkest:
        return None
    outline = _outline((thumbnail - darkest) / (brightest - darkest))
    if outline is None:
        return None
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
    white = float(np.percentile(thumbnail[core > 0], 90))
    if white <= darkest:
        return None
    ellipse = np.linalg.inv(from_working) @ from_thumbnail @ ellipse
    return Head((working - darkest) / (white - darkest), ellipse, from_working)


def _fitted(picture: Array, side: int) -> tuple[Array, Array]:
    """The picture, shrunk if need be to fit a square, and the matrix back to its own pixels."""
    size = np.array(picture.shape[::-1])
    if size.max() <= side:
        return picture, np.eye(3)
    smaller = np.maximum(size * side // size.max(), 1)
    return cv2.resize(picture, smaller, interpolation=cv2.INTER_AREA), scaling(size / smaller)


def _outline(thumbnail: Array) -> Array | None:
    bright = (blur(thumbnail, 0.7) > TISSUE_LEVEL).astype(np.uint8)
    rim = np.concatenate([thumbnail[[0, -1]].ravel(), thumbnail[:, [0, -1]].ravel()])
    if np.median(rim) > PAPER_LEVEL:  # a figure's white margin
        framed = np.pad(bright, 1, constant_values=1)
        bright = cv2.floodFill(framed, None, (0, 0), (0,))[1][1:-1, 1:-1]
    contours = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = max(contours, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < MIN_THUMBNAIL_AREA:
        return None
    return cv2.convexHull(largest)
