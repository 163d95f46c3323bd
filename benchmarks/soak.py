"""Mixed load at twice the service's capacity: is every request answered, and is memory flat?"""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np

from benchmarks import servers
from benchmarks.inputs import Inputs
from benchmarks.report import table
from benchmarks.servers import Server

MINUTES = 10
CAPACITY_SECONDS = 10
LIGHT_REQUESTS_A_SECOND = 30

Request = tuple[str, bytes | None]


def soak(inputs: Inputs) -> Iterator[str]:
    def post(path: str, file: Path) -> Request:
        return f"/predict/{path}", file.read_bytes()

    heavy = [
        *[post("ecg", inputs.ecg_page), post("mri", inputs.mri_slice)] * 3,
        post("ecg?explain=true", inputs.ecg_photo),
        post("fmri", inputs.fmri_run(100, millimetres=6)),
        post("diabetes/batch", inputs.survey_table(2000)),
    ]
    light = [post(task, inputs.records(task)[0]) for task in ("diabetes", "symptoms")]
    with servers.clinfer() as server:
        yield from asyncio.run(_Soak(server).run(heavy, [*light, ("/health/ready", None)]))


class _Soak:
    def __init__(self, server: Server) -> None:
        self.server = server
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        self.client = httpx.AsyncClient(
            base_url=server.origin, limits=limits, timeout=120, trust_env=False
        )
        self.statuses: dict[str, Counter[int]] = defaultdict(Counter)
        self.seconds: dict[str, list[float]] = defaultdict(list)

    async def run(self, heavy: list[Request], light: list[Request]) -> list[str]:
        async with self.client:
            capacity = await self._capacity(heavy)
            memory, *_ = await asyncio.gather(
                self._watch_memory(),
                self._offer(heavy, 2 * capacity),
                self._offer(light, LIGHT_REQUESTS_A_SECOND),
            )
        rows = [
            [
                path,
                *(f"{count:,}" for count in (seen[200], seen[503])),
                f"{seen.total() - seen[200] - seen[503]:,}",
                *1000 * np.percentile(self.seconds[path], [50, 99]),
            ]
            for path, seen in self.statuses.items()
        ]
        title = f"{MINUTES} minutes at {2 * capacity:.0f} heavy requests a second, twice capacity"
        return [
            table(title, ["path", "200", "503", "other", "p50 ms", "p99 ms"], rows),
            table("Median memory in each minute, MB", [*map(str, range(1, MINUTES + 1))], [memory]),
        ]

    async def _capacity(self, heavy: list[Request]) -> float:
        turns, end = itertools.cycle(heavy), time.monotonic() + CAPACITY_SECONDS

        async def keep_busy() -> None:
            while time.monotonic() < end:
                await self._send(next(turns))

        await asyncio.gather(*(keep_busy() for _ in range(6)))
        answered = sum(seen[200] for seen in self.statuses.values())
        self.statuses.clear()
        self.seconds.clear()
        return answered / (time.monotonic() - end + CAPACITY_SECONDS)

    async def _offer(self, requests: list[Request], rate: float) -> None:
        """At a fixed rate, whether or not earlier ones have been answered."""
        started = time.monotonic()
        picks = np.random.default_rng(0).integers(len(requests), size=int(60 * MINUTES * rate))
        async with asyncio.TaskGroup() as group:
            for number, pick in enumerate(picks):
                await asyncio.sleep(started + number / rate - time.monotonic())
                group.create_task(self._send(requests[pick]))

    async def _send(self, request: Request) -> None:
        path, body = request
        started = time.perf_counter()
        try:
            response = await self.client.request("POST" if body else "GET", path, content=body)
            status = response.status_code
        except httpx.TransportError:
            status = 0
        self.statuses[path][status] += 1
        if status == 200:
            self.seconds[path].append(time.perf_counter() - started)

    async def _watch_memory(self) -> list[float]:
        samples = []
        for _ in range(12 * MINUTES):
            samples.append(sum(each.memory_info().rss for each in self.server.family()) / 1e6)
            await asyncio.sleep(5)
        return np.median(np.reshape(samples, (MINUTES, 12)), axis=1).tolist()
