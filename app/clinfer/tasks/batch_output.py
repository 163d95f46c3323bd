"""Writes a batch's answers as JSON, JSON Lines or CSV, a chunk at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import orjson
from pydantic import BaseModel, Field
from pydantic_core import to_json

from clinfer.arrays import Array
from clinfer.card import Card
from clinfer.errors import FieldError, Refusal
from clinfer.tasks.answers import ModelVersion, Screening
from clinfer.tasks.batch import Identifier, Scores

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")  # noqa: RUF001  (spreadsheets read both widths)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # whichever separator the spreadsheet assumes
_SLOT = b"\0"  # stands for a value in a row's template; JSON never holds this byte


class RowError(BaseModel):
    cause: str = Field(description="The end of the `type` that the single endpoint would give.")
    detail: str
    errors: list[FieldError]


class AnsweredRow(BaseModel):
    id: Identifier = Field(default=None, description="The row's own, if it has one.")
    label: str
    probabilities: dict[str, float]
    uncertain: bool
    screening: Screening | None = None
    urgent: list[str] | None = None
    warnings: list[str]


class RefusedRow(BaseModel):
    id: Identifier = None
    error: RowError


class BatchAnswer(BaseModel):
    task: str
    model: ModelVersion
    results: list[AnsweredRow | RefusedRow] = Field(description="In row order.")


class Writer(ABC):
    """Fills a row's template for a whole chunk at once: a loop over rows would take longer than
    reading and scoring them."""

    media_type: ClassVar[str]
    head = between = tail = b""

    def __init__(self, card: Card) -> None:
        self.card = card

    def document(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The whole answer, from the `rows` of each chunk."""
        yield self.head
        separator = b""
        for chunk in filter(None, chunks):
            yield separator + chunk
            separator = self.between
        yield self.tail

    def rows(self, scores: Scores, file: str | None = None) -> bytes:
        """`file` names the source in each row, for an answer that joins several."""
        if not len(scores):
            return b""
        template, slots = self._answered(scores)
        first, *literals = (template + self.between).split(_SLOT)
        parts = np.empty((len(scores), 2 * len(slots) + 3), object)
        parts[:, 0], parts[:, 1], parts[:, 2] = self._opening(file), self._ids(scores.ids), first
        for index, (values, literal) in enumerate(zip(slots, literals, strict=True), start=2):
            parts[:, 2 * index - 1], parts[:, 2 * index] = values, literal
        for row, refusal in scores.errors.items():
            parts[row, 2], parts[row, 3:] = self._refused(refusal) + self.between, b""
        return b"".join(parts.ravel().tolist()).removesuffix(self.between)

    def refused_file(self, refusal: Refusal, file: str) -> bytes:
        """One row that stands for a whole file."""
        return self._opening(file) + self._refused(refusal)

    @abstractmethod
    def _opening(self, file: str | None) -> bytes:
        """The start of every row."""

    @abstractmethod
    def _ids(self, ids: Sequence[Identifier] | None) -> Array | bytes: ...

    @abstractmethod
    def _answered(self, scores: Scores) -> tuple[bytes, list[Array]]:
        """The template for the rest of a row, and each slot's value for each row."""

    @abstractmethod
    def _refused(self, refusal: Refusal) -> bytes:
        """The rest of a row that has an error."""


class JsonLinesWriter(Writer):
    media_type = "application/jsonl"
    line_end = b"\n"

    def _opening(self, file: str | None) -> bytes:
        return b"{" if file is None else b"{%s," % _members(file=file)

    def _ids(self, ids: Sequence[Identifier] | None) -> Array | bytes:
        if ids is None:
            return b""
        return _objects([b"" if id_ is None else b'"id":%s,' % to_json(id_) for id_ in ids])

    def _answered(self, scores: Scores) -> tuple[bytes, list[Array]]:
        classes = [orjson.dumps(name) for name in self.card.classes]
        template = b'"label":\0,"probabilities":{%s},"uncertain":\0,' % b",".join(
            name + b":\0" for name in classes
        )
        slots = [
            _objects(classes)[scores.labels],
            *_numbers(scores.probabilities).T,
            _booleans(scores.uncertain),
        ]
        point = self.card.screening
        if point and scores.screening_positive is not None:
            template += b'"screening":{"positive":\0,"probability":\0,%s},' % _members(
                threshold=point.threshold,
                sensitivity=point.sensitivity.value,
                specificity=point.specificity.value,
            )
            slots += [_booleans(scores.screening_positive), _numbers(scores.screening_probability)]
        remarks = [_members(urgent=r.urgent, warnings=r.warnings) for r in scores.remarks]
        return template + b"\0}" + self.line_end, [*slots, _objects(remarks)[scores.remark_codes]]

    def _refused(self, refusal: Refusal) -> bytes:
        error = {"cause": refusal.cause, "detail": refusal.detail, "errors": refusal.errors}
        return b'"error":%s}%s' % (to_json(error), self.line_end)


class JsonWriter(JsonLinesWriter):
    """Writes a `BatchAnswer`."""

    media_type = "application/json"
    line_end, between, tail = b"", b",", b"]}"

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        model = {"name": card.name, "version": card.version}
        self.head = b'{%s,"results":[' % _members(task=card.task, model=model)


class CsvWriter(Writer):
    media_type = "text/csv; charset=utf-8"

    def __init__(self, card: Card, names_files: bool = False) -> None:
        super().__init__(card)
        verdict = "screening_positive" if card.screening else "urgent"
        names = ["id", "label", *card.classes, "uncertain", verdict, "warnings", "error"]
        self.head = b"file," * names_files + b",".join(map(csv_cell, names)) + b"\r\n"
        self._blanks = b"," * (len(names) - 1)

    def _opening(self, file: str | None) -> bytes:
        return b"" if file is None else csv_cell(file) + b","

    def _ids(self, ids: Sequence[Identifier] | None) -> Array | bytes:
        if ids is None:
            return b""
        texts = ["" if id_ is None else str(id_) for id_ in ids]
        is_plain = "".join(texts).isalnum()
        return _objects(list(map(str.encode if is_plain else csv_cell, texts)))

    def _answered(self, scores: Scores) -> tuple[bytes, list[Array]]:
        remarks = [csv_cell(" ".join(r.warnings)) for r in scores.remarks]
        if scores.screening_positive is None:
            verdicts = _objects([csv_cell(" ".join(r.urgent or ())) for r in scores.remarks])
            verdicts = verdicts[scores.remark_codes]
        else:
            verdicts = _booleans(scores.screening_positive)
        probabilities = _dumps(scores.probabilities)[2:-2].split(b"],[")
        return b",\0,\0,\0,\0,\0,\r\n", [
            _objects([csv_cell(name) for name in self.card.classes])[scores.labels],
            _objects(probabilities),
            _booleans(scores.uncertain),
            verdicts,
            _objects(remarks)[scores.remark_codes],
        ]

    def _refused(self, refusal: Refusal) -> bytes:
        return self._blanks + csv_cell(str(refusal)) + b"\r\n"


def csv_cell(text: str) -> bytes:
    """A CSV cell that a spreadsheet shows as text, never as a formula."""
    if _FORMULA.match(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


def _members(**values: Any) -> bytes:
    """A JSON object without its braces, and without the members that are None."""
    return orjson.dumps({name: v for name, v in values.items() if v is not None})[1:-1]


def _objects(values: list[bytes]) -> Array:
    return np.fromiter(values, object, len(values))


def _booleans(values: Array) -> Array:
    texts: Array = _objects([b"false", b"true"])[values.view(np.uint8)]
    return texts


def _dumps(values: Any) -> bytes:
    return orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)


def _numbers(values: Any) -> Array:
    return _objects(_dumps(values.ravel())[1:-1].split(b",")).reshape(values.shape)
