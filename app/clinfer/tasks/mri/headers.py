"""What DICOM headers rule out before a pixel is read. Missing fields rule out nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clinfer.errors import Unjudgeable
from clinfer.formats.dicom import KIND
from clinfer.formats.dicom_pixels import frame_count, frame_field
from clinfer.formats.guards import refusing_damage
from clinfer.formats.series import open_series
from clinfer.tasks.mri.checks import EXPECTED, wrong_contrast

if TYPE_CHECKING:
    from pydicom import Dataset

MAYBE_MRI = ("MR", "OT", "SC", "")  # converted pictures are "other" or "secondary capture"
MAX_T1_ECHO_MS = 40
MAX_T1_REPETITION_MS = 1400  # of a spin echo with no inversion pulse
OTHER_CONTRASTS = ("T2", "T2_STAR", "PROTON_DENSITY", "FLUID_ATTENUATED", "DIFFUSION", "STIR")


def t1_datasets(files: Sequence[bytes]) -> list["Dataset"]:
    """One person's one T1 series, or several series of one slice each, from a whole study."""
    with refusing_damage(KIND):
        everything = open_series(files)
        if len({str(d.get("PatientID") or "") for s in everything for d in s} - {""}) > 1:
            raise Unjudgeable(
                "several-people", "The files are of several people. Send one person's at a time."
            )
        objections = [_objection(series[0]) for series in everything]
        usable = [series for series, no in zip(everything, objections, strict=True) if not no]
        if not usable:
            none = Unjudgeable("no-picture", f"The DICOM data holds no picture. {EXPECTED}")
            raise next(filter(None, objections), none)
        stacked = [series for series in usable if sum(map(frame_count, series)) > 1]
    if len(stacked) > 1:
        raise Unjudgeable(
            "several-series",
            f"The upload holds {len(stacked)} series that may be T1-weighted. Send one of them.",
        )
    return [dataset for series in stacked or usable for dataset in series]


def _objection(dataset: "Dataset") -> Unjudgeable | None:
    if str(dataset.get("Modality") or "").upper() not in MAYBE_MRI:
        return Unjudgeable(
            "not-mri", f"The DICOM header names another modality than MRI, such as CT. {EXPECTED}"
        )
    if "LOCALIZER" in (dataset.get("ImageType") or ()):
        return Unjudgeable("localizer", f"This is a localizer, not a diagnostic scan. {EXPECTED}")
    contrast = frame_field(dataset, 0, "MRImageFrameTypeSequence", "AcquisitionContrast")
    echo = frame_field(dataset, 0, "MREchoSequence", "EffectiveEchoTime") or dataset.get("EchoTime")
    sequence = dataset.get("ScanningSequence") or ""
    plain_spin_echo = "SE" in sequence and "IR" not in sequence and not dataset.get("InversionTime")
    slow = float(dataset.get("RepetitionTime") or 0) > MAX_T1_REPETITION_MS
    if (
        contrast in OTHER_CONTRASTS
        or float(echo or 0) > MAX_T1_ECHO_MS
        or (plain_spin_echo and slow)
    ):
        return wrong_contrast()
    return None
