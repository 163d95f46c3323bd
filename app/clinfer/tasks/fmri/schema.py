"""The options and the answer of /predict/fmri."""

from typing import Literal

from pydantic import BaseModel, Field

from clinfer.tasks.answers import Prediction
from clinfer.tasks.base import Options

_WEIGHT = (
    "How much it adds to the log odds of `label`, against an average training run. "
    "A negative weight speaks against the label."
)


class FmriOptions(Options):
    tr: float | None = Field(
        default=None,
        description="The repetition time in seconds. A table needs it. "
        "For a NIfTI file it overrides the header's.",
    )


class Region(BaseModel):
    name: str = Field(examples=["Precuneus_L"])
    mni: tuple[int, int, int] = Field(description="Its centre in mm: right, anterior, superior.")


class WeighedRegion(Region):
    weight: float = Field(description=_WEIGHT)


class Connection(BaseModel):
    regions: tuple[Region, Region]
    correlation: float = Field(description="Of the two regions' wavelet coefficients in this run.")
    weight: float = Field(description=_WEIGHT)


class TimeSpan(BaseModel):
    start_s: float
    end_s: float
    weight: float = Field(description="How much the log odds of `label` fall without this span.")


class FmriExplanation(BaseModel):
    """What the model weighed, largest first. It describes the model, and is no brain finding."""

    regions: list[WeighedRegion]
    connections: list[Connection]
    time_spans: list[TimeSpan]


class FmriPrediction(Prediction):
    source: Literal["volume", "table"]
    tr: float = Field(description="The repetition time that was used, in seconds.")
    frames: int
    regions: int = Field(description="How many of the 116 AAL regions held a signal.")
    explanation: FmriExplanation | None = None
