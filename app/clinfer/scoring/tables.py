"""Rows for the tasks that read records: tables are cut into chunks, which are scored apart."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from clinfer import limits
from clinfer.errors import Refusal
from clinfer.scoring.jobs import ModelSource, unopened
from clinfer.tasks.batch import Rows
from clinfer.tasks.batch_output import CsvWriter, JsonLinesWriter, Writer
from clinfer.tasks.records import RecordPredictor


@dataclass(frozen=True)
class TableRows:
    source: ModelSource
    as_csv: bool

    def head(self) -> bytes:
        return self._writer().head

    def chunks(self, files: Sequence[tuple[str, Path]]) -> Iterator[tuple[str, Rows | Refusal]]:
        """A file that is refused part-way keeps its earlier rows, and ends in the refusal."""
        for name, path in files:
            try:
                with path.open("rb") as stream:
                    chunks = self._predictor().read_batch(_as_batch(stream), None)
                    first = next(chunks)
                    self._predictor().score(first)  # refuse a bad header once, not in each chunk
                    yield name, first
                    yield from ((name, rows) for rows in chunks)
            except OSError as error:
                yield name, unopened(error)
            except Refusal as refusal:
                yield name, refusal

    def __call__(self, job: tuple[str, Rows | Refusal]) -> tuple[bytes, int, int]:
        """The rows, and how many they are, and how many of them were refused."""
        name, rows = job
        try:
            if isinstance(rows, Refusal):
                raise rows
            scores = self._predictor().score(rows)
        except Refusal as refusal:
            return self._writer().refused_file(refusal, name), 1, 1
        return self._writer().rows(scores, name), len(scores), len(scores.errors)

    def _predictor(self) -> RecordPredictor[Any]:
        return cast(RecordPredictor[Any], self.source.predictor())

    def _writer(self) -> Writer:
        card = self._predictor().card
        return CsvWriter(card, names_files=True) if self.as_csv else JsonLinesWriter(card)


def _as_batch(stream: io.BufferedReader) -> BinaryIO:
    """A file that holds one JSON record is a batch of one."""
    if not stream.peek().removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        return stream
    return io.BytesIO(b"[%s]" % stream.read(limits.RECORD_BYTES).removeprefix(BOM_UTF8))
