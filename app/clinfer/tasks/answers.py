"""The parts of an answer that all tasks share."""

from pydantic import BaseModel, Field

from clinfer.arrays import Array
from clinfer.card import OperatingPoint


class ModelVersion(BaseModel):
    name: str
    version: str


class Prediction(BaseModel):
    """Each task's answer adds its own fields. A field that is None is left out of the JSON."""

    task: str
    model: ModelVersion
    label: str = Field(description="The most probable class.")
    probabilities: dict[str, float] = Field(
        description="Calibrated on people that the model never saw. They sum to 1."
    )
    uncertain: bool = Field(description="Follows the rule under `uncertainty` in the card.")
    warnings: list[str]


class Screening(BaseModel):
    """The card's operating point, applied to this answer."""

    positive: bool
    probability: float = Field(description="Of the condition that is screened for.")
    threshold: float
    sensitivity: float
    specificity: float


def screening_probability(probabilities: Array, classes: list[str], point: OperatingPoint) -> Array:
    total: Array = probabilities[:, [classes.index(name) for name in point.classes]].sum(axis=1)
    return total


def is_uncertain(probabilities: Array, threshold: float, screened_positive: Array | None) -> Array:
    """The cards' rule. The healthy class is the first."""
    uncertain: Array = probabilities.max(axis=1) < threshold
    if screened_positive is not None:
        uncertain |= screened_positive & (probabilities.argmax(axis=1) == 0)
    return uncertain
