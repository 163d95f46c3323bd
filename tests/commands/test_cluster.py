"""A real Dask scheduler and two worker processes on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Client

from clinfer.cli import main
from clinfer.tasks import get_task
from tests.processes import eventually, free_port, running


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", *local]
    options = {"stderr": subprocess.DEVNULL, "cwd": tmp_path_factory.mktemp("dask")}
    with ExitStack() as stack:

        def start(arguments):
            command = [sys.executable, "-m", "dask", *arguments]
            return stack.enter_context(running(command, **options))

        start(["scheduler", "--port", str(port), *local])
        workers = [start(worker), start(worker)]
        client = stack.enter_context(Client(address, timeout=90, set_as_default=False))
        client.wait_for_workers(2, timeout=90)
        yield address, client, workers


def both_ways(address, tmp_path, arguments, output, while_running=lambda: None):
    """What a command writes here, and on the cluster."""
    results = []
    for name, flags in (("local", []), ("cluster", ["--scheduler", address])):
        with ThreadPoolExecutor(1) as pool:
            command = [*map(str, arguments), "--out", str(tmp_path / name), *flags]
            status = pool.submit(main, command)
            if flags:
                while_running()
            assert status.result(300) == 0
        results.append((tmp_path / name / output).read_bytes())
    return results


def test_the_diabetes_mapreduce_trains_the_same_model(cluster, shared_data, tmp_path):
    arguments = [
        "train",
        "diabetes",
        "--data",
        shared_data / "diabetes",
        "--recipe=paper",
        "--quick",
    ]
    local, remote = both_ways(cluster[0], tmp_path, arguments, "diabetes/paper/model.onnx")
    assert local == remote


def test_files_get_the_same_rows(cluster, tmp_path):
    (tmp_path / "slice").write_bytes(get_task("mri").example.content())
    local, remote = both_ways(cluster[0], tmp_path, ["predict", "mri", tmp_path / "slice"], "")
    assert local == remote


def test_a_table_gets_the_same_rows_though_a_worker_is_killed(cluster, clinic, tmp_path):
    address, client, workers = cluster
    table = clinic(tmp_path / "clinic.csv", 200_000)
    [victim] = [name for name, pid in client.run(os.getpid).items() if pid == workers[0].pid]

    def kill_a_busy_worker():
        eventually(lambda: client.processing()[victim])
        workers[0].kill()

    workers[0].send_signal(signal.SIGSTOP)  # so that it cannot finish its share before it is killed
    local, remote = both_ways(
        address, tmp_path, ["predict", "diabetes", table], "", kill_a_busy_worker
    )
    assert local == remote
    assert local.count(b"\n") == 200_001
    assert len(client.nthreads()) == 1
