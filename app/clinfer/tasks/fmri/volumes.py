"""Region signals from a 4-D run in MNI space, read one frame at a time."""

import math

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable
from clinfer.formats.nifti import Nifti
from clinfer.tasks.fmri import atlas
from clinfer.tasks.fmri.alignment import check_header, check_outline
from clinfer.tasks.fmri.series import Series, check_timing


def read_volume(run: Nifti, tr: float | None) -> Series:
    """Each region's mean in each frame. `tr` overrides the header's."""
    if run.frame_count == 1:
        raise Unjudgeable(
            "three-dimensional",
            "This NIfTI file is one 3-D volume. Send the 4-D resting-state run, with every frame.",
        )
    check_header(run)
    tr = header_tr(run) if tr is None else tr
    if tr is None:
        raise Unjudgeable(
            "missing-tr", "This run's header has no repetition time (TR). Give `tr`, in seconds."
        )
    check_timing(run.frame_count, tr)

    if math.prod(run.shape) > limits.FRAME_VOXELS:
        raise TooLarge(
            "too-many-voxels",
            f"A frame may have {limits.FRAME_VOXELS:,} voxels. Resample the run to a coarser grid.",
        )
    check_outline(run)
    regions = _Regions(run)
    sums = np.array(list(map(regions.sums, run.stored_frames())))
    means = sums / np.maximum(regions.sizes, 1)
    return Series(means[:, : atlas.REGIONS], tr, sums.sum(axis=1) / regions.sizes.sum())


def header_tr(run: Nifti) -> float | None:
    """Without float32's rounding error."""
    return None if run.time_step is None else round(run.time_step, 6)


class _Regions:
    """The run's voxels in each region, and last those in the rest of the brain."""

    def __init__(self, run: Nifti) -> None:
        labels = atlas.labels_on_grid(run.shape, run.affine)
        brain = np.flatnonzero(labels)
        self._run = run
        self._voxels = brain[np.argsort(labels[brain], kind="stable")]
        self.sizes = np.bincount(labels[brain], minlength=atlas.REST_OF_BRAIN + 1)[1:]
        self._present = np.flatnonzero(self.sizes)
        self._starts = (np.cumsum(self.sizes) - self.sizes)[self._present]

    def sums(self, stored: Array) -> Array:
        values = self._run.scaled(stored.take(self._voxels))
        sums = np.zeros(len(self.sizes))
        sums[self._present] = np.add.reduceat(values, self._starts, dtype=np.float64)
        return sums
