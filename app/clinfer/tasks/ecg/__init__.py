"""A resting 12-lead ECG, as a page or a DICOM waveform."""

from pathlib import Path

from clinfer import limits
from clinfer.tasks.base import Example, FileTask
from clinfer.tasks.ecg.predictors import predictor_for
from clinfer.tasks.ecg.schema import EcgOptions, EcgPrediction

TASK = FileTask(
    name="ecg",
    summary="Read a 12-lead ECG for infarction and other disease",
    description="Send an export, scan or photo of a resting 12-lead ECG (JPEG, PNG, TIFF, WebP, "
    "BMP, HEIC, PDF or DICOM), or a DICOM waveform. The traces are digitised and only they are "
    "judged, so printed text does not sway the answer.",
    response=EcgPrediction,
    options=EcgOptions,
    example=Example("ecg.png", Path(__file__).with_name("example.png").read_bytes),
    predictor=predictor_for,
    max_bytes=limits.ECG_BYTES,
)
