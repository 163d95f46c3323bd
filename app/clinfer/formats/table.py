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
_FEW_VALUES = 32
_MOST_PADDED_CELLS = 4 * BLOCK_CHARACTERS  # a block of full rows has fewer cells than characters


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
        line = _read_line(text, csv.field_size_limit())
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


def _read_line(text: TextIO, limit: int = limits.LINE_CHARACTERS) -> str:
    line = text.readline(limit)
    if len(line) == limit:
        raise TooLarge("line-too-long", f"A line has over {limit:,} characters. Is this a table?")
    return line


def _cell_too_long() -> TooLarge:
    return TooLarge(
        "cell-too-long",
        f"A cell has over {limits.CELL_CHARACTERS:,} characters. Remove long text, and check "
        "that every quotation mark is closed.",
    )


def _split_any(
    block: str, rest: TextIO, delimiter: str, header: tuple[str, ...], line: int
) -> tuple[Table, int]:
    """Read `block`, and on into `rest` if it ends inside quotes. Also gives the last line read."""
    lines = [part + "\n" for part in block.removesuffix("\n").split("\n")]
    source = chain(lines, iter(lambda: _read_line(rest), ""))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    width, ragged, lines_read = len(header), {}, 0
    try:
        while lines_read < len(lines):
            cells = next(reader)
            lines_read = reader.line_num
            if not "".join(cells).strip():
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                ragged[len(rows)] = len(cells)
            rows.append(cells)
    except csv.Error as error:
        if "field limit" in str(error):
            raise _cell_too_long() from None
        raise Unreadable(
            "broken-quotes",
            f"The quoted cell that starts on line {line + lines_read + 1:,} does not end where a "
            "cell should. Close its quotes, and double any quotation mark inside it.",
        ) from None
    if len(rows) * width > _MOST_PADDED_CELLS:
        raise Unjudgeable(
            "short-rows", "Most rows have far fewer cells than the header. Check the separators."
        )
    padding = [""] * width
    columns = zip(*((cells + padding)[:width] for cells in rows), strict=True)
    table = Table(header, [Column.of(c) for c in (columns if rows else [()] * width)], ragged)
    return table, line + lines_read


def _split_plain(block: str, delimiter: str, width: int) -> list[Column] | None:
    """What `_split_any` reads, many times as fast; None unless each line is one full row."""
    data = (block if block.endswith("\n") else block + "\n").encode()
    characters = np.frombuffer(data, np.uint8)
    is_newline = characters == ord("\n")
    ends = np.flatnonzero(is_newline | (characters == ord(delimiter)))
    cells, uneven = divmod(len(ends), int(np.count_nonzero(is_newline)))
    if uneven or not width <= cells <= limits.COLUMNS or b"\0" in data:
        return None
    if not is_newline[ends[cells - 1 :: cells]].all():
        return None
    columns = _columns_between(data, ends.reshape(-1, cells))
    has_quotes, is_blank = b'"' in data, np.ones(len(ends) // cells, bool)
    for place, column in enumerate(columns):
        values = [value.lstrip(" ") for value in column.values]
        if has_quotes:
            values = [v[1:-1] if len(v) > 1 and v[0] == v[-1] == '"' else v for v in values]
        if (has_quotes and '"' in "".join(values)) or (place >= width and any(values)):
            return None
        column.values[:] = values
    for column in columns:
        is_blank &= np.array([not value.strip() for value in column.values])[column.codes]
        if not is_blank.any():
            return columns[:width]
    return None


def _columns_between(data: bytes, ends: Array) -> list[Column]:
    """`ends` is (rows, columns): where each cell's delimiter is. A cell of up to eight bytes is
    read as one integer, so that a column's distinct values are found without making strings."""
    starts = np.concatenate([[0], ends.ravel()[:-1] + 1]).reshape(ends.shape)
    sizes = ends - starts
    words = np.ndarray(len(data), "<u8", data + bytes(_WORD_BYTES), strides=(1,))
    keys = np.ascontiguousarray((words[starts] & _WORD_MASKS.take(sizes, mode="clip")).T)
    is_long = sizes.max(axis=0) > _WORD_BYTES
    # Most columns are flags, and those are all settled at once.
    extremes = np.stack([keys.min(axis=1), keys.max(axis=1)], axis=1)
    is_highest = keys == extremes[:, 1:]
    is_flag = (is_highest | (keys == extremes[:, :1])).all(axis=1)
    columns = []
    for place, pair in enumerate(extremes.view("S8").tolist()):
        if is_long[place]:
            spans = zip(starts[:, place].tolist(), ends[:, place].tolist(), strict=True)
            columns.append(Column.of([data[start:end].decode() for start, end in spans]))
        elif is_flag[place]:
            columns.append(Column(list(map(bytes.decode, pair)), is_highest[place].view(np.uint8)))
        else:
            columns.append(_column_of_keys(keys[place]))
    return columns


def _column_of_keys(keys: Array) -> Column:
    ordered = np.sort(keys)
    distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    if len(distinct) <= _FEW_VALUES:
        codes = (keys >= distinct[1:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
    else:
        codes = np.searchsorted(distinct, keys)
    return Column(list(map(bytes.decode, distinct.view("S8").tolist())), codes)
