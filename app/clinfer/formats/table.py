"""Reads delimited text as a stream of small tables, each column as its distinct values and codes.

Clinical columns hold few distinct values, so whoever interprets them does so once for each.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TextIO

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable, Unreadable

BLOCK_CHARACTERS = 512 * 1024
CHUNK_ROWS = 8192
HEADER_WITHIN_LINES = 50
# Tab is first so that it wins when the header is one column: commas then stay inside the cells.
DELIMITERS = "\t,;|"

_WORD_BYTES = 8
_WORD_MASKS = np.array([256**size - 1 for size in range(_WORD_BYTES + 1)], "<u8")
_FEW_VALUES = 16


@dataclass(frozen=True)
class Column:
    values: list[str]
    codes: Array  # for each row, an index into `values`

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Column":
        index = {value: code for code, value in enumerate(dict.fromkeys(cells))}
        return cls(list(index), np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)))

    def cells(self) -> list[str]:
        cells: list[str] = np.array(self.values, object)[self.codes].tolist()
        return cells


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    columns: list[Column]
    # Rows whose cells do not line up with the header, and how many cells each has.
    ragged: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0].codes)

    def chunks(self) -> Iterator["Table"]:
        for start in range(0, len(self), CHUNK_ROWS):
            rows = range(start, start + CHUNK_ROWS)
            columns = [Column(c.values, c.codes[start : rows.stop]) for c in self.columns]
            ragged = {row - start: count for row, count in self.ragged.items() if row in rows}
            yield Table(self.header, columns, ragged)


def read_tables(
    text: TextIO, is_header: Callable[[Sequence[str]], bool], max_lines: int | None = None
) -> Iterator[Table]:
    """Yield at least one table. Empty rows, and lines above the header, are skipped."""
    header, delimiter, line = _find_header(text, is_header)
    has_rows = False
    while block := text.read(BLOCK_CHARACTERS) + _read_line(text):
        if columns := _split_plain(block, delimiter, len(header)):
            table = Table(header, columns)
            line += len(table)
        else:
            table, line = _split_any(block, text, delimiter, header, line)
        if max_lines is not None and line > max_lines:
            raise TooLarge("too-many-rows", f"The table has over {max_lines:,} lines. Split it.")
        if any(max(map(len, c.values), default=0) > limits.CELL_CHARACTERS for c in table.columns):
            raise _cell_too_long()
        has_rows |= len(table) > 0
        yield from table.chunks()
    if not has_rows:
        yield Table(header, [Column.of([]) for _ in header])


def _find_header(
    text: TextIO, is_header: Callable[[Sequence[str]], bool]
) -> tuple[tuple[str, ...], str, int]:
    """The column names, the delimiter, and the header's line number."""
    for number in range(1, HEADER_WITHIN_LINES + 1):
        line = _read_line(text)
        if len(line) > limits.CELL_CHARACTERS * 2:
            raise _cell_too_long()
        readings = {
            delimiter: [name.strip() for name in names]
            for delimiter in DELIMITERS
            for names in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        }
        if any(len(names) > limits.COLUMNS for names in readings.values()):
            raise TooLarge("too-many-columns", f"The table has over {limits.COLUMNS:,} columns.")
        if fitting := [delimiter for delimiter, names in readings.items() if is_header(names)]:
            delimiter = max(fitting, key=lambda delimiter: len(readings[delimiter]))
            names = readings[delimiter]
            while not names[-1]:
                names.pop()
            return tuple(names), delimiter, number
    raise Unjudgeable(
        "no-header",
        f"None of the first {HEADER_WITHIN_LINES} lines names this task's columns. Send a JSON "
        "array of records, or a CSV file whose header has the single endpoint's field names.",
    )


def _read_line(text: TextIO) -> str:
    line = text.readline(limits.LINE_CHARACTERS)
    if len(line) == limits.LINE_CHARACTERS:
        raise TooLarge("line-too-long", f"A line has over {limits.LINE_CHARACTERS:,} characters.")
    return line


def _cell_too_long() -> TooLarge:
    return TooLarge(
        "cell-too-long",
        f"A cell has over {limits.CELL_CHARACTERS:,} characters. Remove long text from the table.",
    )


def _split_any(
    block: str, rest: TextIO, delimiter: str, header: tuple[str, ...], line: int
) -> tuple[Table, int]:
    """Read `block`, and on into `rest` if it ends inside quotes. Also gives the last line read."""
    lines = [part + "\n" for part in block.removesuffix("\n").split("\n")]
    source = chain(lines, iter(lambda: _read_line(rest), ""))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    width, rows, ragged, lines_read = len(header), [], {}, 0
    try:
        while lines_read < len(lines):
            cells = next(reader)
            lines_read = reader.line_num
            if not "".join(cells).strip():
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                ragged[len(rows)] = len(cells)
            rows.append(cells)
    except csv.Error:
        raise Unreadable(
            "broken-quotes",
            f"The quoted cell that starts on line {line + lines_read + 1:,} does not end where a "
            "cell should. Close its quotes, and double any quotation mark inside it.",
        ) from None
    padding = [""] * width
    columns = zip(*((cells + padding)[:width] for cells in rows), strict=True)
    table = Table(header, [Column.of(c) for c in (columns if rows else [()] * width)], ragged)
    return table, line + lines_read


def _split_plain(block: str, delimiter: str, width: int) -> list[Column] | None:
    """What `_split_any` reads, five times as fast; None unless each line is one full row."""
    if "\0" in block:
        return None
    data = (block.removesuffix("\n") + "\n").encode()
    codes = np.frombuffer(data, np.uint8)
    is_newline = codes == ord("\n")
    ends = np.flatnonzero(is_newline | (codes == ord(delimiter)))
    rows = np.count_nonzero(is_newline)
    if len(ends) != rows * width or not is_newline[ends[width - 1 :: width]].all():
        return None
    starts = np.concatenate([[0], ends[:-1] + 1])
    # The eight bytes from each position on, as one number: short cells compare as integers.
    words = np.ndarray(len(data), "<u8", data + bytes(_WORD_BYTES), strides=(1,))
    columns, is_blank = [], np.ones(rows, bool)
    for first, last in zip(starts.reshape(rows, -1).T, ends.reshape(rows, -1).T, strict=True):
        column = _distinct_cells(data, words, first, last - first)
        values = [value.lstrip(" ") for value in column.values]
        if '"' in block:
            values = [v[1:-1] if len(v) > 1 and v[0] == v[-1] == '"' else v for v in values]
            if '"' in "".join(values):
                return None
        if is_blank.any():
            is_blank &= np.array([not value.strip() for value in values])[column.codes]
        columns.append(Column(values, column.codes))
    return None if is_blank.any() else columns


def _distinct_cells(data: bytes, words: Array, starts: Array, sizes: Array) -> Column:
    if sizes.max() > _WORD_BYTES:
        spans = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
        return Column.of([data[start:end].decode() for start, end in spans])
    keys = words[starts] & _WORD_MASKS[sizes]
    ordered = np.sort(keys)
    distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    if len(distinct) <= _FEW_VALUES:
        codes = (keys >= distinct[1:, None]).sum(axis=0, dtype=np.uint8)
    else:
        codes = np.searchsorted(distinct, keys)
    return Column([value.decode() for value in distinct.view("S8").tolist()], codes)
