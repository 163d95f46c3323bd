"""What holds for every task and every shipped model."""

import pytest
from fhirclient.models.operationoutcome import OperationOutcome
from fhirclient.models.riskassessment import RiskAssessment

from clinfer.catalog import SHIPPED_MODELS, find_models
from clinfer.tasks import TASK_NAMES, get_task
from tests.examples import cause_of, send_example

MODELS = list(find_models(SHIPPED_MODELS))
FILE_TASKS = ["ecg", "mri", "fmri"]
FHIR = {"Accept": "application/fhir+json"}


@pytest.mark.parametrize(("task", "name"), MODELS)
def test_the_example_gets_a_typed_answer_that_follows_the_card(client, task, name):
    response = send_example(client, task, model=name)
    assert response.status_code == 200, response.text
    answer = get_task(task).response.model_validate_json(response.content)
    card = client.get(f"/models/{task}/{name}").json()
    assert (answer.task, answer.model.name, answer.model.version) == (task, name, card["version"])
    assert list(answer.probabilities) == card["classes"]
    assert sum(answer.probabilities.values()) == pytest.approx(1)
    assert answer.label == max(answer.probabilities, key=answer.probabilities.get)
    healthy_but_flagged = (
        card["screening"] and answer.screening.positive and answer.label == card["classes"][0]
    )
    unsure = answer.probabilities[answer.label] < card["uncertainty"]["threshold"]
    assert answer.uncertain == bool(unsure or healthy_but_flagged)
    assert "explanation" not in response.json()


@pytest.mark.parametrize(("task", "name"), MODELS)
def test_explaining_does_not_change_the_answer(client, task, name):
    plain = send_example(client, task, model=name).json()
    explained = send_example(client, task, model=name, explain="true").json()
    assert explained["explanation"]
    assert explained["probabilities"] == pytest.approx(plain["probabilities"], abs=1e-5)


@pytest.mark.parametrize(("task", "name"), MODELS)
def test_the_card_was_measured_and_is_no_worse_than_the_class_frequencies(client, task, name):
    card = client.get(f"/models/{task}/{name}").json()
    loss = card["measured"]["figures"]["log_loss"]
    assert loss["low"] <= loss["value"] <= min(loss["high"], 1.02 * card["baseline"]["log_loss"])
    assert all(card[part] for part in ("purpose", "cautions", "input", "data", "split"))
    assert not any("--quick" in caution for caution in card["cautions"])


def test_every_task_has_a_paper_model_and_a_better_default(client):
    listed = client.get("/models").json()["models"]
    assert {m["task"] for m in listed if m["name"] == "paper"} == set(TASK_NAMES)
    assert [(m["task"], m["name"]) for m in listed if m["default"]] == [
        (task, "default") for task in TASK_NAMES
    ]


def test_the_models_fit_the_wheel():
    assert sum(file.stat().st_size for file in SHIPPED_MODELS.rglob("*")) < 40e6


@pytest.mark.parametrize("task", TASK_NAMES)
def test_the_served_example_is_answered_with_its_own_query(client, task):
    example = client.get(f"/examples/{task}")
    path = f"/predict/{task}?{example.headers['x-example-query']}"
    assert client.post(path, content=example.content).json()["model"]["name"] == "default"


@pytest.mark.parametrize("task", FILE_TASKS)
def test_a_multipart_upload_with_a_wrong_name_and_type_gets_the_same_answer(client, task):
    example = get_task(task).example
    files = {"file": ("letter.docx", example.content(), "text/plain")}
    response = client.post(f"/predict/{task}", files=files, params=example.options)
    assert response.json() == send_example(client, task).json()


@pytest.mark.parametrize("sent", TASK_NAMES)
@pytest.mark.parametrize(("task", "name"), MODELS)
def test_another_tasks_input_is_refused(client, task, name, sent):
    content = get_task(sent).example.content() if sent != task else b""
    query = get_task(task).example.options | {"model": name}
    response = client.post(f"/predict/{task}", content=content, params=query)
    assert response.status_code in (413, 415, 422)
    assert cause_of(response, response.status_code)


@pytest.mark.parametrize("task", TASK_NAMES)
def test_a_fhir_answer_is_a_risk_assessment_in_percent(client, task):
    plain = send_example(client, task).json()
    response = send_example(client, task, FHIR, subject="Patient/p-17")
    assert response.headers["content-type"] == "application/fhir+json"
    resource = RiskAssessment(response.json(), strict=True)
    assert (resource.status, resource.subject.reference) == ("final", "Patient/p-17")
    shares = {p.outcome.coding[0].code: p.probabilityDecimal / 100 for p in resource.prediction}
    assert shares == pytest.approx(plain["probabilities"], abs=1e-6)
    assert resource.prediction[0].outcome.text == plain["label"]


def test_a_fhir_answer_keeps_urgent_symptoms(client):
    record = {"symptoms": ["chest pain", "sweating"]}
    response = client.post("/predict/symptoms?subject=Patient/1", json=record, headers=FHIR)
    assert 'urgent: `["chest_pain"]`' in [note["text"] for note in response.json()["note"]]


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("/predict/diabetes", 422, "invalid"),
        ("/predict/diabetes?subject=Jane+Roe", 422, "invalid"),
        ("/predict/diabetes?subject=Patient/1&model=none", 404, "not-found"),
        ("/predict/ecg?subject=Patient/1", 415, "not-supported"),
        ("/predict/diabetes/batch", 406, "not-supported"),
    ],
)
def test_a_fhir_client_gets_an_operation_outcome(client, path, status, code):
    response = client.post(path, content=b"{}", headers=FHIR)
    assert response.status_code == status
    issues = OperationOutcome(response.json(), strict=True).issue
    assert {(issue.severity, issue.code) for issue in issues} == {("error", code)}
    assert "Jane" not in response.text


def test_each_json_example_in_the_schema_works(client):
    examples = {
        path: item["post"]["requestBody"]["content"]["application/json"]["example"]
        for path, item in client.get("/openapi.json").json()["paths"].items()
        if path.startswith(("/predict/diabetes", "/predict/symptoms"))
    }
    assert len(examples) == 4
    for path, example in examples.items():
        answer = client.post(path, json=example).json()
        assert "label" in answer.get("results", [answer])[0]
