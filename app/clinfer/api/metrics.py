"""Prometheus metrics, added up over all workers. No label holds anything that a caller wrote."""

import re
from bisect import bisect_left
from functools import cache

from clinfer.api.counters import UPLOAD_BYTES, Counters

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BUCKETS = (0.0005, 0.002, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0)

REQUESTS = "clinfer_requests_total"
REFUSALS = "clinfer_refusals_total"
DURATION = "clinfer_request_duration_seconds"
JOBS = "clinfer_jobs"
STARTS = "clinfer_worker_starts_total"
FAMILIES = {
    REQUESTS: ("counter", "Prediction requests, by task, model and HTTP status."),
    REFUSALS: ("counter", "Requests that were refused, by task and cause."),
    DURATION: ("histogram", "Time from a prediction request's arrival to its answer's end."),
    JOBS: ("gauge", "Jobs that are running or waiting, by queue."),
    UPLOAD_BYTES: ("gauge", "Memory that uploads and their unsent results hold."),
    STARTS: ("counter", "Worker starts. It rises when a worker that died is replaced."),
}


class Metrics:
    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._slots = cache(self._find_slots)
        counters.add(STARTS)

    def count_request(self, task: str, model: str, status: int, seconds: float) -> None:
        requests, buckets, total_seconds, count = self._slots(task, model, status)
        values = self._counters.values
        values[requests] += 1
        values[buckets[bisect_left(BUCKETS, seconds)]] += 1
        values[total_seconds] += seconds
        values[count] += 1

    def count_refusal(self, task: str, cause: str) -> None:
        self._counters.add(f'{REFUSALS}{{task="{task}",cause="{cause}"}}')

    def exposition(self) -> str:
        totals = self._counters.totals()
        # A request is counted in one bucket; Prometheus wants each to include those below it.
        for task in re.findall(rf'{DURATION}_count{{task="(\w+)"}}', "".join(totals)):
            below = 0.0
            for name in _bucket_names(task):
                below = totals[name] = below + totals[name]
        lines = []
        for family, (kind, meaning) in FAMILIES.items():
            lines += [f"# HELP {family} {meaning}", f"# TYPE {family} {kind}"]
            lines += [
                f"{name} {value}" for name, value in totals.items() if name.startswith(family)
            ]
        return "\n".join(lines) + "\n"

    def _find_slots(self, task: str, model: str, status: int) -> tuple[int, list[int], int, int]:
        slot = self._counters.slot
        return (
            slot(f'{REQUESTS}{{task="{task}",model="{model}",status="{status}"}}'),
            [slot(name) for name in _bucket_names(task)],
            slot(f'{DURATION}_sum{{task="{task}"}}'),
            slot(f'{DURATION}_count{{task="{task}"}}'),
        )


def _bucket_names(task: str) -> list[str]:
    return [f'{DURATION}_bucket{{task="{task}",le="{bound}"}}' for bound in (*BUCKETS, "+Inf")]
