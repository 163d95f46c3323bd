"""Answers diabetes records with any of the task's models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinfer.arrays import Array
from clinfer.formats.table import Table
from clinfer.runtime import Model
from clinfer.tasks.answers import Fields
from clinfer.tasks.batch import Encoded, Remarks
from clinfer.tasks.diabetes import columns, records
from clinfer.tasks.diabetes.explain import explain
from clinfer.tasks.diabetes.records import BMI, FIELDS, Record
from clinfer.tasks.diabetes.schema import DiabetesExplanation
from clinfer.tasks.records import RecordPredictor

USEFUL_FIELDS = 3


class DiabetesPredictor(RecordPredictor[Record]):
    """A model that takes incomplete records has a second graph, `gains`: how much it expects to
    learn from each missing field. One that does not has a `typical_record` to explain against."""

    label_keys = records.LABEL_KEYS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._needs_all = "gains" not in model.graphs
        typical = self.card.parameters.get("typical_record", [None] * len(FIELDS))
        self._reference = np.array(typical, np.float32)
        self._highest_bmi = self.card.parameters["highest_bmi"]
        capped = f"The model reads any BMI over {self._highest_bmi} as {self._highest_bmi}."
        self._remarks = (Remarks(), Remarks(warnings=(capped,)))

    def check(self, document: dict[str, Any]) -> Record:
        return records.check_record(document, self._needs_all)

    def stack(self, records: Sequence[Record]) -> Array:
        return np.array(records, np.float32).reshape(-1, len(FIELDS))

    def is_header(self, names: Sequence[str]) -> bool:
        return columns.is_header(names)

    def encode_table(self, table: Table) -> Encoded:
        return columns.encode_table(table, self._needs_all)

    def probabilities(self, features: Array) -> Array:
        return self.calibrated(self.model.graphs["model"](features=features)["probabilities"])

    def remarks(self, features: Array) -> tuple[Sequence[Remarks], Array]:
        return self._remarks, (features[:, BMI] > self._highest_bmi).view(np.uint8)

    def predict(self, records: Sequence[Record]) -> list[Fields]:
        features = self.stack(records)
        answers = list(map(self.shared_fields, self.probabilities(features).tolist()))
        for answer, record in zip(answers, records, strict=True):
            answer["warnings"] = self._remarks[record[BMI] > self._highest_bmi].warnings
            answer["most_useful_missing"] = []
        if any(None in record for record in records):
            gains = self.model.graphs["gains"](features=features)["gains"]  # 0 for a given field
            best = (-gains).argsort()[:, :USEFUL_FIELDS].tolist()
            for answer, record, places in zip(answers, records, best, strict=True):
                answer["most_useful_missing"] = [FIELDS[p] for p in places if record[p] is None]
        return answers

    def explain(self, record: Record) -> DiabetesExplanation:
        return explain(self.stack([record])[0], self._reference, self._risk)

    def _risk(self, features: Array) -> Array:
        final = self.judge(self.probabilities(features)).probabilities
        return final[:, self.card.classes.index("diabetes")]
