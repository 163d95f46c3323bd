"""What every task gives the service: its types, an example, and a predictor for each model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from clinfer.arrays import Array
from clinfer.runtime import Model
from clinfer.tasks.answers import (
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
        point = self.card.screening
        self._screened = screened_classes(self.card.classes, point) if point else None

    def judge(self, probabilities: Array) -> Verdicts:
        """Apply the site's calibration, if any, and the card's rules to (cases, classes)."""
        card = self.card
        final = probabilities.astype(np.float64)
        final /= np.add.reduce(final, axis=1, keepdims=True)
        if card.site_calibration:
            final = card.site_calibration.of_probabilities(final)
        risk = positive = None
        if card.screening and self._screened is not None:
            risk = final.dot(self._screened)
            positive = risk >= card.screening.threshold
        uncertain = is_uncertain(final, card.uncertainty.threshold, positive)
        return Verdicts(final, final.argmax(axis=1), uncertain, risk, positive)

    def shared_fields(self, verdicts: Verdicts) -> Iterator[dict[str, Any]]:
        """For each case, the fields of `Prediction` but `warnings`, and any `screening`."""
        card = self.card
        labels, uncertain = verdicts.labels.tolist(), verdicts.uncertain.tolist()
        for row, probabilities in enumerate(verdicts.probabilities.tolist()):
            fields = {
                "task": card.task,
                "model": self.version,
                "label": card.classes[labels[row]],
                "probabilities": dict(zip(card.classes, probabilities, strict=True)),
                "uncertain": uncertain[row],
            }
            if card.screening and verdicts.screening_probability is not None:
                risk = verdicts.screening_probability.item(row)
                fields["screening"] = {
                    "positive": risk >= card.screening.threshold,
                    "probability": risk,
                    "threshold": card.screening.threshold,
                    "sensitivity": card.screening.sensitivity.value,
                    "specificity": card.screening.specificity.value,
                }
            yield fields

    def answer(self, probabilities: Array) -> dict[str, Any]:
        """The shared fields for one case."""
        return next(self.shared_fields(self.judge(probabilities.reshape(1, -1))))


class FilePredictor(Predictor, ABC, Generic[OptionsT]):
    @abstractmethod
    def predict(self, files: Sequence[bytes], options: OptionsT) -> Prediction:
        """Answer for one person's files, of which there are 1 to `max_files`, or refuse."""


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
