"""A full queue, and clients that leave. A scan is held at a latch, so nothing here is timed."""

import asyncio
import threading

import pytest

from clinfer.api.app import create_app
from clinfer.api.settings import Settings
from clinfer.errors import Unjudgeable
from clinfer.tasks import get_task

RECORD = get_task("diabetes").example.content()


class Call:
    """One request, straight to the ASGI application."""

    def __init__(self, app, path, body=b"", method="POST"):
        self.inbox, self.sent = asyncio.Queue(), []
        self.inbox.put_nowait({"type": "http.request", "body": body})
        scope = {"type": "http", "method": method, "path": path, "headers": [], "query_string": b""}
        self.task = asyncio.create_task(app(scope, self.inbox.get, self.send))

    async def send(self, message):
        self.sent.append(message)

    async def status(self):
        await asyncio.wait_for(self.task, 60)
        return self.sent[0]["status"] if self.sent else None


@pytest.fixture
def held(catalog, monkeypatch):
    """An application with one thread and one waiting place, whose scans wait for `release`."""
    started, release = [], threading.Event()

    def predict(files, options):
        started.append(files[0])
        release.wait(60)
        raise Unjudgeable("held", "Released.")

    monkeypatch.setenv("CLINFER_THREADS", "1")
    monkeypatch.setattr(catalog.get("ecg"), "predict", predict)
    yield create_app(catalog, Settings(queue=1)), started, release
    release.set()


async def fill_queue(app, started):
    calls = [Call(app, "/predict/ecg", body) for body in (b"first", b"second")]
    while not started:
        await asyncio.sleep(0.01)
    return calls


def test_a_full_queue_answers_503_while_probes_records_and_batches_go_on(held):
    app, started, release = held

    async def scenario():
        calls = await fill_queue(app, started)
        turned_away = Call(app, "/predict/mri", b"third")
        assert await turned_away.status() == 503
        assert (b"retry-after", b"2") in turned_away.sent[0]["headers"]
        assert await Call(app, "/health/ready", method="GET").status() == 200
        assert await Call(app, "/predict/diabetes", RECORD).status() == 200
        assert await Call(app, "/predict/diabetes/batch", b"[%s]" % RECORD).status() == 200
        release.set()
        assert [await call.status() for call in calls] == [422, 422]

    asyncio.run(scenario())


def test_waiting_work_is_dropped_when_its_client_goes_and_its_place_is_free_again(held):
    app, started, release = held

    async def scenario():
        first, second = await fill_queue(app, started)
        second.inbox.put_nowait({"type": "http.disconnect"})
        assert await second.status() is None
        third = Call(app, "/predict/ecg", b"third")
        await asyncio.sleep(0)
        release.set()
        assert [await first.status(), await third.status()] == [422, 422]
        assert started == [b"first", b"third"]

    asyncio.run(scenario())
