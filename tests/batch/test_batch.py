import csv
import gzip
import io
import json
import pickle
import tracemalloc

import pytest

from clinfer import limits
from clinfer.errors import Refusal, Unreadable
from clinfer.tasks.batch_output import BatchAnswer, CsvWriter, JsonLinesWriter
from tests.batch.helpers import answer, results, shipped, written

CLEAN = "id,age_years,sex,bmi,stroke\n007,61,male,31.5,1\nb,34,female,22,0\n"
RECORDS = [
    {"age_years": 61, "sex": "male", "bmi": 31.5, "stroke": True},
    {"age_years": 34, "sex": "female", "bmi": 22, "stroke": False},
]


@pytest.fixture
def diabetes():
    return shipped("diabetes")


@pytest.mark.parametrize("content", [CLEAN, json.dumps(RECORDS)], ids=["csv", "json"])
def test_rows_agree_with_single_answers(diabetes, content):
    batch = BatchAnswer.model_validate_json(written(diabetes, content))
    assert batch.model == diabetes.version
    for row, record in zip(batch.results, RECORDS, strict=True):
        single = answer(diabetes, record)
        assert row.probabilities == pytest.approx(single.probabilities, abs=1e-6)
        assert dict(row.screening) == pytest.approx(dict(single.screening), abs=1e-6)
        assert (row.label, row.uncertain) == (single.label, single.uncertain)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("31.5", '"31,5"'),
        CLEAN.replace("\n", ",\n"),
        "Age and BMI, by clinic,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        "Stroke,SEX,Age (years),BMI,ID\nYes,M,61,31.5,007\nno,F,34.0,22,b",
        '"","id","age_years","sex","bmi","stroke","diabetes"\n'
        '"1","007",61,"Male",31.5,TRUE,1\n"2","b",34,"Female",22,FALSE,NA\n',
        gzip.compress(CLEAN.encode()),
    ],
)
def test_files_as_people_save_them_give_the_same(diabetes, content):
    assert results(diabetes, content) == results(diabetes, CLEAN)


def test_a_bad_row_spoils_no_other(diabetes):
    good = results(diabetes, CLEAN)
    bad = "c,7,male,20,0\nd,50,male\ne,50,male,31,5,0\n"
    rows = results(diabetes, CLEAN.replace("b,", bad + "b,"))
    assert [row["id"] for row in rows] == ["007", "c", "d", "e", "b"]
    assert rows[4]["probabilities"] == pytest.approx(good[1]["probabilities"], abs=1e-6)
    assert [set(row) for row in rows[1:4]] == [{"id", "error"}] * 3
    assert rows[1]["error"]["errors"][0]["pointer"] == "/age_years"
    assert [row["error"]["cause"] for row in rows[2:4]] == ["ragged-row"] * 2


def test_a_bad_element_spoils_no_other(diabetes):
    good = RECORDS[0]
    elements = [
        good | {"id": 10**30},
        5,
        good | {"bmi": float("nan"), "id": "x"},
        good | {"id": []},
    ]
    rows = results(diabetes, json.dumps([*elements, good | {"Diabetes_012": 2}]))
    assert ["error" in row for row in rows] == [False, True, True, True, False]
    assert [row.get("id") for row in rows] == [10**30, None, "x", None, None]


def test_extra_columns_are_named_in_a_warning(diabetes):
    [row] = results(diabetes, "age_years,sex,bmi,ward\n50,f,30,North\n")
    assert row["warnings"] == ["Unknown columns were not used: ward."]


@pytest.mark.parametrize("content", ["[]", " [\n] ", "age_years,sex,bmi\n"])
def test_an_empty_batch(diabetes, content):
    assert results(diabetes, content) == []


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"", 422, "no-header"),
        (json.dumps(RECORDS[0]), 422, "not-an-array"),
        ("age_years,sex\n", 422, "invalid-columns"),
        (CLEAN.encode("utf-16"), 415, "not-text"),
        (CLEAN.replace("007", "é").encode("cp1252"), 415, "not-text"),
        (b"PK\x03\x04workbook", 415, "not-text"),
        (gzip.compress(CLEAN.encode())[:-9], 415, "damaged-file"),
        (CLEAN + "c,50,male,30,0\n", 413, "too-many-rows"),
        (json.dumps(RECORDS * 2), 413, "too-many-rows"),
    ],
)
def test_whole_files_refused(diabetes, content, status, cause):
    with pytest.raises(Refusal) as caught:
        written(diabetes, content, max_rows=2)
    assert (caught.value.status, caught.value.cause) == (status, cause)


def test_the_row_limit_ignores_empty_lines_and_is_met_before_any_chunk(diabetes):
    assert len(json.loads(written(diabetes, CLEAN + "\n\n", max_rows=2))["results"]) == 2
    stream = io.BytesIO(b"age_years,sex,bmi\n" + b"50,f,30\n" * 20_001)
    with pytest.raises(Refusal, match="20,000 rows"):
        next(diabetes.read_batch(stream, 20_000))
    assert not stream.closed


def test_gzip_cannot_pass_the_size_limit(diabetes, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 10_000)
    with pytest.raises(Refusal, match="unpacks"):
        written(diabetes, gzip.compress(CLEAN.encode() * 1000), max_rows=10**6)


@pytest.mark.parametrize("id_", ["=1+1", "+1", "-1", "@x", " =1", "\t=1", 'a";=1', "a\n=1", "é"])
def test_csv_ids_stay_text(diabetes, id_):
    output = written(diabetes, json.dumps([RECORDS[0] | {"id": id_}, {"id": id_}]), CsvWriter)
    answered, refused = csv.DictReader(io.StringIO(output.decode(), newline=""))
    expected = "'" + id_ if id_.strip()[0] in "=+-@" else id_
    assert answered["id"] == refused["id"] == expected
    assert (answered["error"], refused["label"]) == ("", "")
    assert "age_years" in refused["error"]


def test_the_three_formats_hold_the_same_answers(diabetes):
    content = "age_years,sex,bmi\n" + "".join(
        f"{20 + n % 70},f,{15 + n % 60}\n" for n in range(9000)
    )
    rows = results(diabetes, content)
    assert list(map(json.loads, written(diabetes, content, JsonLinesWriter).splitlines())) == rows
    table = csv.DictReader(io.StringIO(written(diabetes, content, CsvWriter).decode()))
    for line, row in zip(table, rows, strict=True):
        assert {name: float(line[name]) for name in row["probabilities"]} == row["probabilities"]
        assert (line["label"], line["warnings"]) == (row["label"], " ".join(row["warnings"]))
        assert json.loads(line["uncertain"]) == row["uncertain"]
        assert json.loads(line["screening_positive"]) == row["screening"]["positive"]


def test_rows_can_name_their_file_and_travel_to_workers(diabetes):
    [rows] = diabetes.read_batch(io.BytesIO(CLEAN.encode() + b"c,1,1,1,1"), None)
    scores = pickle.loads(pickle.dumps(diabetes.score(pickle.loads(pickle.dumps(rows)))))
    writer = CsvWriter(diabetes.card, names_files=True)
    chunks = [writer.rows(scores, "a.csv"), writer.refused_file(Unreadable("x", "No."), "=b")]
    lines = list(csv.DictReader(io.StringIO(b"".join(writer.document(chunks)).decode())))
    assert [line["file"] for line in lines] == ["a.csv"] * 3 + ["'=b"]
    assert [bool(line["error"]) for line in lines] == [False, False, True, True]


def test_memory_does_not_grow_with_the_rows(diabetes):
    def peak(rows):
        stream = io.BytesIO(b"age_years,sex,bmi\n" + b"50,female,30.5\n" * rows)
        tracemalloc.start()
        assert (
            sum(len(diabetes.score(chunk)) for chunk in diabetes.read_batch(stream, None)) == rows
        )
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1_000_000) < 1.2 * peak(150_000)


def test_over_http(serve):
    client = serve("diabetes")
    rows = client.post("/predict/diabetes/batch", content=CLEAN).json()["results"]
    single = client.post("/predict/diabetes", json=RECORDS[0]).json()
    assert rows[0]["probabilities"] == pytest.approx(single["probabilities"], abs=1e-6)
    table = client.post("/predict/diabetes/batch", json=RECORDS, headers={"Accept": "text/csv"})
    assert table.text.startswith("id,label,no_diabetes,prediabetes,diabetes,uncertain,")
