"""Reads a table of numbers from text: AFNI's .1D, CSV, TSV or columns set apart by spaces."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable, Unreadable
from clinfer.formats.inflate import inflating
from clinfer.formats.sniff import sniff

_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none"})
_PADDING = " \t\n,;|\"'\xa0"
_COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])')  # and no spreadsheet error
_SPACED_DECIMAL_COMMAS = re.compile(r"(\s*[^\s,]+(,[^\s,]+)?(?=\s|$))++\s*")
_LABELS_FROM = 20  # so many numbers that rise, or are distinct and whole, are no measurements
_SAMPLED_LINES = 9  # the layout is the one that most of these have
_MAX_LINES = limits.FRAMES * limits.LINES_PER_ROW
_MAX_LINE_CHARACTERS = limits.MIB

Line = tuple[int, str]  # its number from 1, and its text


@dataclass(frozen=True)
class Matrix:
    values: Array  # (rows, columns), NaN where a cell is empty
    column_names: Sequence[str] | None
    row_names: Sequence[str] | None
    text_columns: Sequence[str] = ()  # the names of those that hold no numbers

    def transposed(self) -> "Matrix":
        return Matrix(self.values.T, self.row_names, self.column_names)


def read_matrix(data: bytes) -> Matrix:
    """Titles, notes, comments, empty rows and columns of labels are left out of the values."""
    lines = _lines(data)
    body = [line for line in lines if not _COMMENT.match(line[1])]
    sample = (_Layout.of(text) for _, text in body[:: len(body) // _SAMPLED_LINES + 1])
    layouts = Counter(filter(None, sample))
    if not layouts:
        raise _no_numbers()
    layout = max(layouts, key=layouts.__getitem__)
    if len(body) * layout.width > limits.MATRIX_CELLS:
        raise _too_large()
    while body and layout.is_note(body[-1][1]):
        body.pop()
    first = next((at for at, (_, text) in enumerate(body) if layout.is_data(text)), None)
    if first is None:
        raise _no_numbers()

    values = np.empty((len(body) - first, len(layout.numeric)))
    labels = []
    for row, (number, text) in zip(values, body[first:], strict=True):
        cells = layout.cells(text)
        if (numbers := layout.numbers(cells)) is None:
            raise Unjudgeable(
                "bad-row",
                f"Line {number:,} does not hold {len(row)} numbers, as the other rows do. Send "
                "one whole table, with no text or thousands separators among its numbers.",
            )
        row[:] = numbers
        labels.append(cells[: layout.numeric[0] + 1])

    above = (layout.header(text) for number, text in reversed(lines) if number < body[first][0])
    header = next(filter(None, above), None)
    start = layout.numeric[0]
    if _is_rising(values[:, 0].tolist()):  # an index or the time
        values, columns, label_at = values[:, 1:], layout.numeric[1:], start
    else:
        columns, label_at = layout.numeric, start - 1
    row_names = [cells[label_at] for cells in labels] if label_at >= 0 else []
    return Matrix(
        values,
        [header[column] for column in columns] if header else None,
        row_names if any(row_names) else None,
        [name for column, name in enumerate(header or ()) if column in layout.textual],
    )


@dataclass(frozen=True)
class _Layout:
    """How a row of measurements is written."""

    delimiter: str | None  # None is any run of spaces
    width: int
    numeric: tuple[int, ...]  # the columns that hold numbers
    textual: frozenset[int]
    has_fractions: bool

    @classmethod
    def of(cls, text: str) -> "_Layout | None":
        delimiter = next((mark for mark in "\t;|" if mark in text.strip()), None)
        if not delimiter and "," in text and not _SPACED_DECIMAL_COMMAS.fullmatch(text):
            delimiter = ","
        cells = _cells(text, delimiter)
        filled = [column for column, cell in enumerate(cells) if cell]
        span = range(filled[0], filled[-1] + 1) if filled else range(0)
        numbers = {at: number for at in span if (number := _number(cells[at])) is not None}
        if len(numbers) < max(2, len(span) / 2):
            return None
        textual, whole = frozenset(span) - set(numbers), _are_whole([*numbers.values()])
        return cls(delimiter, span.stop, tuple(numbers), textual, not whole)

    def cells(self, text: str) -> list[str]:
        return _cells(text, self.delimiter)

    def numbers(self, cells: list[str]) -> list[float] | None:
        if len(cells) < self.width or any(cells[self.width :]):
            return None
        try:
            return [float(cells[column]) for column in self.numeric]
        except ValueError:
            spelt = (_number(cells[column]) for column in self.numeric)
            numbers = [number for number in spelt if number is not None]
            return numbers if len(numbers) == len(self.numeric) else None

    def is_note(self, text: str) -> bool:
        """Whether a line is a few words, as a title or a footnote is."""
        filled = [cell for cell in self.cells(text) if cell]
        return len(filled) < len(self.numeric) / 2 and all(_number(c) is None for c in filled[:1])

    def is_data(self, text: str) -> bool:
        """Whether a line is meant as a row of measurements, however faulty a row."""
        filled = [cell for cell in self.cells(text)[self.numeric[0] : self.width] if cell]
        numbers = [number for number in map(_number, filled) if number is not None]
        if len(numbers) < 2 or len(numbers) < 0.75 * len(filled) or _is_rising(numbers[1:]):
            return False
        distinct = len(set(numbers[1:])) == len(numbers) - 1 >= _LABELS_FROM
        return not (distinct and self.has_fractions and _are_whole(numbers))

    def header(self, text: str) -> list[str] | None:
        """A name for each column, if the line has them."""
        names = [name.lstrip("# ") for name in self.cells(text.lstrip("# "))]
        while names and not names[-1]:
            names.pop()
        if len(names) == self.width - 1:  # R and pandas leave the index without a name
            names.insert(0, "")
        distinct = len(set(names)) > len(self.numeric) / 2  # not a title, nor a row of units
        return names if distinct and len(names) >= self.width else None


def _lines(data: bytes) -> list[Line]:
    """The lines that hold something."""
    if sniff(data) == "gzip":
        with inflating(data) as stream:
            data = stream.read(limits.MATRIX_BYTES + 1)
    if b"\0" in data[:4096]:
        raise _no_numbers()
    if len(data) > limits.MATRIX_BYTES:
        raise _too_large()
    lines = []
    for number, text in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace"), 1):
        if number > _MAX_LINES or len(text) > _MAX_LINE_CHARACTERS:
            raise _too_large()
        if text.strip(_PADDING):
            lines.append((number, text.rstrip("\n")))
    return lines


def _cells(text: str, delimiter: str | None) -> list[str]:
    if '"' not in text:
        return [cell.strip() for cell in text.split(delimiter)]
    try:
        cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True))
    except csv.Error:
        raise _no_numbers() from None
    return [cell.strip() for cell in cells]


def _number(cell: str) -> float | None:
    """NaN for a missing value, and None for text."""
    spelt = cell.lower().lstrip("'").replace(",", ".").replace("−", "-")
    try:
        return math.nan if spelt in _MISSING else float(spelt)
    except ValueError:
        return None


def _is_rising(numbers: Sequence[float]) -> bool:
    return len(numbers) >= _LABELS_FROM and all(a < b for a, b in pairwise(numbers))


def _are_whole(numbers: Sequence[float]) -> bool:
    return not any(number % 1 > 0 for number in numbers)


def _no_numbers() -> Unreadable:
    return Unreadable(
        "not-a-table",
        "This file is no table of numbers. Save it as UTF-8 text, with commas, semicolons, tabs "
        "or spaces between the numbers and no thousands separators.",
    )


def _too_large() -> TooLarge:
    return TooLarge(
        "table-too-large",
        f"A table of numbers may have {limits.MATRIX_BYTES // limits.MIB} MiB, {_MAX_LINES:,} "
        f"lines of 1 MiB at most, and {limits.MATRIX_CELLS:,} cells. Send one run.",
    )
