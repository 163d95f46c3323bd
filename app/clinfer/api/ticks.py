"""Runs the records that arrive in one event-loop tick through the model together."""

import asyncio
from typing import Any

from clinfer.tasks.answers import Fields
from clinfer.tasks.records import RecordPredictor

UNSHARED_CALLS = 8


class TickBatcher:
    """Nothing waits on a timer: the first record of a tick yields once, then runs the batch.

    If none joined it, the next few records do not yield.
    """

    def __init__(self, predictor: RecordPredictor[Any]) -> None:
        self._predictor = predictor
        self._followers: list[tuple[Any, asyncio.Future[Fields]]] | None = None
        self._unshared = 0

    async def predict(self, record: Any) -> Fields:
        if self._unshared:
            self._unshared -= 1
            return self._predictor.predict([record])[0]
        if self._followers is not None:
            answer: asyncio.Future[Fields] = asyncio.Future()
            self._followers.append((record, answer))
            return await answer
        followers: list[tuple[Any, asyncio.Future[Fields]]] = []
        self._followers = followers
        try:
            await asyncio.sleep(0)
            first, *rest = self._predictor.predict([record, *(r for r, _ in followers)])
        except BaseException as error:
            for _, waiting in followers:
                if not waiting.done():
                    waiting.set_exception(error)
            raise
        finally:
            self._followers = None
        self._unshared = 0 if followers else UNSHARED_CALLS
        for (_, waiting), prediction in zip(followers, rest, strict=True):
            if not waiting.done():
                waiting.set_result(prediction)
        return first
