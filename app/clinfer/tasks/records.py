"""What the tasks that read JSON records share: parsing one record, and scoring a batch."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import isfinite
from typing import Any, BinaryIO, Generic, TypeVar

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json

from clinfer.arrays import Array
from clinfer.errors import Refusal, Unjudgeable
from clinfer.formats.json_array import check_depth
from clinfer.formats.table import Table
from clinfer.runtime import Model
from clinfer.tasks.answers import Fields
from clinfer.tasks.base import Predictor, Task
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

RecordT = TypeVar("RecordT")


@dataclass(frozen=True, kw_only=True)
class RecordTask(Task):
    predictor: Callable[[Model], "RecordPredictor[Any]"]  # chooses by `card.recipe.name`
    request: Any  # a pydantic model, or a union of them
    vocabulary: Callable[[], BaseModel] | None = None  # served at /vocabulary/TASK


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
    def predict(self, records: Sequence[RecordT]) -> list[Fields]:
        """Answer records that `read` accepted. It refuses none, since requests share a call."""

    @abstractmethod
    def explain(self, record: RecordT) -> BaseModel:
        """The answer's `explanation`."""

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
        """(cases, classes), calibrated."""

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
                errors[row] = refusal.detached()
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
