"""What every task gives the service: its types, an example, and a predictor for each model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from clinfer.arrays import Array
from clinfer.runtime import Model
from clinfer.tasks.answers import (
    Fields,
    ModelVersion,
    Prediction,
    is_uncertain,
    screened_classes,
)


class Options(BaseModel):
    """A request's options: the query over HTTP, flags on the command line. Tasks add their own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    explain: bool = Field(default=False, description="Add `explanation` to the answer.")


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass
class Verdicts:
    """Final probabilities, one row a case, and what the card's rules make of them."""

    probabilities: Array
    labels: Array  # indices into the card's classes
    uncertain: Array
    screening_probability: Array | None
    screening_positive: Array | None


class Predictor:
    """One model, with its task's preprocessing and checks around it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.card = model.card
        self.version = ModelVersion(name=self.card.name, version=self.card.version)
        self._named = self.version.model_dump()
        self._screened: list[float] = []
        self._point: dict[str, float] = {}
        if point := self.card.screening:
            self._screened = screened_classes(self.card.classes, point).tolist()
            self._point = {
                "threshold": point.threshold,
                "sensitivity": point.sensitivity.value,
                "specificity": point.specificity.value,
            }

    def calibrated(self, probabilities: Array) -> Array:
        """A graph's (cases, classes) after the site's calibration, if there is one."""
        site = self.card.site_calibration
        return site.of_probabilities(probabilities.astype(np.float64)) if site else probabilities

    def judge(self, probabilities: Array) -> Verdicts:
        """Apply the card's rules to a table of calibrated probabilities."""
        card, final = self.card, probabilities.astype(np.float64)
        final /= final.sum(axis=1, keepdims=True)
        risk = positive = None
        if card.screening:
            risk = final.dot(self._screened)
            positive = risk >= card.screening.threshold
        labels, threshold = final.argmax(axis=1), card.uncertainty.threshold
        flagged = False if positive is None else positive
        uncertain = is_uncertain(labels, final.max(axis=1), threshold, flagged)
        return Verdicts(final, labels, uncertain, risk, positive)

    def shared_fields(self, probabilities: list[float]) -> Fields:
        """The same for one case, in Python, which is the quicker on so few numbers. Gives the
        fields of `Prediction` but `warnings`, and any `screening`."""
        total = sum(probabilities)
        final = [probability / total for probability in probabilities]
        card, chance = self.card, max(final)
        label, risk = final.index(chance), sum(compress(final, self._screened))
        positive = bool(self._point) and risk >= self._point["threshold"]
        fields = {
            "task": card.task,
            "model": self._named,
            "label": card.classes[label],
            "probabilities": dict(zip(card.classes, final, strict=True)),
            "uncertain": is_uncertain(label, chance, card.uncertainty.threshold, positive),
        }
        if self._point:
            fields["screening"] = {"positive": positive, "probability": risk, **self._point}
        return fields

    def answer(self, probabilities: Array) -> Fields:
        """The shared fields, from a graph's output for one case."""
        return self.shared_fields(self.calibrated(probabilities.reshape(1, -1))[0].tolist())


class FilePredictor(Predictor, ABC, Generic[OptionsT]):
    @abstractmethod
    def predict(self, files: Sequence[bytes], options: OptionsT) -> Prediction:
        """Answer for one person's files, of which there are 1 to `max_files`, or refuse."""

    def fields(self, files: Sequence[bytes], options: OptionsT) -> Fields:
        """That answer as it is sent."""
        return self.predict(files, options).model_dump(exclude_none=True)


@dataclass(frozen=True)
class Example:
    """A generated input that every model of the task answers."""

    file_name: str
    content: Callable[[], bytes]
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    summary: str  # one line, and the text under it, in the API's documentation
    description: str
    response: type[Prediction]
    example: Example
    options: type[Options] = Options


@dataclass(frozen=True, kw_only=True)
class FileTask(Task):
    predictor: Callable[[Model], FilePredictor[Any]]  # chooses by `card.recipe.name`
    max_bytes: int
    max_files: int = 1
