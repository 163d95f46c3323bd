"""Writes a batch's answers as JSON, JSON Lines or CSV, a chunk at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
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
_BOOLEANS = (b"false", b"true")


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
    """Works on a whole chunk at once: a loop over rows would take longer than scoring them."""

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
        pieces = [self._opening(file), self._ids(scores.ids), *self._answered(scores)]
        parts = np.empty((len(scores), len(pieces)), object)
        for index, piece in enumerate(pieces):
            parts[:, index] = piece
        refused = list(scores.errors)
        parts[refused, 2] = _objects(list(map(cache(self._refused), scores.errors.values())))
        parts[refused, 3:] = b""
        parts[1:, 0] = self.between + self._opening(file)
        return b"".join(parts.ravel().tolist())

    def refused_file(self, refusal: Refusal, file: str) -> bytes:
        """One row that stands for a whole file."""
        return self._opening(file) + self._refused(refusal)

    @abstractmethod
    def _opening(self, file: str | None) -> bytes:
        """The start of every row."""

    @abstractmethod
    def _ids(self, ids: Sequence[Identifier] | None) -> Array | bytes: ...

    @abstractmethod
    def _answered(self, scores: Scores) -> list[Array]:
        """The rest of each row, in pieces."""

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

    def _answered(self, scores: Scores) -> list[Array]:
        """Writes all the numbers in one call, then puts the text between them for its commas."""
        names = [orjson.dumps(name) for name in self.card.classes]
        starts = [b'"label":%s,"probabilities":{%s:' % (name, names[0]) for name in names]
        gaps: list[Array | bytes] = [b",%s:" % name for name in names[1:]]
        uncertain = [b'},"uncertain":%s,' % flag for flag in _BOOLEANS]
        ends = [b"%s}%s" % (_members(**vars(r)), self.line_end) for r in scores.remarks]
        numbers = scores.probabilities
        point, risk = self.card.screening, scores.screening_probability
        if point and risk is not None:
            numbers = np.column_stack([numbers, risk])
            verdicts = [
                b'%s"screening":{"positive":%s,"probability":' % pair
                for pair in product(uncertain, _BOOLEANS)
            ]
            gaps.append(_pick(verdicts, 2 * scores.uncertain + scores.screening_positive))
            rates = _members(
                threshold=point.threshold,
                sensitivity=point.sensitivity.value,
                specificity=point.specificity.value,
            )
            closing = _pick([b",%s},%s" % (rates, end) for end in ends], scores.remark_codes)
        else:
            pairs = [flag + end for end in ends for flag in uncertain]
            closing = _pick(pairs, 2 * scores.remark_codes + scores.uncertain)
        between = np.empty(numbers.shape, object)
        for index, gap in enumerate([*gaps, b"\n"]):
            between[:, index] = gap
        template = _dumps(numbers.ravel())[1:-1].replace(b",", b"%s") + b"%s"
        middles = (template % tuple(between.ravel().tolist())).split(b"\n")[:-1]
        return [_pick(starts, scores.labels), _objects(middles), closing]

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

    def _answered(self, scores: Scores) -> list[Array]:
        ends = [
            b",%s,%s,%s,\r\n"
            % (
                uncertain,
                positive if remarks.urgent is None else csv_cell(" ".join(remarks.urgent)),
                csv_cell(" ".join(remarks.warnings)),
            )
            for remarks, positive, uncertain in product(scores.remarks, _BOOLEANS, _BOOLEANS)
        ]
        positives = 0 if scores.screening_positive is None else scores.screening_positive
        return [
            _pick([b",%s," % csv_cell(name) for name in self.card.classes], scores.labels),
            _objects(_dumps(scores.probabilities)[2:-2].split(b"],[")),
            _pick(ends, 4 * scores.remark_codes + 2 * positives + scores.uncertain),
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


def _pick(texts: list[bytes], codes: Array) -> Array:
    return _objects(texts).take(codes)


def _dumps(numbers: Array) -> bytes:
    return orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
