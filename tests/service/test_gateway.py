"""Real nginx with deploy/nginx.conf, a key and a path prefix; and the pages in real Chromium."""

import json
import os
import shlex
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from clinfer.limits import MIB
from clinfer.tasks import TASK_NAMES, get_task
from tests.examples import cause_of, send_example
from tests.processes import KEY, REPOSITORY, eventually, free_port, program, running, server

TABS = dict(zip(TASK_NAMES, ["Diabetes", "Symptoms", "ECG", "MRI", "fMRI"], strict=True))
EVIDENCE = {
    "diabetes": ".signed dt",
    "symptoms": ".signed dt",
    "ecg": "svg polyline",
    "mri": "img",
    "fmri": "svg line",
}
MARKUP = "<img src=x onerror=alert(1)>'$(id)"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("gateway")


@pytest.fixture(scope="module")
def gateway(folder):
    nginx, port = program("nginx"), free_port()
    with server(folder, "--root-path", "/clinfer", key=KEY) as service:
        configuration = (
            (REPOSITORY / "deploy/nginx.conf")
            .read_text()
            .replace("/tmp/", f"{folder}/")
            .replace("/dev/stdout", f"{folder}/access")
            .replace("server clinfer:8000", f"server 127.0.0.1:{service.port}")
            .replace("listen 8080", f"listen 127.0.0.1:{port}")
        )
        (folder / "nginx.conf").write_text(configuration)
        url, headers = f"http://127.0.0.1:{port}/clinfer", {"X-API-Key": KEY}
        with (
            running([nginx, "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"]),
            httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False) as client,
        ):
            eventually(lambda: client.get("/health/ready").is_success)
            yield client


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, gateway):
    """Opens a page and signs in. Afterwards: no script failed, and nothing was fetched or kept."""
    context, faults, requested = browser.new_context(), [], []
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: requested.append(request.url))

    def open_page(path="", task=None):
        page.goto(f"{gateway.base_url}{path}")
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        if task is None:
            return page
        page.get_by_role("tab", name=TABS[task], exact=True).click()
        return page.locator(f"#panel-{task}")

    yield open_page
    assert not faults
    assert all(url.startswith((str(gateway.base_url), "data:", "blob:")) for url in requested)
    assert context.storage_state() == {"cookies": [], "origins": []}
    assert page.evaluate("sessionStorage.length") == 0
    context.close()


@pytest.mark.parametrize("task", TASK_NAMES)
def test_predictions_pass_the_gateway_whose_log_has_no_patient(gateway, folder, task):
    response = send_example(gateway, task, subject="Patient/Roe")
    assert response.json()["task"] == task
    request_id = response.headers["x-request-id"]
    eventually(lambda: request_id in (folder / "access").read_text())
    eventually(lambda: request_id in (folder / "out").read_text())
    assert "Roe" not in (folder / "access").read_text()


def test_a_large_upload_is_streamed_to_the_service(gateway, folder):
    (folder / "client_body").chmod(0)  # spooling would fail
    assert cause_of(gateway.post("/predict/ecg", content=bytes(20 * MIB)), 415)
    (folder / "client_body").chmod(0o700)


def test_swagger_ui_makes_a_prediction(visit):
    operation = visit("docs").locator("#operations-predict-predict_diabetes")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Execute").click()
    answer = operation.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    expect(answer).to_contain_text("no_diabetes")


@pytest.mark.parametrize("task", TASK_NAMES)
def test_each_tab_shows_its_examples_answer_and_evidence_at_phone_width(visit, gateway, task):
    panel = visit(task=task)
    panel.page.set_viewport_size({"width": 360, "height": 740})
    panel.get_by_role("button", name="Use an example").click()
    for model in ("default", "paper"):
        panel.get_by_label("Model", exact=True).select_option(model)
        answer = send_example(gateway, task, model=model).json()
        expect(panel.locator("pre")).to_contain_text(f"model={model}")
        label = answer["label"].replace("_", " ")
        expect(panel.locator("h2")).to_contain_text(label, ignore_case=True)
        assert panel.locator(".flag").count() == answer["uncertain"]
        expect(panel.locator("p.accuracy")).to_contain_text("95% interval")
        if model == "default":
            assert panel.locator(f".evidence {EVIDENCE[task]}").count() >= 2
    assert panel.page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_refusal_stands_at_its_field_and_an_edit_takes_the_old_answer_away(visit):
    panel = visit(task="diabetes")
    panel.get_by_role("button", name="Use an example").click()
    expect(panel.locator("h2")).to_be_visible()
    panel.get_by_label("Age", exact=True).fill("9")
    expect(panel.locator("h2")).to_have_count(0)
    panel.page.keyboard.press("Enter")
    expect(panel.locator("#diabetes-age_years-error")).to_contain_text("18")


def test_symptoms_work_by_keyboard_and_the_curl_command_repeats_the_request(visit):
    page = visit()
    page.get_by_role("tab", name="Diabetes").focus()
    for key in ("ArrowRight", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("dyspn\nchest pain\n\n")
    panel = page.locator("#panel-symptoms")
    expect(panel.locator(".urgent")).to_contain_text("Chest pain")
    panel.get_by_role("button", name="No", exact=True).first.press("Enter")
    expect(panel.locator(".denied")).to_have_count(1)
    command = panel.locator("pre").text_content()
    assert KEY not in command
    environment = os.environ | {"CLINFER_API_KEY": KEY, "no_proxy": "*"}
    answer = json.loads(subprocess.check_output([program("sh"), "-c", command], env=environment))
    expect(panel.locator("h2")).to_contain_text(answer["label"].replace("_", " "), ignore_case=True)


def test_what_users_type_stays_text(visit):
    panel = visit(task="symptoms")
    panel.get_by_label("Find a symptom").fill(MARKUP)
    panel.get_by_role("button", name="Predict").click()
    expect(panel.locator("#symptoms-error")).to_contain_text(MARKUP)
    assert panel.locator("img").count() == 0


def test_a_dropped_file_is_answered_or_refused_in_place(visit):
    panel = visit(task="ecg")
    drop = """(zone, [name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        zone.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    panel.locator(".drop").evaluate(drop, [MARKUP, list(get_task("ecg").example.content())])
    expect(panel.locator(".files")).to_have_text(MARKUP)
    assert shlex.split(panel.locator("pre").text_content())[-1] == f'file=@"./{MARKUP}"'
    panel.locator(".drop").evaluate(drop, ["brain.png", list(get_task("mri").example.content())])
    expect(panel.get_by_role("alert")).to_contain_text("ECG")
    expect(panel.locator("h2")).to_have_count(0)
