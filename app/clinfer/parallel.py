"""Maps a function over a stream of work: on this machine's cores, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from clinfer.errors import SetupError

Item = TypeVar("Item")
Result = TypeVar("Result")

CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")
ITEMS_AHEAD_PER_THREAD = 2


def usable_cores() -> int:
    """The cores that this process may use, within a container's quota and CLINFER_THREADS."""
    if threads := os.environ.get("CLINFER_THREADS"):
        return max(1, int(threads))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota, period = CGROUP_QUOTA.read_text().split() if CGROUP_QUOTA.exists() else ("max", "1")
    allowed = cores or 1
    return allowed if quota == "max" else max(1, min(allowed, round(int(quota) / int(period))))


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order, reading only a few items ahead so that memory stays flat.

    With a scheduler's address, the function, the items and the results must pickle. The work
    of a worker that dies is redone by another.
    """
    with _cluster(scheduler) if scheduler else _local() as (submit, threads):
        pending: deque[Any] = deque()
        for item in items:
            pending.append(submit(function, item))
            if len(pending) > ITEMS_AHEAD_PER_THREAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _local() -> Iterator[tuple[Callable[..., Any], int]]:
    threads = usable_cores()
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.submit, threads
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[tuple[Callable[..., Any], int]]:
    try:
        import distributed
    except ImportError:
        raise SetupError("--scheduler needs Dask: install clinfer's `cluster` extra.") from None
    connect: Callable[..., Any] = distributed.Client
    try:
        client = connect(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield partial(client.submit, pure=False), max(1, sum(client.nthreads().values()))
