import json

import numpy as np
import pandas as pd
import pytest

from clinfer.errors import SetupError
from clinfer.tasks.symptoms.vocabulary import NAMES
from clinfer_training.recipe import Run
from clinfer_training.reproduce import reproduce
from clinfer_training.symptoms import data
from clinfer_training.symptoms.paper import HIDDEN_LAYERS, Settings, build_network
from clinfer_training.symptoms.reports import keep_some
from clinfer_training.symptoms.wider import translate
from clinfer_training.train import train

TEMPLATES = np.random.default_rng(0).random((41, len(NAMES))).argsort(axis=1) < 7


def write(path, present, **labels):
    rows = [[*map(int, row), *cells] for row, *cells in zip(present, *labels.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, row)) for row in [[*NAMES, *labels], *rows]))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("symptoms"), np.random.default_rng(0)
    labels = np.repeat(np.arange(41), 20)
    present = keep_some(TEMPLATES[labels], 6, random)
    write(folder / "Training.csv", present, prognosis=np.array(data.DISEASES)[labels])
    others = random.random((60, len(NAMES))).argsort(axis=1) < 4
    sources = [f"disease {row % 12}" for row in range(60)]
    write(folder / "wider.csv", others, source_disease=sources, prognosis=["other"] * 60)
    return Run((folder,), quick=True)


@pytest.mark.parametrize("recipe", ["paper", "default"])
def test_from_training_to_http(tables, recipe, serve, tmp_path):
    train("symptoms", recipe, tables, tmp_path)
    records = [{"symptoms": np.array(NAMES)[row].tolist()} for row in TEMPLATES]
    client = serve("symptoms", tmp_path)
    rows = client.post("/predict/symptoms/batch", json=records).json()["results"]
    assert sum(row["label"] == name for row, name in zip(rows, data.DISEASES, strict=True)) > 35
    assert client.post("/predict/symptoms", json={"symptoms": ["cough"]}).json()["next_questions"]


def test_every_variant_of_the_paper_runs(tables):
    report = reproduce("symptoms", tables, everything=True)
    assert len(report.rows) == 8
    assert report.overlap["by_person"].identical == 0 < report.overlap["paper_split"].identical


def test_the_networks_have_the_papers_sizes():
    networks = [build_network(Settings(hidden)) for hidden in HIDDEN_LAYERS]
    sizes = [sum(weights.numel() for weights in network.parameters()) for network in networks]
    assert sizes == [11_177, 60_585, 77_097, 93_609, 48_169]


def test_keeping_some_symptoms_invents_none():
    kept = keep_some(TEMPLATES, np.arange(1, 42), np.random.default_rng(0))
    assert not (kept & ~TEMPLATES).any()
    assert kept.sum(axis=1).tolist() == [min(count, 7) for count in range(1, 42)]


def test_the_default_recipe_asks_for_the_wider_set(tables, tmp_path):
    with pytest.raises(SetupError, match="wider set"):
        train("symptoms", "default", Run((tables.data[0] / "Training.csv",)), tmp_path)


def test_a_hospitals_table_is_a_cohort(tmp_path):
    rows = ['a,"fever, cough",rash,Common Cold', "b,xyz,,Peptic ulcer diseae", "c,coma,,other"]
    (tmp_path / "ours.csv").write_text("\n".join(["id,symptoms,absent,diagnosis", *rows]))
    cohort = data.read_cohort(Run((tmp_path,)), data.CLASSES)
    assert cohort.labels == ["common_cold", "peptic_ulcer_disease", "other"]
    assert cohort.people == ["a", "b", "c"]
    assert json.loads(cohort.inputs[0]) == {"symptoms": ["fever", " cough"], "absent": ["rash"]}


def test_the_wider_set_is_translated(tables, tmp_path):
    columns = ["diseases", "fever", "cough", "upper abdominal pain", "ear pain"]
    rows = [
        ["asthma", 1, 1, 0, 0],
        ["asthma", 1, 1, 0, 1],
        ["flu", 0, 0, 1, 0],
        ["otitis", 1, 0, 0, 1],
    ]
    translate(pd.DataFrame(rows, columns=columns)).to_csv(tmp_path / "wider.csv", index=False)
    wider = data.read_tables(Run((tables.data[0] / "Training.csv", tmp_path))).wider
    assert [data.CLASSES[label] for label in wider.labels] == ["bronchial_asthma", "other"]
    found = [np.array(NAMES)[row].tolist() for row in wider.present]
    assert found == [["cough", "high_fever"], ["stomach_pain", "abdominal_pain"]]
