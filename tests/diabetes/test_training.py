import json

import numpy as np
import pytest
import torch

from clinfer.errors import SetupError
from clinfer.tasks.diabetes.records import AGE, BMI, COLUMNS
from clinfer_training.diabetes import data, dqn
from clinfer_training.diabetes.ada import ada_score
from clinfer_training.diabetes.selection import Features, Scaling, select_features
from clinfer_training.networks import run_network
from clinfer_training.recipe import Run
from clinfer_training.reproduce import reproduce
from clinfer_training.train import train
from tests.batch.helpers import shipped
from tests.diabetes.test_records import SURVEY


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """People whose diabetes follows from their BMI and age."""
    records = data.generated_records(seed=1, count=1200)
    noise = np.random.default_rng(1).normal(0, 2, len(records))
    labels = np.digitize(records[:, BMI] + records[:, AGE] + noise, [41, 42])
    path = tmp_path_factory.mktemp("survey") / "survey.csv"
    header = ",".join(["Diabetes_012", *COLUMNS])
    np.savetxt(path, np.c_[labels, records], "%.1f", ",", header=header, comments="")
    return Run((path.parent,), quick=True)


@pytest.mark.parametrize("recipe", ["paper", "default"])
def test_from_training_to_http(survey, recipe, serve, tmp_path):
    train("diabetes", recipe, survey, tmp_path)
    client = serve("diabetes", tmp_path)
    low, high = (
        client.post("/predict/diabetes?explain=true", json=SURVEY | change).json()
        for change in ({"BMI": 19, "Age": 1}, {"BMI": 44, "Age": 13})
    )
    assert (low["label"], high["label"]) == ("no_diabetes", "diabetes")


def test_every_variant_of_the_paper_runs(survey):
    report = reproduce("diabetes", survey, everything=True)
    assert len(report.rows) == 12
    assert report.rows[0].by_person.figures["auroc"].value > 0.8


def test_mappers_and_reducer_keep_the_informative_features(survey):
    people = data.read_survey(survey, needs_all=True)
    scaling = Scaling.robust(people.features)
    kept = select_features(survey, people.features, people.has_diabetes, scaling)
    assert len(kept) == 10
    assert {BMI, AGE} <= set(kept)


def test_scaling_resists_outliers_and_keeps_flags():
    scaling = Scaling.robust(np.array([[24, 0], [25, 0], [26, 0], [27, 0], [900, 1]], float))
    assert scaling.high.tolist() == [32, 1]


def test_statistical_features_match_scipy():
    from scipy import stats

    records = data.generated_records()
    expected = [
        f(records, axis=1) for f in (np.mean, np.median, np.std, stats.skew, stats.kurtosis)
    ]
    found = run_network(Features(None), records)[:, len(COLUMNS) :]
    np.testing.assert_allclose(found.T, expected, rtol=1e-4)


def test_replay_memory_forgets_the_oldest():
    memory = dqn.ReplayMemory(4)
    for rows in torch.arange(6).split(3):
        memory.add(rows, rows, rows, rows)
    assert set(memory.sample(200)[0].tolist()) == {2, 3, 4, 5}


def test_ada_points():
    woman_of_55 = SURVEY | {"BMI": 32, "HighBP": 1, "PhysActivity": 1}
    man_of_60 = SURVEY | {"Age": 9, "Sex": 1, "BMI": 40, "PhysActivity": 0}
    records = np.array([list(person.values()) for person in (woman_of_55, man_of_60)])
    assert ada_score(records).tolist() == [2 + 2 + 1, 3 + 3 + 3]


def test_a_hospitals_table_is_a_cohort(tmp_path):
    path = tmp_path / "ours.csv"
    rows = ["p1;61;M;31,5;A;yes", "p1;62;M;32;A;prediabetes", "p2;9;F;17;B;0"]
    path.write_text("\n".join(["Patient ID;Age (years);Sex;BMI;Ward;Diabetes", *rows]))
    cohort = data.read_cohort(Run((path,)), shipped("diabetes", "paper").card.classes)
    assert cohort.labels == ["diabetes", "no_diabetes", "no_diabetes"]
    assert cohort.people == ["p1", "p1", "p2"]
    assert json.loads(cohort.inputs[0]) == {"Age (years)": 61, "Sex": "M", "BMI": 31.5}
    assert cohort.subgroups["age"] == ["45-64", "45-64", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age_years,sex,bmi\n50,f,30", "label column"),
        ("age_years,sex,bmi,label\n50,f,30,2", "Diabetes_012"),
        ("age_years,sex,bmi,label\n50,f,30,1\n5,f,30,1", "row 2"),
        ("age_years,sex,bmi,label\n50,f,30,1", "at least 50"),
    ],
)
def test_unusable_data_is_named(tmp_path, text, message):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(SetupError, match=message):
        data.read_survey(Run((tmp_path,)), needs_all=False)
