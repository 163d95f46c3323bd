"""Answers symptom records with any of the task's models."""

from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from clinfer.arrays import Array
from clinfer.formats.table import Table
from clinfer.runtime import Model
from clinfer.tasks.answers import Fields
from clinfer.tasks.batch import Encoded, Remarks
from clinfer.tasks.records import RecordPredictor
from clinfer.tasks.symptoms import records
from clinfer.tasks.symptoms.records import DENIED, PRESENT, Record, stack
from clinfer.tasks.symptoms.schema import (
    SymptomContribution,
    SymptomsExplanation,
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
_watched_answers = itemgetter(*map(NAMES.index, _WATCHED))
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
        return self.calibrated(self.model.graphs["model"](answers=features)["probabilities"])

    def remarks(self, features: Array) -> tuple[Sequence[Remarks], Array]:
        kinds = (features == PRESENT) @ _WATCHED_BITS  # rows of one kind get the same remarks
        if not self._uses_absent:
            kinds += (features == DENIED).any(axis=1)
        _, examples, codes = np.unique(kinds, return_index=True, return_inverse=True)
        return [self._remarks_of(bytearray(features[row])) for row in examples], codes

    def predict(self, records: Sequence[Record]) -> list[Fields]:
        features = stack(records)
        chances = self.probabilities(features)
        questions = self.model.graphs["questions"]
        gains = questions(answers=features, probabilities=np.asarray(chances, np.float32))["gains"]
        best = gains.argsort()[:, : -QUESTIONS - 1 : -1].tolist()
        answers = list(map(self.shared_fields, chances.tolist()))
        for row, answer in enumerate(answers):
            remarks = self._remarks_of(records[row])
            answer["warnings"] = remarks.warnings
            answer["next_questions"] = [
                NAMES[index] for index in best[row] if gains.item(row, index) > LEAST_GAIN
            ]
            answer["urgent"] = remarks.urgent
        return answers

    def explain(self, record: Record) -> SymptomsExplanation:
        given = np.flatnonzero(record)
        without_each = stack([record] * (len(given) + 1))
        without_each[np.arange(len(given)), given] = 0
        final = self.judge(self.probabilities(without_each)).probabilities
        chances = final[:, final[-1].argmax()]
        contributions = [
            SymptomContribution(
                symptom=NAMES[index], present=record[index] == PRESENT, contribution=change
            )
            for index, change in zip(given, chances[-1] - chances[:-1], strict=True)
        ]
        contributions.sort(key=lambda each: -abs(each.contribution))
        return SymptomsExplanation(contributions=contributions, note=EXPLANATION_NOTE)

    def _remarks_of(self, record: Record) -> Remarks:
        return _remarks(_watched_answers(record), not self._uses_absent and DENIED in record)


@lru_cache(maxsize=1024)
def _remarks(watched: tuple[int, ...], ignores_absent: bool) -> Remarks:
    present = {name for name, answer in zip(_WATCHED, watched, strict=True) if answer == PRESENT}
    pairs = [pair for pair in URGENT_TOGETHER if pair <= present]
    urgent = tuple(sorted((present & URGENT).union(*pairs)))
    return Remarks((URGENT_WARNING,) * bool(urgent) + (IGNORES_ABSENT,) * ignores_absent, urgent)
