"""What every task gives the service: its types, an example, and a predictor for each model."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import isfinite
from typing import Any, BinaryIO, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from clinfer.arrays import Array
from clinfer.errors import Refusal, Unjudgeable
from clinfer.formats.json_array import check_depth
from clinfer.formats.table import Table
from clinfer.runtime import Model
from clinfer.tasks.answers import (
    ModelVersion,
    Prediction,
    Screening,
    is_uncertain,
    screening_probability,
)
from clinfer.tasks.batch import (
    Encoded,
    Identifier,
    Remarks,
    Rows,
    Scores,
    bad_fields,
    field_error,
    id_name,
    is_bookkeeping,
    key_of,
    ragged_row,
    read_rows,
)


class Options(BaseModel):
    """A request's options: the query over HTTP, flags on the command line. Tasks add their own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    explain: bool = Field(default=False, description="Add `explanation` to the answer.")


OptionsT = TypeVar("OptionsT", bound=Options)
RecordT = TypeVar("RecordT")


@dataclass(frozen=True)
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

    def judge(self, probabilities: Array) -> Verdicts:
        """Apply the site's calibration, if any, and the card's rules to (cases, classes)."""
        card = self.card
        final = probabilities.astype(np.float64)
        final /= final.sum(axis=1, keepdims=True)
        if card.site_calibration:
            final = card.site_calibration.of_probabilities(final)
        risk = positive = None
        if card.screening:
            risk = screening_probability(final, card.classes, card.screening)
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
                fields["screening"] = Screening(
                    positive=risk >= card.screening.threshold,
                    probability=risk,
                    threshold=card.screening.threshold,
                    sensitivity=card.screening.sensitivity.value,
                    specificity=card.screening.specificity.value,
                )
            yield fields

    def answer(self, probabilities: Array) -> dict[str, Any]:
        """The shared fields for one case."""
        return next(self.shared_fields(self.judge(probabilities.reshape(1, -1))))


class FilePredictor(Predictor, ABC, Generic[OptionsT]):
    @abstractmethod
    def predict(self, files: Sequence[bytes], options: OptionsT) -> Prediction:
        """Answer for one person's files, of which there are 1 to `max_files`, or refuse."""


class RecordPredictor(Predictor, ABC, Generic[RecordT]):
    """Answers JSON records, and batches of them, from one row of features for each."""

    label_keys: frozenset[str]  # the columns in which a batch may carry the true class

    def read(self, body: bytes) -> RecordT:
        """Parse and check one JSON record, or refuse it."""
        try:
            return self.check(_as_object(_parse(body)))
        except Refusal:
            check_depth(body)  # a record that passes is shallow
            raise

    @abstractmethod
    def predict(self, records: Sequence[RecordT], options: Options) -> Sequence[Prediction]:
        """Answer records that `read` accepted. It refuses none, since requests share a call."""

    def read_batch(self, stream: BinaryIO, max_rows: int | None) -> Iterator[Rows]:
        """At least one chunk of a CSV file or JSON array. It may refuse the file at any point."""
        return read_rows(stream, self.is_header, max_rows)

    def score(self, rows: Rows) -> Scores:
        """Answer a chunk. A bad row gets its error; a bad header or bad JSON is refused."""
        ids: Sequence[Identifier] | None
        if isinstance(rows, Table):
            encoded = self.encode_table(rows)
            for row, cells in rows.ragged.items():
                encoded.errors[row] = ragged_row(cells, len(rows.header))
            name = id_name(rows.header)
            ids = None if name is None else rows.columns[rows.header.index(name)].cells()
        else:
            ids, encoded = self._encode_documents(rows.parse())
        encoded.features[list(encoded.errors)] = 0
        verdicts = self.judge(self.probabilities(encoded.features))
        remarks, codes = self.remarks(encoded.features)
        remarks = [replace(r, warnings=r.warnings + encoded.warnings) for r in remarks]
        return Scores(
            ids, **vars(verdicts), remarks=remarks, remark_codes=codes, errors=encoded.errors
        )

    @abstractmethod
    def check(self, document: dict[str, Any]) -> RecordT:
        """Check one parsed record, or refuse it."""

    @abstractmethod
    def stack(self, records: Sequence[RecordT]) -> Array:
        """The features, one row a record."""

    @abstractmethod
    def is_header(self, names: Sequence[str]) -> bool:
        """Whether a line of a table is its header, rather than a title."""

    @abstractmethod
    def encode_table(self, table: Table) -> Encoded:
        """What `check` and `stack` make of each row, a column at a time."""

    @abstractmethod
    def probabilities(self, features: Array) -> Array:
        """(cases, classes), before `judge`."""

    @abstractmethod
    def remarks(self, features: Array) -> tuple[Sequence[Remarks], Array]:
        """The distinct remarks, and for each row an index into them."""

    def _encode_documents(self, documents: list[Any]) -> tuple[list[Identifier], Encoded]:
        ids: list[Identifier] = [None] * len(documents)
        records, errors = {}, {}
        for row, element in enumerate(documents):
            try:
                document = _as_object(element)
                identifier, unread = _bookkeeping(tuple(document), self.label_keys)
                ids[row] = _as_identifier(document, identifier)
                for name in unread:
                    del document[name]
                records[row] = self.check(document)
            except Refusal as refusal:
                errors[row] = copy(refusal)  # without the frames that it would keep alive
        stacked = self.stack(list(records.values()))
        features = np.zeros((len(documents), stacked.shape[1]), stacked.dtype)
        features[list(records)] = stacked
        return ids, Encoded(features, errors)


def _parse(body: bytes) -> Any:
    try:
        return from_json(body.removeprefix(BOM_UTF8), cache_strings="keys")
    except ValueError as error:
        raise Unjudgeable("invalid-json", f"Invalid JSON: {error}. Send one object.") from None


def _as_object(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise Unjudgeable(
            "not-an-object", "A record is one JSON object. The /batch endpoint takes an array."
        )
    return document


@lru_cache(maxsize=64)
def _bookkeeping(names: tuple[str, ...], labels: frozenset[str]) -> tuple[str | None, list[str]]:
    """The name of the id, and all the names that the model does not read."""
    return id_name(names), [n for n in names if is_bookkeeping(key_of(n)) or key_of(n) in labels]


def _as_identifier(document: dict[str, Any], name: str | None) -> Identifier:
    value = None if name is None else document[name]
    if value is None or type(value) in (str, int) or (type(value) is float and isfinite(value)):
        return value
    raise bad_fields([field_error("An id is a string or a number.", name or "")])


@dataclass(frozen=True)
class Example:
    """A generated input that every model of the task answers."""

    file_name: str
    content: Callable[[], bytes]
    options: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class BaseTask:
    name: str
    summary: str  # one line, and the text under it, in the API's documentation
    description: str
    response: type[Prediction]
    example: Example
    options: type[Options] = Options


@dataclass(frozen=True, kw_only=True)
class FileTask(BaseTask):
    predictor: Callable[[Model], FilePredictor[Any]]  # chooses by `card.recipe.name`
    max_bytes: int
    max_files: int = 1


@dataclass(frozen=True, kw_only=True)
class RecordTask(BaseTask):
    predictor: Callable[[Model], RecordPredictor[Any]]  # chooses by `card.recipe.name`
    request: Any  # a pydantic model, or a union of them
    vocabulary: Callable[[], BaseModel] | None = None  # served at /vocabulary/TASK


Task = FileTask | RecordTask
Outcome = Prediction | Refusal
