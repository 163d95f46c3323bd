"""The model card: what a model is for, how well it does, and the hashes of its files."""

import hashlib
import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from clinfer.arrays import Array, log_probabilities, softmax

CARD_FILE = "card.json"
NOTICE = "This is a research model and no medical device."

FileName = Annotated[str, Field(pattern=r"^[\w-]+\.(onnx|npz)$")]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Figure(Part):
    """A measured value and its 95% interval, from resampling people."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f})"


class Measurement(Part):
    """Figures on people that the measured model never saw."""

    cases: int
    people: int
    figures: dict[str, Figure]


class DataSource(Part):
    name: str
    terms: str
    credit: str


class Paper(Part):
    citation: str
    claimed_accuracy: float


class Recipe(Part):
    name: str
    seed: int
    settings: dict[str, Any]


class Uncertainty(Part):
    """An answer is uncertain when its label's probability is under `threshold`, or when the
    label is the healthy class and screening is positive."""

    threshold: float
    share_uncertain: float
    accuracy_when_certain: Figure | None
    accuracy_when_uncertain: Figure | None


class OperatingPoint(Part):
    """Screening is positive when the probabilities of `classes` add up to `threshold`."""

    classes: list[str]
    threshold: float
    sensitivity: Figure
    specificity: Figure


class Calibration(Part):
    """Turns scores into probabilities: softmax(scale × scores + bias)."""

    scale: float
    bias: list[float]

    def of_scores(self, scores: Array) -> Array:
        return softmax(self.scale * scores + self.bias)

    def of_probabilities(self, probabilities: Array) -> Array:
        return self.of_scores(log_probabilities(probabilities))


class Description(Part):
    """What a recipe says about its model."""

    purpose: str
    cautions: list[str]
    classes: list[str] = Field(description="In the graph's order; a healthy class comes first.")
    condition: list[str] = Field(
        default=[],
        description="The classes that count as positive in `auroc`, `sensitivity` and the like. "
        "If there are none, those figures are means over all classes.",
    )
    input: str
    data: list[DataSource]
    split: str
    paper: Paper
    departures: list[str] = Field(description="Where the recipe differs from the paper.")
    parameters: dict[str, Any] = Field(
        default={}, description="Learned values that the task's code reads."
    )

    @property
    def condition_indices(self) -> list[int]:
        return [self.classes.index(name) for name in self.condition]


class Card(Description):
    format_version: Literal[1] = 1
    task: str
    name: str
    version: str = Field(description="A hash of everything that decides the answers.")
    notice: str = NOTICE
    measured: Measurement
    baseline: dict[str, float] = Field(description="Always answering the class frequencies.")
    subgroups: dict[str, Measurement]
    further: dict[str, Measurement] = Field(description="Other inputs, splits and comparisons.")
    uncertainty: Uncertainty
    screening: OperatingPoint | None
    site_calibration: Calibration | None = Field(
        default=None, description="Applied last; fitted by `clinfer evaluate --recalibrate`."
    )
    recipe: Recipe
    files: dict[FileName, str] = Field(description="The SHA-256 of each file in the folder.")

    def content_version(self) -> str:
        """What `version` must be. Stored cards depend on this: it is part of the format."""
        deciding = [
            self.task,
            self.recipe.name,
            self.classes,
            self.parameters,
            self.files,
            self.uncertainty.threshold,
            self.screening and [self.screening.classes, self.screening.threshold],
            self.site_calibration and [self.site_calibration.scale, self.site_calibration.bias],
        ]
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:8]

    def sealed(self) -> "Card":
        return self.model_copy(update={"version": self.content_version()})
