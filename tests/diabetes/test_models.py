import gzip

import numpy as np
import pytest

from clinfer.tasks.diabetes.records import FIELDS
from tests.batch.helpers import answer, results, shipped
from tests.diabetes.test_records import BASIC, COMPLETE


def risk(record):
    return answer(shipped("diabetes"), record).probabilities["diabetes"]


def test_the_cards_meet_the_floors():
    default, paper = (shipped("diabetes", name).card for name in ("default", "paper"))
    for measured, auroc, calibration_error in [
        (default.measured, 0.828, 0.01),
        (default.further["age, sex and BMI alone"], 0.745, 0.01),
        (paper.measured, 0.81, 0.02),
    ]:
        assert measured.figures["auroc"].value >= auroc
        assert measured.figures["calibration_error"].value < calibration_error
    assert default.screening.sensitivity.value == pytest.approx(0.8, abs=0.03)
    assert {name.split(":")[0] for name in default.subgroups} == {"sex", "age", "income"}


@pytest.mark.parametrize("model", ["default", "paper"])
def test_the_served_model_finds_the_surveys_cases(shared_data, model):
    [path] = (shared_data / "diabetes").glob("*.csv.gz")
    header, *lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    lines = lines[::10]
    rows = results(shipped("diabetes", model), b"".join([header, *lines]))
    ill = np.array([line.startswith(b"2") for line in lines])
    flagged = np.array([row["screening"]["positive"] for row in rows])
    mean_risk = np.mean([row["probabilities"]["diabetes"] for row in rows])
    assert mean_risk == pytest.approx(ill.mean(), abs=0.01)
    assert flagged[ill].mean() == pytest.approx(0.8, abs=0.04)
    assert flagged[~ill].mean() < 0.34


def test_unknown_is_neither_yes_nor_no():
    no, yes = (risk(BASIC | {"high_blood_pressure": flag}) for flag in (False, True))
    assert no + 0.02 < risk(BASIC) < yes - 0.02


def test_risk_rises_with_bmi_and_the_cap_is_told():
    risks = [risk(BASIC | {"bmi": bmi}) for bmi in (22, 27, 32, 40, 50)]
    assert risks == sorted(risks)
    capped = answer(shipped("diabetes"), BASIC | {"bmi": 90})
    assert capped.probabilities["diabetes"] == risk(BASIC | {"bmi": 60}) > risks[3]
    assert "BMI over 60" in capped.warnings[0]


def test_a_positive_screen_with_the_healthy_label_is_uncertain():
    found = answer(shipped("diabetes"), BASIC)
    assert (found.label, found.screening.positive, found.uncertain) == ("no_diabetes", True, True)


def test_names_the_missing_fields_that_would_help_most():
    predictor = shipped("diabetes")
    best = answer(predictor, BASIC).most_useful_missing
    assert set(best[:2]) == {"general_health", "high_blood_pressure"}
    assert answer(predictor, COMPLETE | {"stroke": None}).most_useful_missing == ["stroke"]
    assert answer(predictor, COMPLETE).most_useful_missing == []


@pytest.mark.parametrize("model", ["default", "paper"])
def test_contributions_add_up(model):
    found = answer(shipped("diabetes", model), COMPLETE, explain=True)
    shares = {each.field: each.contribution for each in found.explanation.contributions}
    assert set(shares) == set(FIELDS)
    total = found.explanation.baseline + sum(shares.values())
    assert total == pytest.approx(found.probabilities["diabetes"], abs=1e-5)


def test_explanations_cover_given_fields_and_speak_of_association():
    record = BASIC | {"heavy_drinking": True, "high_blood_pressure": True}
    explanation = answer(shipped("diabetes"), record, explain=True).explanation
    shares = {each.field: each.contribution for each in explanation.contributions}
    assert set(shares) == set(record)
    assert shares["heavy_drinking"] < 0 < shares["high_blood_pressure"]
    assert explanation.baseline == pytest.approx(0.139, abs=0.02)
    assert all("associated" in each.text for each in explanation.contributions)
    assert "not advice" in explanation.note
