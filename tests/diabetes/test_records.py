import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinfer.errors import Refusal
from clinfer.tasks.diabetes import TASK
from clinfer.tasks.diabetes.records import FIELDS, WORDS, age_band
from clinfer.tasks.diabetes.schema import Person, SurveyRecord
from tests.batch.helpers import answer, pointers, results, shipped

BASIC = {"age_years": 55, "sex": "male", "bmi": 31}
MEASURED = {"age_years": 55, "sex": "male", "height_cm": 180, "weight_kg": 90}
COMPLETE = json.loads(TASK.example.content())
SURVEY = SurveyRecord.model_config["json_schema_extra"]["examples"][0]


def refusal_of(record, model="default"):
    with pytest.raises(Refusal) as caught:
        answer(shipped("diabetes", model), record)
    return caught.value


def codes(record):
    return shipped("diabetes").read(json.dumps(record).encode())


def test_both_forms_give_the_same_codes():
    assert codes(COMPLETE | {"bmi": 32}) == codes(SURVEY) == list(SURVEY.values())


def test_a_readable_record_may_use_the_surveys_names_and_scales():
    theirs = {"high_bp": 1, "HighChol": "no", "gen_hlth": 4, "income": 8}
    ours = {"high_blood_pressure": True, "high_cholesterol": False, "general_health": "Fair"}
    assert codes(BASIC | theirs) == codes(BASIC | ours | {"income": "75k_or_more"})


@pytest.mark.parametrize(
    ("years", "band"),
    [(18, 1), (24.9, 1), (25, 2), (59, 8), (60, 9), (79, 12), (80, 13), (120, 13)],
)
def test_age_bands(years, band):
    assert age_band(years) == band


def test_what_is_not_given_stays_unknown():
    record = dict(zip(FIELDS, codes(MEASURED | {"stroke": None}), strict=True))
    given_codes = {field: code for field, code in record.items() if code is not None}
    assert given_codes == {"age_years": 8, "sex": 1, "bmi": pytest.approx(27.78, abs=0.01)}


@pytest.mark.parametrize(
    ("record", "pointer", "cure"),
    [
        (BASIC | {"age_years": 12}, "/age_years", "adults"),
        (BASIC | {"age_years": 300}, "/age_years", "120"),
        (BASIC | {"sex": 1}, "/sex", "female"),
        (BASIC | {"bmi": float("nan")}, "/bmi", "finite"),
        (BASIC | {"bmi": 0.0031}, "/bmi", "kg/m²"),
        (BASIC | {"bmi": None}, "/bmi", "height_cm"),
        (BASIC | {"stroke": 2}, "/stroke", "yes or no"),
        (BASIC | {"general_health": 5}, "/general_health", "excellent"),
        (BASIC | {"poor_mental_health_days": True}, "/poor_mental_health_days", "number"),
        (BASIC | {"high_blod_pressure": 1}, "/high_blod_pressure", "high_blood_pressure"),
        (BASIC | {"high_bp": 1, "HighBP": 0}, "/HighBP", "twice"),
        (MEASURED | {"height_cm": 1.8}, "/height_cm", "centimetres"),
        (MEASURED | {"height_cm": 71}, "/height_cm", "inches"),
        (MEASURED | {"height_cm": 160, "weight_kg": 220}, "/weight_kg", "kilograms"),
        (MEASURED | {"bmi": 35}, "/bmi", "disagrees"),
        ({"age_years": 55, "sex": "male", "height_cm": 180}, "/bmi", "weight_kg"),
        ({"Age": 9, "Sex": 1, "BMI": 30}, "/Age", "age_years"),
        (BASIC | {"age": 9}, "/age", "age_years"),
        (SURVEY | {"Age": 55}, "/Age", "age_years"),
        (SURVEY | {"Sex": None}, "/Sex", "required"),
        ({k: v for k, v in SURVEY.items() if k != "Fruits"}, "/Fruits", "required"),
    ],
)
def test_refusals_name_the_field_and_the_cure(record, pointer, cure):
    refusal = refusal_of(record)
    assert refusal.status == 422
    assert cure in refusal.errors[pointers(refusal).index(pointer)].detail


def test_refusals_repeat_no_value():
    refusal = refusal_of({"age_years": 4321, "sex": "Smith", "bmi": 8765, "income": "Jones"})
    assert len(refusal.errors) == 4
    assert not any(value in str(refusal) for value in ("4321", "Smith", "8765", "Jones"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "invalid-json"),
        (b"\xff", "invalid-json"),
        (b"[]", "not-an-object"),
        (b'{"age_years": 1e999, "sex": "male", "bmi": 30}', "invalid-fields"),
        (b'{"age_years": 1%s, "sex": "male", "bmi": 30}' % (b"0" * 400), "invalid-fields"),
        (b"[" * 5000, "json-too-deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_bodies(body, cause):
    with pytest.raises(Refusal) as caught:
        shipped("diabetes").read(body)
    assert caught.value.cause == cause


def test_the_paper_model_guesses_nothing():
    assert pointers(refusal_of(COMPLETE | {"stroke": None}, "paper")) == ["/stroke"]
    table = ",".join(SURVEY) + "\n" + ",".join(map(str, SURVEY.values())).removeprefix("1")
    [row] = results(shipped("diabetes", "paper"), table)
    assert row["error"]["errors"][0]["pointer"] == "/HighBP"
    assert "label" in results(shipped("diabetes"), table)[0]


@pytest.mark.parametrize(
    ("header", "pointer", "cure"),
    [
        ("age,sex,bmi", "/age", "age_years"),
        ("age_years,sex,bmi,strke", "/strke", "stroke"),
        ("age_years,sex,bmi,BMI", "/BMI", "twice"),
        ("age_years,sex,height,weight", "/height", "height_cm"),
    ],
)
def test_a_bad_header_refuses_the_file(header, pointer, cure):
    with pytest.raises(Refusal) as caught:
        results(shipped("diabetes"), header)
    assert cure in caught.value.errors[pointers(caught.value).index(pointer)].detail


people = st.fixed_dictionaries(
    {
        "age_years": st.integers(10, 125),
        "sex": st.sampled_from(["female", "M", "male", "x"]),
        "bmi": st.none() | st.floats(8, 60),
        "height_cm": st.none() | st.integers(95, 210),
        "weight_kg": st.none() | st.floats(20, 200),
        "stroke": st.sampled_from([None, 0, 1, "yes", True, 2]),
        "poor_physical_health_days": st.none() | st.integers(0, 31),
        "general_health": st.sampled_from([None, 3, *WORDS["general_health"]]),
        "education": st.sampled_from([None, 1, 6, 7, *WORDS["education"][1:]]),
    }
)


@given(st.lists(people, min_size=1, max_size=25))
def test_a_table_is_checked_exactly_as_its_records_are(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0])
    writer.writeheader()
    writer.writerows(records)
    predictor = shipped("diabetes")
    tabled, listed = (results(predictor, form) for form in (text.getvalue(), json.dumps(records)))
    for row, expected in zip(tabled, listed, strict=True):
        assert row.get("error") == expected.get("error")
        assert row.get("probabilities") == pytest.approx(expected.get("probabilities"), abs=1e-6)


def test_the_schema_can_build_a_form_and_its_examples_work():
    assert all(field.title and field.description for field in Person.model_fields.values())
    for form in (Person, SurveyRecord):
        assert answer(shipped("diabetes"), form.model_json_schema()["examples"][0]).label
