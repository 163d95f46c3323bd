"""The request path: problems, limits, keys, ids, the audit line and metrics."""

import asyncio
import json

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from clinfer import limits
from clinfer.api.app import create_app
from clinfer.api.exchange import _negotiate
from clinfer.api.keys import ApiKeys
from clinfer.api.settings import Settings
from clinfer.api.uploads import _Form
from clinfer.errors import SetupError
from tests.examples import PERSON, cause_of, send_example


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/nowhere", 404, "unknown-path"),
        ("GET", "/static/nothing.js", 404, "unknown-path"),
        ("GET", "/models/kidney/paper", 404, "unknown-task"),
        ("GET", "/models/ecg/best", 404, "unknown-model"),
        ("GET", "/predict/ecg", 405, "method"),
        ("DELETE", "/models", 405, "method"),
        ("POST", "/predict/ecg", 422, "empty"),
        ("POST", "/predict/diabetes?modle=paper", 422, "invalid-query"),
        ("POST", "/predict/fmri?tr=nan", 422, "invalid-query"),
        ("POST", "/predict/fmri?tr=2&tr=3", 422, "invalid-query"),
    ],
)
def test_a_wrong_request_gets_a_problem(client, method, path, status, cause):
    response = client.request(method, path)
    assert cause_of(response, status) == cause
    assert ("allow" in response.headers) == (status == 405)


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("diabetes", limits.RECORD_BYTES),
        ("symptoms/batch", limits.BATCH_BYTES),
        ("ecg", limits.ECG_BYTES),
        ("mri", limits.MRI_BYTES),
        ("fmri", limits.FMRI_BYTES),
    ],
)
def test_a_declared_size_past_the_limit_is_refused_unread(client, path, limit):
    headers = {"Content-Length": str(limit + 1)}
    assert cause_of(client.post(f"/predict/{path}", headers=headers), 413) == "too-large"


def call(app, send):
    async def run():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            return await send(client)

    return asyncio.run(run())


@pytest.mark.parametrize("path", ["diabetes", "diabetes/batch", "ecg"])
def test_an_endless_body_is_cut_off_at_the_limit_and_its_memory_given_back(catalog, path):
    sent = 0

    async def endless():
        nonlocal sent
        while True:
            sent += 32 * 1024
            yield b" " * 32 * 1024

    app = create_app(catalog, Settings(upload_memory=1))
    response = call(app, lambda client: client.post(f"/predict/{path}", content=endless()))
    assert cause_of(response, 413) == "too-large"
    assert sent <= limits.MIB + 64 * 1024
    assert "clinfer_upload_bytes 0.0" in call(app, lambda client: client.get("/metrics")).text


def test_records_that_share_a_tick_get_their_own_answers(catalog, client):
    people = [PERSON | {"age_years": age} for age in (25, 7, 45, 65, 85)]

    def send(together):
        return asyncio.gather(*(together.post("/predict/diabetes", json=p) for p in people))

    for person, response in zip(people, call(create_app(catalog), send), strict=True):
        alone = client.post("/predict/diabetes", json=person)
        assert response.status_code == alone.status_code
        if alone.is_success:
            expected = alone.json()["probabilities"]
            assert response.json()["probabilities"] == pytest.approx(expected, abs=1e-6)


def test_multipart_mistakes_are_named(client):
    file = ("file", b"some bytes")
    with_option = client.post("/predict/fmri", files=[file], data={"tr": "2"})
    assert cause_of(with_option, 422) == "multipart-field"
    assert cause_of(client.post("/predict/ecg", files=[file, file]), 422) == "several-files"
    too_many = client.post("/predict/mri", files=[file] * (limits.FILES + 1))
    assert cause_of(too_many, 413) == "too-many-files"
    whole = client.build_request("POST", "/predict/ecg", files=[file])
    kind = {"Content-Type": whole.headers["Content-Type"]}
    cut = client.post("/predict/ecg", content=whole.read()[:-20], headers=kind)
    assert cause_of(cut, 400) == "multipart"


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=4), st.integers(1, 90))
def test_multipart_files_survive_any_chunking(files, step):
    request = httpx.Request("POST", "http://test", files=[("file", file) for file in files])
    body, boundary = request.read(), request.headers["Content-Type"].partition("=")[2]
    form = _Form(boundary.encode(), most=4)
    for start in range(0, len(body), step):
        form.write(body[start : start + step])
    assert form.files() == files


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        (b"", "application/json"),
        (b"*/*", "application/json"),
        (b"image/png", "application/json"),
        (b"Text/CSV; charset=utf-8", "text/csv"),
        (b"text/csv, */*", "text/csv"),
        (b"text/*", "text/csv"),
        (b"text/csv;q=0.5, application/json", "application/json"),
        (b"text/csv;q=0", "application/json"),
    ],
)
def test_accept_is_ranked(accept, expected):
    assert _negotiate(accept, ("application/json", "text/csv")) == expected


def test_keys_guard_everything_but_probes_and_the_pages_fixed_files(catalog):
    app = create_app(catalog, keys=ApiKeys({"secret": "ward"}))
    client = TestClient(app)
    opened = set()
    for path in (route.path.format(task="ecg", name="paper") for route in app.routes):
        for method in ("GET", "POST"):
            response = client.request(method, path, headers={"X-API-Key": "secreT"})
            if response.status_code != 401:
                opened.add(path)
    assert opened == {"/", "/docs", "/health/live", "/health/ready", "/static/swagger"}
    for headers in ({"X-API-Key": "secret"}, {"Authorization": "bearer secret"}):
        assert send_example(client, "diabetes", headers).status_code == 200
    assert client.get("/models").headers["www-authenticate"].startswith("Bearer")


def test_keys_come_from_the_environment_and_a_file(monkeypatch, tmp_path):
    file = tmp_path / "keys"
    file.write_bytes(b"\xef\xbb\xbf# wards\r\n\r\nicu : k:3\r\n")
    monkeypatch.setenv("CLINFER_API_KEYS", "ward:k1, k2")
    keys = ApiKeys.configured(file)
    names = [keys.name_of_caller({b"x-api-key": key}) for key in (b"k1", b"k2", b"k:3")]
    assert names == ["ward", "key-2", "icu"]


@pytest.mark.parametrize("entries", ["", " , ", "ward:", ":hush", "a:hush,b:hush", "a:hush hush"])
def test_keys_that_are_set_but_unusable_never_leave_the_service_open(monkeypatch, entries):
    monkeypatch.setenv("CLINFER_API_KEYS", entries)
    with pytest.raises(SetupError) as raised:
        ApiKeys.configured(None)
    assert "hush" not in str(raised.value)


def test_request_ids_are_taken_or_made(client):
    def returned(given):
        return client.get("/models", headers={"X-Request-ID": given}).headers["x-request-id"]

    assert returned("gateway-17") == "gateway-17"
    made = {returned(unfit) for unfit in ("", 'a"b', "two words", "x" * 129)}
    assert len(made) == 4
    assert all(len(each) == 32 for each in made)


def test_each_prediction_writes_one_audit_line_without_the_patient(catalog, capsys):
    with TestClient(create_app(catalog, keys=ApiKeys({"secret": "ward"}))) as client:
        headers = {"X-API-Key": "secret", "X-Request-ID": "r1"}
        answer = send_example(client, "diabetes", headers, subject="Patient/Roe").json()
        client.post("/predict/diabetes", json={"age_years": "Roe"}, headers=headers)
        client.post("/predict/diabetes/batch", json=[PERSON | {"id": "Roe"}] * 2, headers=headers)
        client.post("/predict/ecg")
        metrics = client.get("/metrics", headers=headers).text
    output = capsys.readouterr()
    lines = [json.loads(line) for line in output.out.splitlines()]
    assert [(line["status"], line["key"], line["rows"], line["cause"]) for line in lines] == [
        (200, "ward", None, None),
        (422, "ward", None, "invalid-fields"),
        (200, "ward", 2, None),
        (401, None, None, "api-key"),
    ]
    assert (lines[0]["request_id"], lines[0]["task"]) == ("r1", "diabetes")
    assert lines[0]["model_version"] == answer["model"]["version"]
    for private in ("Roe", "secret", answer["label"] + '"'):
        assert private not in (output.out + output.err + metrics).replace('"diabetes"', "")
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert samples["clinfer_requests_total", "diabetes", "default", "200"] == 2
    assert samples["clinfer_refusals_total", "diabetes", "invalid-fields"] == 1
    assert samples["clinfer_request_duration_seconds_bucket", "diabetes", "+Inf"] == 3
    assert samples["clinfer_request_duration_seconds_count", "diabetes"] == 3


def test_a_fault_of_ours_is_logged_without_its_message(catalog, monkeypatch, caplog):
    def fail(files, options):
        raise ValueError(files[0].decode())

    monkeypatch.setattr(catalog.get("ecg"), "predict", fail)
    response = TestClient(create_app(catalog)).post("/predict/ecg", content=b"Jane Roe")
    assert cause_of(response, 500) == "fault"
    assert "ValueError" in caplog.text
    assert "Jane" not in caplog.text + response.text
