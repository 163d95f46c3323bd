"""Installs and starts the servers under test, each in an environment of its own, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil

REPOSITORY = Path(__file__).parents[1]
ENVIRONMENTS = REPOSITORY / ".venv-benchmarks"
START_SECONDS = 120
# What our own process sets for itself; the peers get the same.
PEER_SETTINGS = dict.fromkeys(
    ["ORT_DISABLE_TELEMETRY", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"],
    "1",
)


@cache
def environment(*packages: str) -> Path:
    """A virtual environment with today's base install of clinfer, and the newest of these packages
    even where clinfer holds one back."""
    folder = ENVIRONMENTS / ("-".join(packages) or "base")
    install = [folder / "bin/pip", "install", "-qq"]
    if not (folder / "bin/clinfer").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([*install, REPOSITORY, *packages], check=True)
        if packages:
            subprocess.run([*install, "--upgrade", "--no-warn-conflicts", *packages], check=True)
    else:
        subprocess.run([*install, "--no-deps", "--force-reinstall", REPOSITORY], check=True)
    return folder


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    origin: str
    path: str
    start_seconds: float

    @property
    def url(self) -> str:
        return self.origin + self.path

    def post(self, path: str, body: bytes, accept: str = "application/json") -> tuple[int, bytes]:
        """Through http.client, which adds the least time of its own to a large body."""
        with closing(HTTPConnection(self.origin.removeprefix("http://"))) as connection:
            connection.request("POST", f"/predict/{path}", body, {"Accept": accept})
            response = connection.getresponse()
            return response.status, response.read()

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.family())

    def megabytes(self) -> float:
        """Resident memory of all its processes; pages that they share count once."""
        maps = (each for process in self.family() for each in process.memory_maps())
        owned, files = 0, {}
        for each in maps:
            owned += each.anonymous
            files[each.path] = max(files.get(each.path, 0), each.rss - each.anonymous)
        return (owned + sum(files.values())) / 1e6


Starting = AbstractContextManager[Server]


@contextmanager
def _start(
    command: Sequence[str | Path], path: str, probe: str, variables: Mapping[str, str]
) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    with httpx.Client(trust_env=False) as client:
        started = time.perf_counter()
        process = psutil.Popen(
            [str(word).replace("PORT", str(port)) for word in command],
            cwd=REPOSITORY,
            env=os.environ | dict(variables),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            while not _answers(client, origin + probe):
                if process.poll() is not None or time.perf_counter() - started > START_SECONDS:
                    raise RuntimeError(f"{command} did not start")
                time.sleep(0.01)
            yield Server(process, origin, path, time.perf_counter() - started)
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    member.kill()
            process.wait()


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False


def clinfer(task: str = "", *flags: str) -> Starting:
    command = [environment() / "bin/clinfer", "serve", "--port", "PORT", *flags]
    return _start(command, f"/predict/{task}", "/health/ready", {})


def textbook(task: str, loop: str = "asyncio", http: str = "h11") -> Starting:
    """By default as `pip install fastapi uvicorn` runs it."""
    python = environment("fastapi", "uvloop") / "bin/python"
    command = [python, "-m", "benchmarks.peers.textbook", "PORT", task, loop, http]
    return _start(command, "/predict", "/docs", PEER_SETTINGS)


def kserve(task: str) -> Starting:
    python = environment("kserve", "uvloop") / "bin/python"
    command = [python, "-m", "benchmarks.peers.with_kserve", "PORT", task]
    return _start(command, "/v1/models/model:predict", "/v1/models/model", PEER_SETTINGS)


def mosec(task: str, workers: int = 1, batch: int = 1) -> Starting:
    command = [environment("mosec") / "bin/python", "-m", "benchmarks.peers.with_mosec"]
    command += ["--address=127.0.0.1", "--port=PORT", "--log-level=error", "--timeout=30000"]
    settings = {"TASK": task, "WORKERS": str(workers), "BATCH": str(batch)}
    return _start(command, "/predict", "/", PEER_SETTINGS | settings)
