import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer.errors import Refusal
from clinfer.tasks.batch_output import CsvWriter
from clinfer.tasks.symptoms import TASK
from clinfer.tasks.symptoms.schema import NamedSymptoms, SymptomVector
from clinfer.tasks.symptoms.vocabulary import NAMES, SYMPTOMS, find
from tests.batch.helpers import answer, pointers, results, shipped, written


def refusal_of(record):
    with pytest.raises(Refusal) as caught:
        answer(shipped("symptoms"), record)
    return caught.value


@pytest.mark.parametrize(
    ("given_name", "name"),
    [
        (" High  Fever ", "high_fever"),
        ("fever", "high_fever"),
        ("Shortness of breath", "breathlessness"),
        ("dyspnea", "breathlessness"),
        ("diarrhea", "diarrhoea"),
        ("headaches", "headache"),
        ("one-sided weakness", "weakness_of_one_body_side"),
        ("spotting_ urination", "spotting_urination"),
        ("cold_hands_and_feets", "cold_hands_and_feet"),
        ("toxic_look_(typhos)", "toxic_look"),
        ("fluid_overload.1", "fluid_overload"),
    ],
)
def test_names(given_name, name):
    assert NAMES[find(given_name)] == name


def test_no_name_stands_for_two_symptoms():
    for index, symptom in enumerate(SYMPTOMS):
        for name in (symptom.name, symptom.spelling_in_data, *symptom.synonyms):
            assert find(name.upper()) == index, name


def test_an_unknown_name_gets_the_nearest_but_is_not_repeated():
    refusal = refusal_of({"symptoms": ["cough", "hedache"], "absent": ["no fever"]})
    assert (refusal.status, refusal.cause) == (422, "unknown-symptom")
    assert pointers(refusal) == ["/symptoms/1", "/absent/0"]
    assert "nearest are: headache," in refusal.errors[0].detail
    assert "hedache" not in str(refusal)


@pytest.mark.parametrize(
    ("record", "pointer"),
    [
        ({}, "/symptoms"),
        ({"symptoms": []}, "/symptoms"),
        ({"symptoms": "cough"}, "/symptoms"),
        ({"symptoms": [""]}, "/symptoms/0"),
        ({"symptoms": ["-cough"]}, "/symptoms/0"),
        ({"symptoms": ["cough (-)"]}, "/symptoms/0"),
        ({"symptoms": ["?cough"]}, "/symptoms/0"),
        ({"symptoms": [3]}, "/symptoms/0"),
        ({"symptoms": ["cough"], "absnt": []}, "/absnt"),
        ({"symptoms": ["fever"], "absent": ["high_fever"]}, "/absent"),
        ({"symptoms": ["cough"], "vector": [1] * 132}, "/vector"),
        ({"vector": [0] * 132}, "/vector"),
        ({"vector": [1] * 131}, "/vector"),
        ({"vector": [0.5] + [1] * 131}, "/vector/0"),
    ],
)
def test_refusals(record, pointer):
    assert pointers(refusal_of(record)) == [pointer]


@given(st.sets(st.integers(0, 131), min_size=1, max_size=8))
def test_every_form_of_a_record_gives_one_answer(places):
    predictor, columns = shipped("symptoms"), TASK.vocabulary().vector
    vector, names = [int(p in places) for p in range(132)], [columns[p] for p in places]
    expected = answer(predictor, {"symptoms": names})
    assert answer(predictor, {"vector": vector}) == expected
    for batch in [
        json.dumps([{"symptoms": names}]),
        f"{','.join(columns)},prognosis,\n{','.join(map(str, vector))},GERD,\n",
        f"symptoms\n{', '.join(names)}\n",
        f"id,Symptoms\n1,{';'.join(names)}\n",
        f'id,symptoms,absent\n1,"{names}",[]\n',
        ",".join(f"Symptom_{n}" for n in range(9)) + "\n" + ",".join((names + [""] * 9)[:9]),
    ]:
        [row] = results(predictor, batch)
        assert row["probabilities"] == pytest.approx(expected.probabilities, abs=1e-6)
        assert (row["urgent"], row["warnings"]) == (expected.urgent, expected.warnings)


def test_bad_rows_in_tables():
    table = "cough,fever,absent\nyes,1,\n0,no,\n1,2,\n1,0,cough\n1,0,xyz\n1,,rash\n"
    rows = results(shipped("symptoms"), table)
    found = [row["error"]["errors"][0]["pointer"] if "error" in row else "" for row in rows]
    assert found == ["", "/symptoms", "/fever", "/absent", "/absent/0", ""]


@pytest.mark.parametrize("header", ["cough,fever,seizure", "id,symptoms,absnt"])
def test_no_symptom_column_is_dropped(header):
    with pytest.raises(Refusal) as caught:
        results(shipped("symptoms"), header + "\n1,1,1")
    assert pointers(caught.value) == ["/" + header.split(",")[-1]]


def test_other_extra_columns_are_named_in_a_warning():
    [row] = results(shipped("symptoms"), "cough,fever,age\n1,1,54")
    assert row["warnings"] == ["Unknown columns were not used: age."]


def test_csv_answers_name_urgent_symptoms():
    lines = written(shipped("symptoms"), "symptoms\ncoma|angina\ncough", CsvWriter).splitlines()
    assert lines[0].endswith(b",uncertain,urgent,warnings,error")
    assert b",chest_pain coma," in lines[1]
    assert lines[2].endswith(b",true,,,")


def test_the_vocabulary_and_examples_are_served(serve):
    client = serve("symptoms")
    vocabulary = client.get("/vocabulary/symptoms").json()
    assert (len(vocabulary["symptoms"]), len(vocabulary["vector"])) == (131, 132)
    assert "model-labelled" in vocabulary["note"]
    for form in (NamedSymptoms, SymptomVector):
        example = form.model_json_schema()["examples"][0]
        assert client.post("/predict/symptoms", json=example).status_code == 200
