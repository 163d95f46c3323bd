"""From an upload to region signals, whether it is a volume or a table."""

import math
from dataclasses import dataclass
from typing import Literal

from clinfer.errors import Unjudgeable
from clinfer.formats.matrix import read_matrix
from clinfer.formats.nifti import Nifti, open_nifti
from clinfer.formats.sniff import sniff
from clinfer.tasks.fmri.alignment import ROUTE
from clinfer.tasks.fmri.series import TR_SECONDS, Series
from clinfer.tasks.fmri.tables import region_signals
from clinfer.tasks.fmri.volumes import header_tr, read_volume

COARSE_VOXEL_MM = 5.0
_OTHER_FORMATS = {"raster": "a picture", "pdf": "a PDF", "dicom": "DICOM", "zip": "a zip archive"}


@dataclass(frozen=True)
class Reading:
    series: Series  # not yet cleaned
    source: Literal["volume", "table"]
    warnings: list[str]


def read_run(data: bytes, tr: float | None) -> Reading:
    found = sniff(data)
    if found in _OTHER_FORMATS:
        raise Unjudgeable(
            "not-an-fmri-run",
            f"This file is {_OTHER_FORMATS[found]}. Expected a resting-state fMRI run: a 4-D NIfTI "
            f"volume in MNI space, or a table of AAL region time series. If it is a run: {ROUTE}",
        )
    if found == "nifti":
        run = open_nifti(data)
        return Reading(read_volume(run, tr), "volume", _volume_warnings(run, tr))
    signals = region_signals(read_matrix(data))
    if tr is None:
        raise Unjudgeable(
            "missing-tr", "A table does not hold its repetition time (TR). Give `tr`, in seconds."
        )
    return Reading(Series(signals, tr), "table", [])


def _volume_warnings(run: Nifti, tr: float | None) -> list[str]:
    warnings = []
    stated = header_tr(run) or 0
    if (
        tr
        and TR_SECONDS[0] <= stated <= TR_SECONDS[1]
        and not math.isclose(tr, stated, rel_tol=0.01)
    ):
        warnings.append("`tr` differs from the repetition time in the header. `tr` was used.")
    if run.voxel_mm.max() > COARSE_VOXEL_MM:
        warnings.append(
            f"The voxels are over {COARSE_VOXEL_MM:g} mm, so small regions are poorly measured."
        )
    return warnings
