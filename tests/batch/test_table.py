import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer import limits
from clinfer.errors import Refusal
from clinfer.formats import table
from clinfer.formats.table import read_tables


def read(text, max_lines=None):
    tables = list(read_tables(io.StringIO(text), lambda names: "a" in names, max_lines))
    rows = [list(row) for t in tables for row in zip(*(c.cells() for c in t.columns), strict=True)]
    return tables, rows


cells = st.text('01.x é"\n,;\t', max_size=11).map(str.strip)


@given(
    st.lists(st.lists(cells, min_size=3, max_size=3).filter(any), max_size=40),
    st.sampled_from(table.DELIMITERS),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([1, 7, 60, 10_000]),
)
def test_reads_what_csv_writes_wherever_blocks_end(rows, delimiter, quoting, block):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows([["a", "b", "c"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "BLOCK_CHARACTERS", block)
        assert read(text.getvalue())[1] == rows


@given(st.lists(st.text('01 ",é', max_size=10), min_size=1, max_size=6), st.integers(1, 3))
def test_the_fast_split_declines_or_agrees_with_the_general_one(lines, width):
    block = "\n".join(lines) + "\n"
    if fast := table._split_plain(block, ",", width):
        general, _ = table._split_any(block, io.StringIO(), ",", ("a",) * width, 0)
        assert not general.ragged
        assert [c.cells() for c in fast] == [c.cells() for c in general.columns]


def test_columns_with_two_few_many_and_long_values():
    rows = [[str(n % 2), str(n % 7), str(n), f"patient-{n}"] for n in range(20_000)]
    tables, found = read("a,b,c,d\n" + "".join(",".join(row) + "\n" for row in rows))
    assert found == rows
    assert max(map(len, tables)) <= table.CHUNK_ROWS


def test_skips_titles_empty_rows_and_a_trailing_separator():
    tables, rows = read("sep=;\nClinic, 2024;;\n\na;b;\n1;2;\n;;\n \n3;4")
    assert (tables[0].header, rows) == (("a", "b"), [["1", "2"], ["3", "4"]])


def test_ragged_rows_are_marked_in_their_own_chunk():
    tables, _ = read("a,b\n" + "1,2\n" * table.CHUNK_ROWS + "1\n1,2\n1,2,3\n")
    assert [t.ragged for t in tables] == [{}, {0: 1, 2: 3}]


def test_a_header_alone_is_one_empty_table():
    assert [len(t) for t in read("a,b\n")[0]] == [0]


@pytest.mark.parametrize(
    ("text", "status", "cause"),
    [
        ("", 422, "no-header"),
        ("1,2\n3,4\n", 422, "no-header"),
        ('a,b\n1,"2\n3,4\n', 415, "broken-quotes"),
        ("a," + "b," * 900 + "\n1" * 100_000, 422, "short-rows"),
        ("a," + "b," * limits.COLUMNS, 413, "too-many-columns"),
        ("a,b\n1," + "x" * (limits.CELL_CHARACTERS + 1), 413, "cell-too-long"),
        ('a,b\n1,"' + "x\n" * 100_000 + '"', 413, "cell-too-long"),
        ("a,b\n" + "x" * 4 * limits.LINE_CHARACTERS, 413, "line-too-long"),
        ("a,b\n" + "\n" * 200_000, 413, "too-many-rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, status, cause):
    with pytest.raises(Refusal) as caught:
        read(text, max_lines=150_000)
    assert (caught.value.status, caught.value.cause) == (status, cause)


def test_broken_quotes_name_their_line():
    with pytest.raises(Refusal, match="line 4"):
        read('title\na,b\n1,2\n3,"4\n5,6\n')
