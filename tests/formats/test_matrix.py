import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinfer import limits
from clinfer.errors import Refusal, TooLarge, Unjudgeable, Unreadable
from clinfer.formats.matrix import read_matrix

VALUES = np.random.default_rng(0).normal(scale=50, size=(30, 24)).round(3)
NAMES = [f"region_{chr(97 + column)}" for column in range(24)]
CELLS = [[f"{value:g}" for value in row] for row in VALUES]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def each_cell(change, rows=CELLS):
    return [[change(cell) for cell in row] for row in rows]


def indexed(first, labels):
    return [[*first, *NAMES], *([label, *row] for label, row in zip(labels, CELLS, strict=True))]


TABLE = [NAMES, *CELLS]
COMMAS = [NAMES, *each_cell(lambda cell: cell.replace(".", ","))]
COUNT = [str(row) for row in range(30)]
WITH_HEADER = {
    "commas": text(TABLE),
    "commas and spaces": text(TABLE, ", "),
    "tabs": text(TABLE, "\t"),
    "bars": text(TABLE, "|"),
    "aligned": text(each_cell(lambda cell: cell.rjust(12), TABLE), ""),
    "Windows": "\ufeff" + text(TABLE, end="\r\n"),
    "old Mac": text(TABLE, end="\r"),
    "decimal commas": text(COMMAS, ";"),
    "decimal commas and spaces": text(COMMAS, " "),
    "quoted decimal commas": text(each_cell('"{}"'.format, COMMAS)),
    "typographic minus": text(TABLE).replace("-", "−"),
    "Excel's separator line": "sep=;\n" + text(TABLE, ";"),
    "title": "Resting run, 2 s\n,,,\n\n" + text(TABLE),
    "padded title": "2024" + "," * 23 + "\n" + text(TABLE),
    "footnote": text(TABLE) + "\nExported by the lab, version 2\n",
    "empty rows": text(TABLE[:9]) + "\n" + "," * 23 + "\n" + text(TABLE[9:]),
    "units": text([NAMES, ["a.u."] * 24, *CELLS]),
    "trailing separator": text(TABLE, end=",\n"),
    "empty first column": text([["", *row] for row in TABLE]),
    "AFNI": text([[f"#{name}" for name in NAMES], *CELLS], "\t"),
    "numpy": "# " + text(TABLE, " "),
    "comments": "# made today\n" + text(TABLE[:5]) + "# note\n" + text(TABLE[5:]),
    "pandas": text(indexed([""], COUNT)),
    "R": text(each_cell('"{}"'.format, indexed([], COUNT)), " "),
    "time": text(indexed(["time"], [f"{0.72 * row:.2f}" for row in range(30)])),
    "file names": text(indexed(["File"], ["run.nii"] * 30), "\t"),
    "label last": text([[*NAMES, "label"], *([*row, "autism"] for row in CELLS)]),
}


@pytest.mark.parametrize("saved", WITH_HEADER.values(), ids=WITH_HEADER)
def test_a_table_as_people_save_it(saved):
    matrix = read_matrix(saved.encode())
    np.testing.assert_array_equal(matrix.values, VALUES)
    assert matrix.column_names == NAMES


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("title", ["", "A title\n"])
def test_without_a_header_the_first_row_is_data(pack, title):
    matrix = read_matrix(pack((title + text(CELLS, " ")).encode()))
    np.testing.assert_array_equal(matrix.values, VALUES)
    assert (matrix.column_names, matrix.row_names) == (None, None)


@pytest.mark.parametrize("numbers", [range(24), range(2024, 2000, -1)])
def test_a_header_of_numbers_is_not_data(numbers):
    names = list(map(str, numbers))
    matrix = read_matrix(text([names, *CELLS]).encode())
    np.testing.assert_array_equal(matrix.values, VALUES)
    assert matrix.column_names == names


def test_whole_numbers_keep_their_first_row():
    values = np.random.default_rng(0).permutation(720).reshape(30, 24)
    matrix = read_matrix(text(each_cell(str, values)).encode())
    np.testing.assert_array_equal(matrix.values, values)


def test_row_names_survive_transposing():
    matrix = read_matrix(
        text([n, *row] for n, row in zip(NAMES, np.transpose(CELLS), strict=True)).encode()
    )
    np.testing.assert_array_equal(matrix.transposed().values, VALUES)
    assert matrix.transposed().column_names == NAMES


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "NaN", "#N/A"])
@pytest.mark.parametrize("place", [(0, 0), (15, 0), (15, 23), (15, 4), (29, 23)])
def test_a_missing_cell_is_nan(missing, place):
    cells, expected = np.array(CELLS, object), VALUES.copy()
    cells[place], expected[place] = missing, np.nan
    np.testing.assert_array_equal(read_matrix(text(cells).encode()).values, expected)


@pytest.mark.parametrize("line", [2, 16, 17, 31])
@pytest.mark.parametrize(
    "damage",
    [
        lambda row: row[:-1],
        lambda row: row[:3],
        lambda row: [*row, "1"],
        lambda row: ["oops", *row[1:]],
        lambda row: ["#DIV/0!", *row[1:]],
        lambda row: [*row[:5], "1.234,5", *row[6:]],
    ],
)
def test_a_faulty_row_is_named_and_never_skipped(line, damage):
    rows = [damage(row) if number == line else row for number, row in enumerate(TABLE, 1)]
    with pytest.raises(Unjudgeable, match=f"Line {line} "):
        read_matrix(text(rows, ";").encode())


def test_two_tables_in_one_file_are_refused():
    with pytest.raises(Unjudgeable, match="Line 32 "):
        read_matrix(text(TABLE + TABLE).encode())


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"# only\n",
        b"Dear doctor,\nhello",
        text(TABLE).encode("utf-16"),
        gzip.compress(b"1,2")[:-9],
    ],
    ids=["empty", "comment", "prose", "UTF-16", "cut gzip"],
)
def test_what_is_no_table(data):
    with pytest.raises(Unreadable):
        read_matrix(data)


@pytest.mark.parametrize(
    "make",
    [
        lambda: b"\n" * 100_000,
        lambda: b"1," * limits.MIB,
        lambda: (b"1," * 1000 + b"\n") * 3001,
        lambda: gzip.compress(b"1" * (limits.MATRIX_BYTES + 1), 1),
    ],
    ids=["lines", "line", "cells", "inflated"],
)
def test_limits(make):
    with pytest.raises(TooLarge):
        read_matrix(make())


@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(st.text('0123456789,;.\t "#\n\n-eanif', max_size=80))
def test_any_text_is_read_or_refused(content):
    try:
        matrix = read_matrix(content.encode())
    except Refusal:
        return
    assert matrix.values.size
    assert matrix.column_names is None or len(matrix.column_names) == matrix.values.shape[1]
