"""Many records at once: reads a CSV file or JSON array in chunks, and holds a chunk's answers."""

import gzip
import io
import re
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from itertools import accumulate, chain
from typing import Any, BinaryIO, TextIO, cast

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import FieldError, Refusal, TooLarge, Unjudgeable, Unreadable, json_pointer
from clinfer.formats.json_array import Elements, read_elements
from clinfer.formats.sniff import sniff
from clinfer.formats.table import Table, read_tables

Rows = Table | Elements
Identifier = str | int | float | None

ID_KEYS = ("id", "patientid")  # the first that is present is passed through
MISSING_CELLS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "\\n", "unknown", "?", "-", "."})
NAMED_IGNORED_COLUMNS = 5

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_NOT_IN_KEY = re.compile(r"[\W_]+")
_ROW_NUMBERS = re.compile(r"(unnamed\d+)?")  # the keys of the index columns that R and pandas write
_PEEKED_BYTES = 4096


@dataclass(frozen=True)
class Remarks:
    """What an answer says beside its probabilities."""

    warnings: tuple[str, ...] = ()
    urgent: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Encoded:
    """A chunk as the model's input. The features of a row with an error are ignored."""

    features: Array
    errors: dict[int, Refusal]
    warnings: tuple[str, ...] = ()  # for every row


@dataclass(frozen=True)
class Scores:
    """The answers to one chunk. Of a row in `errors`, only the id means anything."""

    ids: Sequence[Identifier] | None
    probabilities: Array
    labels: Array
    uncertain: Array
    screening_probability: Array | None
    screening_positive: Array | None
    remarks: Sequence[Remarks]
    remark_codes: Array  # for each row, an index into `remarks`
    errors: Mapping[int, Refusal] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def nbytes(self) -> int:
        """Roughly the memory that it holds."""
        ids = sum(map(sys.getsizeof, self.ids or ()))
        refusals = sum(300 + 500 * len(refusal.errors) for refusal in set(self.errors.values()))
        return self.probabilities.nbytes + 32 * len(self) + ids + 70 * len(self.errors) + refusals


def read_rows(
    stream: BinaryIO, is_header: Callable[[Sequence[str]], bool], max_rows: int | None
) -> Iterator[Rows]:
    """Chunks of a CSV file or JSON array, gzipped or not. The stream is left open."""
    if max_rows is not None and stream.seekable() and _may_exceed(stream, max_rows):
        start = stream.tell()
        deque(_read_rows(stream, is_header, max_rows), maxlen=0)  # refuse before any is scored
        stream.seek(start)
    yield from _read_rows(stream, is_header, max_rows)


def _may_exceed(stream: BinaryIO, max_rows: int) -> bool:
    start = stream.tell()
    first = stream.read(_PEEKED_BYTES)
    mark = b"{" if _first_character(first) == "[" else b"\n"
    blocks = chain([first], iter(partial(stream.read, limits.MIB), b""))
    counts = accumulate(block.count(mark) for block in blocks)
    may_exceed = any(count > max_rows for count in counts)
    stream.seek(start)
    return may_exceed


def _first_character(start: bytes) -> str:
    return start.decode("utf-8-sig", "ignore").lstrip()[:1]


def _read_rows(
    stream: BinaryIO, is_header: Callable[[Sequence[str]], bool], max_rows: int | None
) -> Iterator[Rows]:
    outer = io.BufferedReader(cast(io.RawIOBase, stream))
    try:
        is_gzip = sniff(outer.peek(_PEEKED_BYTES)) == "gzip"
        plain = io.BufferedReader(_Inflated(outer, max_rows is not None)) if is_gzip else outer
        start = plain.peek(_PEEKED_BYTES)
        text = io.TextIOWrapper(plain, encoding="utf-8-sig")
        try:
            count = 0
            for rows in _chunks(start, text, is_header, max_rows):
                count += len(rows)
                if max_rows is not None and count > max_rows:
                    raise TooLarge(
                        "too-many-rows",
                        f"The batch has over {max_rows:,} rows. Split it, or use clinfer predict.",
                    )
                yield rows
        finally:
            if not text.closed:
                text.detach()
    except UnicodeDecodeError:
        raise _not_text() from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Unreadable("damaged-file", "The gzip file is damaged. Send it again.") from None
    finally:
        if not outer.closed:
            outer.detach()


def _chunks(
    start: bytes, text: TextIO, is_header: Callable[[Sequence[str]], bool], max_rows: int | None
) -> Iterator[Rows]:
    if sniff(start) in ("zip", "pdf") or b"\0" in start[:_PEEKED_BYTES]:
        raise _not_text()
    first = _first_character(start)
    if first == "{":
        raise Unjudgeable("not-an-array", "A JSON batch is one array: put the records in [ ].")
    if first == "[":
        return read_elements(text)
    return read_tables(text, is_header, max_rows and max_rows * limits.LINES_PER_ROW + 50)


class _Inflated(io.RawIOBase):
    def __init__(self, packed: BinaryIO, is_limited: bool) -> None:
        self._file = gzip.GzipFile(fileobj=packed)
        self._is_limited = is_limited

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._is_limited and self._file.tell() > limits.BATCH_BYTES:
            size = limits.BATCH_BYTES // limits.MIB
            raise TooLarge("inflated-too-large", f"The file unpacks to over {size} MiB. Split it.")
        return self._file.readinto(buffer)


def _not_text() -> Unreadable:
    return Unreadable(
        "not-text",
        "This is not UTF-8 text. Send a JSON array or a CSV file; in a spreadsheet, save as "
        '"CSV UTF-8".',
    )


def key_of(name: str) -> str:
    """A name without its case, spaces and punctuation: `HighBP` and `high_bp` are one."""
    return _NOT_IN_KEY.sub("", name).lower()


def cell_value(cell: str) -> str | float | None:
    """A cell as JSON would hold it. A comma in a number is a decimal comma."""
    text = cell.strip()
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return None if text.lower() in MISSING_CELLS else text


def is_bookkeeping(key: str) -> bool:
    """Whether a column identifies rows, and says nothing about the patient."""
    return key in ID_KEYS or _ROW_NUMBERS.fullmatch(key) is not None


def id_name(names: Iterable[str]) -> str | None:
    by_key = {key_of(name): name for name in names}
    return next((by_key[key] for key in ID_KEYS if key in by_key), None)


def meant_name(name: str, known: Mapping[str, str]) -> str | None:
    """What a misspelt name was probably meant to be. `known` maps keys to proper names."""
    matches = get_close_matches(key_of(name)[:64], known, n=1, cutoff=0.8)
    return known[matches[0]] if matches else None


def ignored_columns_warning(names: Sequence[str]) -> tuple[str, ...]:
    if not names:
        return ()
    listed = ", ".join(name[:32] for name in names[:NAMED_IGNORED_COLUMNS])
    more = len(names) - NAMED_IGNORED_COLUMNS
    return (f"Unknown columns were not used: {listed}{f' and {more} more' * (more > 0)}.",)


def bad_fields(errors: Sequence[FieldError]) -> Unjudgeable:
    return Unjudgeable("invalid-fields", "Correct these fields and send it again.", errors[:50])


def bad_header(errors: Sequence[FieldError]) -> Unjudgeable:
    return Unjudgeable("invalid-columns", "Correct these columns and send it again.", errors[:50])


def field_error(detail: str, *path: str | int) -> FieldError:
    return FieldError(pointer=json_pointer(*path), detail=detail)


def ragged_row(cells: int, columns: int) -> Unjudgeable:
    return Unjudgeable(
        "ragged-row",
        f"This row has {cells} cells and the header has {columns}. Give every column a cell, and "
        "put quotes around a cell that holds the separator.",
    )
