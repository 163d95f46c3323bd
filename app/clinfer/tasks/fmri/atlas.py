"""The AAL atlas: its 116 regions, and where they lie in MNI space."""

import csv
import math
from functools import cache
from pathlib import Path

import numpy as np

from clinfer.arrays import Array
from clinfer.formats.nifti import open_nifti

_FOLDER = Path(__file__).with_name("aal")
_ROWS = list(csv.DictReader((_FOLDER / "regions.csv").read_text(encoding="utf-8").splitlines()))

NAMES = tuple(row["name"] for row in _ROWS)
CODES = tuple(int(row["code"]) for row in _ROWS)
CENTRES_MM = np.array([[int(row[axis]) for axis in "xyz"] for row in _ROWS])
REGIONS = len(NAMES)
PAIRS = np.triu_indices(REGIONS, 1)  # the connections, in the order that models use

REST_OF_BRAIN = REGIONS + 1  # label k is region k - 1, and 0 is outside the brain
_BLOCK_VOXELS = 16_384
_TIE_MM = 1e-3  # a point midway between two voxels goes the same way in every axis order


def labels_at(points_mm: Array) -> Array:
    """The label nearest to each of (..., 3) MNI points."""
    labels, origin = _label_image()
    index = np.floor(points_mm - origin + 0.5 + _TIE_MM).astype(np.intp)
    np.clip(index, 0, np.array(labels.shape) - 1, out=index)  # the image's faces are empty
    found: Array = labels[index[..., 0], index[..., 1], index[..., 2]]
    return found


def labels_on_grid(shape: tuple[int, int, int], affine: Array) -> Array:
    """The label at each voxel's centre: flat, with i fastest, as NIfTI stores a frame."""
    labels = np.empty(math.prod(shape), np.uint8)
    for start in range(0, len(labels), _BLOCK_VOXELS):
        block = np.arange(start, min(start + _BLOCK_VOXELS, len(labels)))
        indices = np.column_stack(np.unravel_index(block, shape, order="F"))
        labels[block] = labels_at(indices @ affine[:3, :3].T + affine[:3, 3])
    return labels


def nearness(scale_mm: float) -> Array:
    """For each pair of regions, 1 falling to 0 with their distance, the hemispheres folded."""
    folded = np.column_stack([np.abs(CENTRES_MM[:, 0]), CENTRES_MM[:, 1:]])
    near: Array = np.exp(-np.linalg.norm(folded[:, None] - folded, axis=-1) / scale_mm)
    return near


@cache
def _label_image() -> tuple[Array, Array]:
    """The 1 mm labels, whose axes run right, anterior and superior, and the first voxel's place."""
    image = open_nifti((_FOLDER / "aal.nii.gz").read_bytes())
    (stored,) = image.stored_frames()
    slices = stored.reshape(image.shape[::-1]).copy()
    for labels in slices:
        # White matter and ventricles are what lies between regions, left to right.
        from_left = np.logical_or.accumulate(labels, axis=1)
        from_right = np.logical_or.accumulate(labels[:, ::-1], axis=1)[:, ::-1]
        labels[(labels == 0) & from_left & from_right] = REST_OF_BRAIN
    return slices.T, image.affine[:3, 3]
