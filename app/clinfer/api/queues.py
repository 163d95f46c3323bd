"""Bounded queues that keep heavy work off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from clinfer.api.counters import Counters
from clinfer.api.exchange import ClientGone, Exchange
from clinfer.api.metrics import JOBS
from clinfer.api.problems import Busy

Result = TypeVar("Result")

# Watching for a client that leaves costs more than it could save on a quicker job.
UNWATCHED_SECONDS = 0.05


class WorkQueue:
    def __init__(self, name: str, threads: int, waiting: int, counters: Counters) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._places = threads * (1 + waiting)
        gauge = f'{JOBS}{{queue="{name}"}}'
        counters.reset(gauge)
        self._values, self._jobs = counters.values, counters.slot(gauge)

    def check_room(self) -> None:
        """Also called before an upload is read, so that it is not sent in vain."""
        if self._values[self._jobs] >= self._places:
            raise Busy("queue-full", "The service is at its capacity. Try again shortly.")

    @asynccontextmanager
    async def place(self, exchange: Exchange) -> AsyncIterator["Place"]:
        self.check_room()
        self._values[self._jobs] += 1
        place = Place(self._pool, exchange)
        try:
            yield place
        finally:
            place.watch.cancel()
            self._values[self._jobs] -= 1


class Place:
    """One request's turn in a queue. A long job runs in steps, between which others get theirs."""

    def __init__(self, pool: ThreadPoolExecutor, exchange: Exchange) -> None:
        self._pool = pool
        self._job: Future[Any] | None = None
        self._is_gone = False
        self.watch: asyncio.Handle | asyncio.Task[None] = asyncio.get_running_loop().call_later(
            UNWATCHED_SECONDS, self._start_watch, exchange
        )

    async def run(self, step: Callable[[], Result]) -> Result:
        """Run `step` on a thread, unless the client goes before it starts."""
        if self._is_gone:
            raise ClientGone
        self._job = self._pool.submit(step)
        try:
            result: Result = await asyncio.wrap_future(self._job)
        except asyncio.CancelledError:
            if not self._is_gone:
                raise
        finally:
            self._job = None  # or a refusal's traceback would keep the upload until a collection
        if self._is_gone:
            raise ClientGone
        return result

    def _start_watch(self, exchange: Exchange) -> None:
        self.watch = asyncio.create_task(self._drop_when_gone(exchange))

    async def _drop_when_gone(self, exchange: Exchange) -> None:
        await exchange.until_gone()
        self._is_gone = True
        if self._job:
            self._job.cancel()  # one that has started runs on, and holds its memory until it ends
