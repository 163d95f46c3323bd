"""Real processes on loopback, for the tests that need more than an in-process client."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest

CLINFER = str(Path(sys.executable).with_name("clinfer"))
REPOSITORY = Path(__file__).parents[1]
KEY = "a-key-for-tests"


def program(name):
    """The path of a program that CI must have, and that a developer may lack."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on the PATH")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=90):
    """Waits until `condition()` is truthy, and returns it. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except httpx.TransportError:
            pass
        time.sleep(0.05)
    pytest.fail("the condition never held")


@contextmanager
def running(command, **options):
    """Runs a command, and ends it and its children afterwards."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                children = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                for child in children:
                    if child.is_running():
                        child.kill()


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    client: httpx.Client
    folder: Path

    def audit(self):
        return [json.loads(line) for line in (self.folder / "out").read_text().splitlines()]

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def metric(self, series):
        lines = self.client.get("/metrics").text.splitlines()
        return sum(float(line.rsplit(" ", 1)[1]) for line in lines if line.startswith(series))

    def connect(self, path, length, sent=b""):
        """A connection that has begun a POST of `length` bytes."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=90)
        head = f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode() + sent)
        return connection


@contextmanager
def server(folder, *flags, key=None, environment=None):
    port = free_port()
    variables = os.environ | ({"CLINFER_API_KEYS": f"tests:{key}"} if key else {})
    with (
        (folder / "out").open("w") as out,
        (folder / "err").open("w") as err,
        running(
            [CLINFER, "serve", "--port", str(port), *flags],
            stdout=out,
            stderr=err,
            env=variables | (environment or {}),
        ) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"X-API-Key": key} if key else {},
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=90,
            trust_env=False,
        ) as client,
    ):
        eventually(lambda: process.poll() is not None or client.get("/health/ready").is_success)
        assert process.poll() is None, (folder / "err").read_text()
        yield Server(process, port, client, folder)
