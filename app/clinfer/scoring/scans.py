"""Rows for the tasks that read files: one for each file, or for each folder of one person's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from clinfer.errors import Refusal
from clinfer.scoring.jobs import ModelSource, predict_files
from clinfer.tasks import get_task
from clinfer.tasks.answers import Prediction
from clinfer.tasks.batch_output import JsonLinesWriter, csv_cell


@dataclass(frozen=True)
class ScanRows:
    source: ModelSource
    options: Mapping[str, Any]
    as_csv: bool

    def head(self) -> bytes:
        return _csv_line(self._columns()) if self.as_csv else b""

    def __call__(self, job: tuple[str, Sequence[Path]]) -> tuple[bytes, int, int]:
        """The row, and how many rows that is, and how many of them were refused."""
        name, paths = job
        answer = predict_files(self.source, self.options, paths)
        row = self._csv(name, answer) if self.as_csv else self._json(name, answer)
        return row, 1, isinstance(answer, Refusal)

    def _columns(self) -> list[str]:
        shared = {*Prediction.model_fields, "explanation"}
        fields = get_task(self.source.task).response.model_fields
        own = [name for name in fields if name not in shared]
        own = ["screening_positive" if name == "screening" else name for name in own]
        classes = self.source.predictor().card.classes
        return ["file", "label", *classes, "uncertain", *own, "warnings", "error"]

    def _csv(self, name: str, answer: Prediction | Refusal) -> bytes:
        cells: dict[str, Any] = {"file": name}
        if isinstance(answer, Refusal):
            cells["error"] = str(answer)
        else:
            cells |= answer.model_dump(mode="json", exclude_none=True) | answer.probabilities
            cells["screening_positive"] = cells.get("screening", {}).get("positive", "")
            cells["warnings"] = " ".join(answer.warnings)
        return _csv_line([cells.get(column, "") for column in self._columns()])

    def _json(self, name: str, answer: Prediction | Refusal) -> bytes:
        if isinstance(answer, Refusal):
            return JsonLinesWriter(self.source.predictor().card).refused_file(answer, name)
        row = {"file": name, **answer.model_dump(mode="json", exclude_none=True)}
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def _csv_line(cells: Sequence[Any]) -> bytes:
    texts = (cell if isinstance(cell, str) else orjson.dumps(cell).decode() for cell in cells)
    return b",".join(map(csv_cell, texts)) + b"\r\n"
