"""Servers under wrk's load, in interleaved rounds."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np

from benchmarks import servers
from benchmarks.inputs import Inputs
from benchmarks.report import table
from benchmarks.servers import Server, Starting
from clinfer.parallel import usable_cores

SCRIPT = Path(__file__).with_name("load.lua")
ROUNDS = 9


def records(inputs: Inputs) -> Iterator[str]:
    cores = usable_cores()
    for task in ("diabetes", "symptoms"):
        rivals = {
            "clinfer": servers.clinfer(task),
            f"clinfer --workers {cores}": servers.clinfer(task, f"--workers={cores}"),
            "textbook FastAPI": servers.textbook(task),
            "the same, uvloop and httptools": servers.textbook(task, "uvloop", "httptools"),
            "KServe": servers.kserve(task),
            "Mosec": servers.mosec(task),
            "Mosec, batches of 16": servers.mosec(task, batch=16),
            "Mosec, batches of 32": servers.mosec(task, batch=32),
        }
        yield from _compare(task, rivals, inputs.records(task), connections=(1, 32), seconds=1)


def scans(inputs: Inputs) -> Iterator[str]:
    cores = usable_cores()
    for task, file, seconds in (("ecg", inputs.ecg_page, 4), ("mri", inputs.mri_slice, 1)):
        rivals = {
            "clinfer": servers.clinfer(task),
            f"clinfer --workers {cores}": servers.clinfer(task, f"--workers={cores}"),
            f"Mosec, {cores} workers": servers.mosec(task, workers=cores),
        }
        yield from _compare(task, rivals, [file], connections=(4,), seconds=seconds)


def _compare(
    task: str,
    rivals: Mapping[str, Starting],
    bodies: Sequence[Path],
    connections: Sequence[int],
    seconds: int,
) -> Iterator[str]:
    with ExitStack() as stack:
        running = {name: stack.enter_context(starting) for name, starting in rivals.items()}
        _check_same_answers(running, bodies[0])
        for count in connections:
            for server in running.values():
                _load(server, bodies, count, 1)  # warms it up
            rounds = np.array(
                [
                    [_load(server, bodies, count, seconds) for server in running.values()]
                    for _ in range(ROUNDS)
                ]
            )
            # Ratios are taken within each round, since a shared machine's speed drifts.
            cpu, rate = rounds[..., 0], rounds[..., 1]
            ratios = np.median([cpu / cpu[:, :1], rate[:, :1] / rate], axis=1).T
            rows = zip(running.items(), np.median(rounds, axis=0), ratios, strict=True)
            yield table(
                f"{task}, {count} connections",
                ["server", "CPU µs", "requests/s", "p50 ms", "p99 ms", "MB", "CPU ×", "rate ×"],
                [[name, *row, server.megabytes(), *own] for (name, server), row, own in rows],
            )


def _check_same_answers(running: Mapping[str, Server], body: Path) -> None:
    with httpx.Client(headers={"Content-Type": "application/json"}, trust_env=False) as client:
        answers = [client.post(s.url, content=body.read_bytes()).json() for s in running.values()]
    if any(answer != answers[0] for answer in answers) or "label" not in answers[0]:
        raise RuntimeError(f"The servers do not give the same answer: {answers}")


def _load(server: Server, bodies: Sequence[Path], connections: int, seconds: int) -> list[float]:
    """CPU µs a request, requests a second, and p50 and p99 in ms."""
    before = server.cpu_seconds()
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"--script={SCRIPT}"]
    output = subprocess.check_output(["wrk", *flags, server.url, "--", *bodies], text=True)
    requests, microseconds, p50, p99, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {server.url} failed")
    cpu = server.cpu_seconds() - before
    return [1e6 * cpu / requests, 1e6 * requests / microseconds, p50 / 1000, p99 / 1000]
