"""Answers symptom records with any of the task's models."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from clinfer.arrays import Array
from clinfer.formats.table import Table
from clinfer.runtime import Model
from clinfer.tasks.base import Options
from clinfer.tasks.batch import Encoded, Remarks
from clinfer.tasks.records import RecordPredictor
from clinfer.tasks.symptoms import records
from clinfer.tasks.symptoms.records import DENIED, PRESENT, Record, stack
from clinfer.tasks.symptoms.schema import (
    SymptomContribution,
    SymptomsExplanation,
    SymptomsPrediction,
)
from clinfer.tasks.symptoms.vocabulary import NAMES, URGENT, URGENT_TOGETHER

QUESTIONS = 5
LEAST_GAIN = 1e-4  # in nats

URGENT_WARNING = (
    "The symptoms in `urgent` need prompt care, whatever the probabilities say. That list is "
    "model-labelled, and no clinician has reviewed it."
)
IGNORES_ABSENT = "This model does not use `absent`; the model `default` does."
EXPLANATION_NOTE = "These show what the model relies on. They are not clinical reasoning."

_WATCHED = sorted(URGENT.union(*URGENT_TOGETHER))
_WATCHED_BITS = np.zeros(len(NAMES), np.float32)
_WATCHED_BITS[list(map(NAMES.index, _WATCHED))] = 2 ** np.arange(1, len(_WATCHED) + 1)


class SymptomsPredictor(RecordPredictor[Record]):
    """Each model has two graphs: `model` gives probabilities, and `questions` says how much
    each symptom's answer would tell, given those probabilities."""

    label_keys = records.LABEL_KEYS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._uses_absent: bool = self.card.parameters["uses_absent"]

    def check(self, document: dict[str, Any]) -> Record:
        return records.check_record(document)

    def stack(self, records: Sequence[Record]) -> Array:
        return stack(records)

    def is_header(self, names: Sequence[str]) -> bool:
        return records.is_header(names)

    def encode_table(self, table: Table) -> Encoded:
        return records.encode_table(table)

    def probabilities(self, features: Array) -> Array:
        return self.model.graphs["model"](answers=features)["probabilities"]

    def remarks(self, features: Array) -> tuple[Sequence[Remarks], Array]:
        patterns, codes = np.unique(self._patterns(features), return_inverse=True)
        return [_remarks(pattern) for pattern in patterns.tolist()], codes

    def predict(self, records: Sequence[Record], options: Options) -> list[SymptomsPrediction]:
        features = stack(records)
        verdicts = self.judge(self.probabilities(features))
        answers = [
            SymptomsPrediction(
                **fields,
                warnings=remarks.warnings,
                urgent=remarks.urgent,
                next_questions=questions,
            )
            for fields, remarks, questions in zip(
                self.shared_fields(verdicts),
                map(_remarks, self._patterns(features).tolist()),
                self._next_questions(features, verdicts.probabilities),
                strict=True,
            )
        ]
        if options.explain:
            for answer, row, label in zip(answers, features, verdicts.labels, strict=True):
                answer.explanation = self._explain(row, label)
        return answers

    def _next_questions(self, features: Array, probabilities: Array) -> list[list[str]]:
        questions = self.model.graphs["questions"]
        gains = questions(answers=features, probabilities=probabilities.astype(np.float32))["gains"]
        best = (-gains).argsort()[:, :QUESTIONS].tolist()
        return [
            [NAMES[index] for index in indices if gains.item(row, index) > LEAST_GAIN]
            for row, indices in enumerate(best)
        ]

    def _patterns(self, features: Array) -> Array:
        """For each row, bit 0 for an unused `absent`, then a bit for each watched symptom."""
        patterns: Array = ((features == PRESENT) @ _WATCHED_BITS).astype(np.int32)
        return patterns if self._uses_absent else patterns + (features == DENIED).any(axis=1)

    def _explain(self, row: Array, label: int) -> SymptomsExplanation:
        given = np.flatnonzero(row)
        without_each = np.tile(row, (len(given) + 1, 1))
        without_each[np.arange(len(given)), given] = 0
        chances = self.judge(self.probabilities(without_each)).probabilities[:, label]
        contributions = [
            SymptomContribution(
                symptom=NAMES[index], present=row[index] == PRESENT, contribution=change
            )
            for index, change in zip(given, chances[-1] - chances[:-1], strict=True)
        ]
        contributions.sort(key=lambda each: -abs(each.contribution))
        return SymptomsExplanation(contributions=contributions, note=EXPLANATION_NOTE)


@cache
def _remarks(pattern: int) -> Remarks:
    present = {name for bit, name in enumerate(_WATCHED, start=1) if pattern >> bit & 1}
    pairs = [pair for pair in URGENT_TOGETHER if pair <= present]
    urgent = tuple(sorted((present & URGENT).union(*pairs)))
    return Remarks((URGENT_WARNING,) * bool(urgent) + (IGNORES_ABSENT,) * (pattern & 1), urgent)
