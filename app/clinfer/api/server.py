"""`clinfer serve`: a small supervisor, and the uvicorn workers that it forks and replaces."""

import mmap
import multiprocessing
import signal
import socket
import sys
from dataclasses import replace
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from clinfer.api.counters import shared_pages
from clinfer.api.keys import ApiKeys
from clinfer.api.settings import Settings
from clinfer.errors import SetupError

CANNOT_START = 3  # a worker's exit status when another would fail in the same way
POLL_SECONDS = 0.2


def serve(settings: Settings) -> int:
    keys = ApiKeys.configured(settings.api_keys_file)
    return Supervisor(settings, keys, _bind_each(settings)).run()


class Supervisor:
    """Loads no model and reads no request, so nothing that a client sends can bring it down."""

    def __init__(self, settings: Settings, keys: ApiKeys, listeners: list[socket.socket]) -> None:
        self._settings = settings
        self._keys = keys
        self._listeners = listeners
        self._pages = shared_pages(settings.workers)
        self._stopping = False

    def run(self) -> int:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self._stop)
        workers = [self._start(number) for number in range(self._settings.workers)]
        status = 0
        while not self._stopping and not status:
            wait([worker.sentinel for worker in workers], POLL_SECONDS)
            for number, worker in enumerate(workers):
                if worker.exitcode == CANNOT_START:
                    status = CANNOT_START
                elif worker.exitcode is not None and not self._stopping:
                    print(f"clinfer: replacing a worker ({worker.exitcode})", file=sys.stderr)
                    workers[number] = self._start(number)
        for listener in self._listeners:
            listener.close()
        for worker in workers:
            worker.terminate()  # uvicorn finishes the requests in flight
        for worker in workers:
            worker.join(self._settings.shutdown_timeout + 1)
            worker.kill()
        return status

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _start(self, number: int) -> BaseProcess:
        arguments = (self._settings, self._keys, self._listeners, self._pages, number)
        worker = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
        worker.start()
        return worker


def _work(
    settings: Settings,
    keys: ApiKeys,
    listeners: list[socket.socket],
    pages: list[mmap.mmap],
    number: int,
) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    listener = listeners.pop(number)
    for another_workers in listeners:
        another_workers.close()
    try:
        from clinfer.api.worker import prepare_server

        server = prepare_server(settings, keys, pages, number)
    except Exception as error:
        if not isinstance(error, SetupError):
            sys.excepthook(*sys.exc_info())
        print(f"clinfer: {error}", file=sys.stderr)
        sys.exit(CANNOT_START)
    listener.listen()
    if number == 0:
        host, port = listener.getsockname()[:2]
        address = f"[{host}]" if ":" in host else host
        print(f"clinfer: serving on http://{address}:{port}", file=sys.stderr)
    server.run([listener])


def _bind_each(settings: Settings) -> list[socket.socket]:
    """A socket for each worker, so that Linux spreads connections; on a shared one, the first
    worker to wake takes a whole burst. None listens until its worker has verified the models."""
    alone = _bind(settings, shared=False)  # fails if another program has the port
    if settings.workers == 1:
        return [alone]
    with alone:
        settings = replace(settings, port=alone.getsockname()[1])
    return [_bind(settings, shared=True) for _ in range(settings.workers)]


def _bind(settings: Settings, shared: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
    try:
        listener.bind((settings.host, settings.port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise SetupError(f"Cannot listen on {settings.host}:{settings.port}: {error}") from None
    return listener
