"""Ends transfers that stand still."""

import asyncio
from collections.abc import Awaitable
from time import monotonic
from typing import Any, TypeVar

from clinfer.errors import Refusal

Result = TypeVar("Result")

SWEEP_SECONDS = 0.5


class Stalled(Refusal):
    status = 408

    def __init__(self) -> None:
        super().__init__("stalled", "The transfer stopped, or was too slow. Send it again.")


class StallWatch:
    """One timer for all transfers: `asyncio.timeout` on each costs a tenth of a small request."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._waiting_since: dict[Any, float] = {}  # by task
        self._timer: asyncio.TimerHandle | None = None

    async def wait(self, transfer: Awaitable[Result]) -> Result:
        task = asyncio.current_task()
        self._waiting_since[task] = monotonic()
        if self._timer is None:
            self._sweep()
        try:
            return await transfer
        except asyncio.CancelledError:
            if task is None or task in self._waiting_since:  # not by the sweep
                raise
            task.uncancel()
            raise Stalled from None
        finally:
            self._waiting_since.pop(task, None)

    def _sweep(self) -> None:
        overdue = monotonic() - self.seconds
        for task in [task for task, since in self._waiting_since.items() if since < overdue]:
            del self._waiting_since[task]
            task.cancel()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(SWEEP_SECONDS, self._sweep) if self._waiting_since else None
