"""`clinfer serve` as a real process."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from clinfer.catalog import SHIPPED_MODELS
from clinfer.limits import MIB
from clinfer.tasks import TASK_NAMES, get_task
from tests.examples import cause_of, send_example
from tests.processes import CLINFER, eventually, free_port, server

ANSWERED = 'clinfer_requests_total{task="diabetes",model="default",status="200"}'


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with server(tmp_path_factory.mktemp("pair"), "--workers", "2", "--upload-memory", "8") as pair:
        eventually(lambda: pair.metric("clinfer_worker_starts_total") == 2)
        yield pair


def test_it_listens_on_loopback_alone(pair):
    sockets = psutil.Process(pair.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_a_second_service_cannot_take_a_share_of_the_port(pair):
    command = [CLINFER, "serve", "--port", str(pair.port), "--workers", "2"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "Cannot listen" in finished.stderr


def test_metrics_add_up_over_workers_and_outlive_one_that_dies(pair):
    before = pair.metric(ANSWERED)
    for _ in range(40):  # each on a new connection, so both workers get some
        assert send_example(pair.client, "diabetes").is_success
    # A request is counted just after its answer is sent.
    eventually(lambda: pair.metric(ANSWERED) >= before + 40)
    assert {pair.metric(ANSWERED) for _ in range(20)} == {before + 40}

    dead = pair.workers()
    for worker in dead:
        worker.kill()
    eventually(lambda: pair.metric("clinfer_worker_starts_total") == 4)
    assert not set(dead) & set(pair.workers())
    assert send_example(pair.client, "diabetes").is_success
    eventually(lambda: pair.metric(ANSWERED) >= before + 41)
    assert pair.metric(ANSWERED) == before + 41


def test_all_workers_uploads_share_one_memory_budget(pair):
    with pair.connect("/predict/fmri", 7 * MIB, bytes(6 * MIB)):
        eventually(lambda: pair.metric("clinfer_upload_bytes") == 6 * MIB)
        for _ in range(20):
            response = pair.client.post("/predict/mri", content=bytes(3 * MIB))
            assert cause_of(response, 503) == "memory-full"
    eventually(lambda: pair.metric("clinfer_upload_bytes") == 0)
    eventually(lambda: any(line["cause"] == "client-gone" for line in pair.audit()))


def test_a_stalled_upload_times_out_and_sigterm_finishes_the_request_in_flight(tmp_path):
    page = get_task("ecg").example.content()
    with server(tmp_path, environment={"CLINFER_STALL_TIMEOUT": "3"}) as alone:
        with alone.connect("/predict/ecg", 1000, b"half") as stalled:
            assert stalled.recv(4096).startswith(b"HTTP/1.1 408")
        with alone.connect("/predict/ecg", len(page), page[:100]) as uploading:
            eventually(lambda: alone.metric("clinfer_upload_bytes") == 100)
            alone.process.send_signal(signal.SIGTERM)
            eventually(lambda: not psutil.Process(alone.process.pid).net_connections())
            uploading.sendall(page[100:])
            assert uploading.recv(4096).startswith(b"HTTP/1.1 200")
        assert alone.process.wait(60) == 0
        assert [line["status"] for line in alone.audit()] == [408, 200]


SPY = """
import os, sys
def spy(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    named = writes and not isinstance(arguments[0], int) and arguments[0] != os.devnull
    if named or event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        print("SPY", event, arguments, file=sys.stderr)
sys.addaudithook(spy)
print("spying", file=sys.stderr)
"""


def test_serving_writes_no_file_opens_no_connection_and_loads_no_training_library(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SPY)
    environment = {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    with server(tmp_path, environment=environment) as watched:
        for task in TASK_NAMES:
            assert send_example(watched.client, task, explain="true").is_success
        large = watched.client.post("/predict/ecg", files={"file": os.urandom(3 * MIB)})
        assert large.status_code == 415
        [worker] = watched.workers()
        libraries = " ".join(mapping.path for mapping in worker.memory_maps())
    assert "onnxruntime" in libraries
    assert not any(f"/{name}/" in libraries for name in ("torch", "sklearn", "scipy", "pandas"))
    log = (tmp_path / "err").read_text()
    assert "spying" in log
    assert "SPY" not in log


def test_a_damaged_model_stops_the_start_and_is_named(tmp_path):
    folder = shutil.copytree(SHIPPED_MODELS / "diabetes/paper", tmp_path / "diabetes/paper")
    with (folder / "model.onnx").open("ab") as file:
        file.write(b"\0")
    command = [CLINFER, "serve", "--port", str(free_port()), "--models", tmp_path, "--workers", "2"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert finished.returncode != 0
    assert f"{folder / 'model.onnx'} is damaged" in finished.stderr
    assert "Traceback" not in finished.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc holds on to freed memory")
def test_a_large_batch_gives_its_memory_back(tmp_path):
    with server(tmp_path) as alone:
        [worker] = alone.workers()
        at_rest = worker.memory_info().rss
        table = "symptoms\n" + "cough\n" * 600_000
        with alone.client.stream("POST", "/predict/symptoms/batch", content=table) as response:
            assert response.status_code == 200
            assert worker.memory_info().rss > at_rest + 200 * MIB
        eventually(lambda: worker.memory_info().rss < at_rest + 120 * MIB, seconds=20)
