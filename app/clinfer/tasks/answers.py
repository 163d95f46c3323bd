"""The parts of an answer that all tasks share."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from clinfer.arrays import Array
from clinfer.card import OperatingPoint

# An answer as it is sent: plain values by the names of its task's `Prediction`, and no None.
Fields = dict[str, Any]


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


def screened_classes(classes: list[str], point: OperatingPoint) -> Array:
    """1 for each class that is screened for: `probabilities @` this is the screening's own."""
    return np.isin(classes, point.classes).astype(np.float64)


def is_uncertain(label: Any, chance: Any, threshold: float, screened_positive: Any) -> Any:
    """The cards' rule, for one case or for arrays of them. The healthy class is the first."""
    return (chance < threshold) | (screened_positive & (label == 0))
