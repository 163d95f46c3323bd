"""Bounded queues that keep heavy work off the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from clinfer.api.counters import Counters
from clinfer.api.exchange import ClientGone, Exchange
from clinfer.api.metrics import JOBS
from clinfer.api.problems import Busy

Result = TypeVar("Result")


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
        gone = asyncio.create_task(exchange.until_gone())
        try:
            yield Place(self._pool, gone)
        finally:
            gone.cancel()
            self._values[self._jobs] -= 1


class Place:
    """One request's turn in a queue. A long job runs in steps, between which others get theirs."""

    def __init__(self, pool: ThreadPoolExecutor, gone: asyncio.Future[Any]) -> None:
        self._pool = pool
        self._gone = gone

    async def run(self, step: Callable[[], Result]) -> Result:
        """Run `step` on a thread, unless the client goes before it starts."""
        if self._gone.done():
            raise ClientGone
        job = self._pool.submit(step)
        finished = asyncio.wrap_future(job)
        try:
            await asyncio.wait([finished, self._gone], return_when=asyncio.FIRST_COMPLETED)
            if self._gone.done():
                if not job.cancel():  # it runs, and holds its memory until it ends
                    await asyncio.gather(finished, return_exceptions=True)
                raise ClientGone
            return finished.result()
        finally:
            del job, finished  # or a refusal's traceback would keep the upload until a collection
