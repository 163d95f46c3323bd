"""The shipped models: their answers over HTTP, their explanations and their cards."""

import numpy as np
import pytest

from clinfer.catalog import SHIPPED_MODELS
from clinfer.runtime import Model, read_card
from clinfer.tasks.fmri import TASK, atlas
from clinfer.tasks.fmri.classifiers import NetworkClassifier, TangentClassifier, steps_of
from clinfer.tasks.fmri.series import Series, clean
from clinfer.tasks.fmri.wavelets import morlet
from tests.fmri.runs import TR, nifti, painted, signals, table

CLASSES = {
    "default": ["control", "autism"],
    "paper": ["control", "autism"],
    "severity": ["typical", "mild", "moderate", "severe"],
}


@pytest.fixture(scope="module")
def client(serve):
    return serve("fmri")


def classifier(kind, name):
    model = Model.load(SHIPPED_MODELS / "fmri" / name)
    return kind(model.graphs["model"], model.arrays["features"])


@pytest.mark.parametrize("model", CLASSES)
def test_the_example_is_answered_and_explained(client, model):
    query = {**TASK.example.options, "model": model, "explain": "true"}
    answer = client.post("/predict/fmri", content=TASK.example.content(), params=query).json()
    assert list(answer["probabilities"]) == CLASSES[model]
    assert (answer["tr"], answer["frames"], answer["regions"]) == (2, 180, 116)
    explanation = answer["explanation"]
    assert [len(part) for part in explanation.values()] == [10, 20, 12]
    for part in explanation.values():
        sizes = [abs(item["weight"]) for item in part]
        assert sizes == sorted(sizes, reverse=True)
    spans = sorted((span["start_s"], span["end_s"]) for span in explanation["time_spans"])
    assert spans == [(start, start + 30) for start in range(0, 360, 30)]
    region = explanation["connections"][0]["regions"][0]
    assert region["mni"] == atlas.CENTRES_MM[atlas.NAMES.index(region["name"])].tolist()


def test_a_volume_is_answered_as_a_form_field(client):
    files = {"file": ("run.png", nifti(*painted(signals())), "image/png")}
    answer = client.post("/predict/fmri", files=files).json()
    assert (answer["model"]["name"], answer["source"]) == ("default", "volume")
    assert "explanation" not in answer


def test_a_table_without_tr_is_a_problem_that_asks_for_it(client):
    response = client.post("/predict/fmri", content=table(signals()))
    assert response.status_code == 422
    assert "`tr`" in response.json()["detail"]


def test_the_connections_weights_add_up_to_the_log_odds():
    model = classifier(TangentClassifier, "default")
    runs = [morlet(clean(Series(signals(seed), TR))) for seed in range(3)]
    offsets = []
    for run in runs:
        control, autism = model.probabilities(run)
        evidence = model.evidence(run, 1)
        assert evidence.regions.sum() == pytest.approx(evidence.connections.sum(), abs=1e-4)
        np.testing.assert_array_equal(model.evidence(run, 0).connections, -evidence.connections)
        offsets.append(np.log(autism / control) - evidence.connections.sum())
    assert np.ptp(offsets) < 1e-4


def test_a_regions_connections_add_up_to_its_token():
    model = classifier(NetworkClassifier, "paper")
    run = morlet(clean(Series(signals(), TR)))
    shares = sum(model._share_of_tokens(run, 5, other)[:, 0] for other in range(116))
    assert len(shares) == len(steps_of(run))
    np.testing.assert_allclose(shares, model._tokens(run)[:, 5], atol=1e-4)


def test_the_weightiest_span_is_the_one_that_holds_the_models_pattern(ask):
    graph = Model.load(SHIPPED_MODELS / "fmri/default").graphs["model"]
    ones = np.ones((1, len(atlas.PAIRS[0])), np.float32)
    outputs = graph(connections=1e3 * ones, measured=ones, seconds=np.float32([360]))
    weights = np.zeros((116, 116))
    weights[atlas.PAIRS] = outputs["contributions"][0]
    pattern = np.linalg.eigh(weights + weights.T)[1][:, -2:].T
    values = signals(frames=180)
    values[62:73] += 40 * np.random.default_rng(0).normal(size=(11, 2)) @ pattern
    span = ask(table(values), tr=TR, explain=True).explanation.time_spans[0]
    assert (span.start_s, span.end_s) == (120, 150)
    assert span.weight > 0


def test_the_default_model_keeps_its_floors():
    card = read_card(SHIPPED_MODELS / "fmri/default")
    assert card.measured.figures["auroc"].value >= 0.72
    assert card.further["leaving one site out"].figures["auroc"].value >= 0.69


@pytest.mark.parametrize("model", CLASSES)
def test_no_model_is_much_worse_than_the_class_frequencies(model):
    card = read_card(SHIPPED_MODELS / "fmri" / model)
    assert card.measured.figures["log_loss"].value <= 1.02 * card.baseline["log_loss"]
    assert "CC BY-NC-SA" in card.data[0].terms
