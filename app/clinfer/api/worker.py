"""One worker process: verified models behind stock uvicorn."""

import gc
import mmap
import multiprocessing
import sys
import threading

import uvicorn

from clinfer.api.app import create_app
from clinfer.api.counters import Counters
from clinfer.api.keys import ApiKeys
from clinfer.api.settings import Settings
from clinfer.catalog import Catalog, model_roots
from clinfer.process import release_free_memory

# How long a scan's thread may keep the event loop waiting for the interpreter. Python's is 5 ms.
SWITCH_SECONDS = 0.0001
# Longer than gateways keep an idle connection, so that they never reuse one that we are closing.
KEEP_ALIVE_SECONDS = 75


def prepare_server(
    settings: Settings, keys: ApiKeys, pages: list[mmap.mmap], number: int
) -> uvicorn.Server:
    catalog = Catalog.load(*model_roots(settings.models))
    config = uvicorn.Config(
        create_app(catalog, settings, keys, Counters(pages, number)),
        root_path=settings.root_path,
        access_log=False,  # a query can name a patient; the audit log takes its place
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        http="httptools",
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.shutdown_timeout,
    )
    server = uvicorn.Server(config)
    threading.Thread(target=_stop_with_supervisor, args=(server,), daemon=True).start()
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # what exists now lives for good; collections need not walk it
    gc.set_threshold(10_000)  # Python's 700 collects several times within one tick's requests
    release_free_memory()
    return server


def _stop_with_supervisor(server: uvicorn.Server) -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        server.should_exit = True
