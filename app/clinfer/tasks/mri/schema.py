"""The MRI request's options and its answer."""

from pydantic import BaseModel, Field

from clinfer.tasks.answers import Prediction
from clinfer.tasks.base import Options
from clinfer.tasks.mri.stacks import Source

CLASSES = ["non_demented", "very_mild", "mild", "moderate"]


class MriOptions(Options):
    page: int | None = Field(default=None, ge=1, description="Of a PDF or TIFF, counted from 1.")
    frame: int | None = Field(
        default=None, ge=1, description="One frame of a DICOM file, from 1, instead of them all."
    )


class MriExplanation(BaseModel):
    """The slice that weighed most, as the model saw it: 176 × 208 pixels, forehead down."""

    slice: str = Field(description="The prepared slice, as a PNG data URL.")
    map: str = Field(
        description="The slice tinted red where it points to dementia more than the average "
        "training slice does, and blue where less. A PNG data URL. It is no map of lesions."
    )
    height_mm: float


class MriPrediction(Prediction):
    dementia_probability: float = Field(description="The sum over the three stages of dementia.")
    source: Source = Field(
        description="`slices`: pictures, each placed by its looks. `series`: a stack's own "
        "slices. `volume`: slices cut anew from a whole head."
    )
    slices_used: int
    heights_mm: list[float] = Field(
        description="Of the slices used: 0 at the thalamus, 31 at the top of the ventricles."
    )
    explanation: MriExplanation | None = None
