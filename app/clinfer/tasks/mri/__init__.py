"""The stage of dementia from T1-weighted brain MRI."""

from pathlib import Path

from clinfer import limits
from clinfer.tasks.base import Example, FileTask
from clinfer.tasks.mri.predictor import MriPredictor
from clinfer.tasks.mri.schema import MriOptions, MriPrediction

TASK = FileTask(
    name="mri",
    summary="Stage of dementia from a T1-weighted brain MRI",
    description=(
        "Send one person's axial slice or slices through the lateral ventricles (pictures or "
        "DICOM), a zipped DICOM series, a multi-frame DICOM file or a NIfTI volume. The skull may "
        "be there, and the head turned any way. A whole series gives a better answer than a slice."
    ),
    response=MriPrediction,
    options=MriOptions,
    # The example is a phantom with a simulated skull, from `clinfer_training.mri.simulate`.
    example=Example("mri.png", Path(__file__).with_name("example.png").read_bytes),
    predictor=MriPredictor,
    max_bytes=limits.MRI_BYTES,
    max_files=limits.FILES,
)
