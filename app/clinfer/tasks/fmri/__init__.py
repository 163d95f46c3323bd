"""Autism from resting-state fMRI, by the connections between the AAL atlas's regions."""

from clinfer import limits
from clinfer.tasks.base import Example, FileTask
from clinfer.tasks.fmri.example import EXAMPLE_TR, example_table
from clinfer.tasks.fmri.predictor import FmriPredictor
from clinfer.tasks.fmri.schema import FmriOptions, FmriPrediction

TASK = FileTask(
    name="fmri",
    summary="Autism from a resting-state fMRI run",
    description="Send a run of two minutes or more: a 4-D NIfTI volume in MNI space, or a table of "
    "the 116 AAL regions' time series (.1D, CSV or TSV) with `tr`. The classes are `control` and "
    "`autism`; `model=severity` gives the four bands of the Social Responsiveness Scale.",
    response=FmriPrediction,
    options=FmriOptions,
    example=Example("fmri.csv", example_table, {"tr": f"{EXAMPLE_TR:g}"}),
    predictor=FmriPredictor,
    max_bytes=limits.FMRI_BYTES,
)
