"""Puts the application together. Run as a module, it prints the OpenAPI schema."""

import json
from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from starlette.types import Receive, Scope, Send

from clinfer import __version__
from clinfer.api import information, pages, schema
from clinfer.api.batches import BatchRoute
from clinfer.api.counters import Counters, shared_pages
from clinfer.api.gate import Gate
from clinfer.api.keys import ApiKeys
from clinfer.api.metrics import Metrics
from clinfer.api.predictions import FileRoute, PredictionRoute, RecordRoute, Resources
from clinfer.api.queues import WorkQueue
from clinfer.api.settings import Settings
from clinfer.api.spreading import Spreader
from clinfer.api.uploads import MemoryBudget
from clinfer.catalog import SHIPPED_MODELS, Catalog
from clinfer.tasks import get_task
from clinfer.tasks.records import RecordTask

DESCRIPTION = """\
Calibrated class probabilities from diabetes indicators, symptoms, ECG pages, MRI and fMRI.
These are research models and no medical device. Each model's card says how well it does on new
people. Errors are RFC 9457 problems.
"""


class Service(FastAPI):
    gate: Gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await self.gate(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            schema.add_shared_components(super().openapi())
        return super().openapi()


def create_app(
    catalog: Catalog,
    settings: Settings | None = None,
    keys: ApiKeys | None = None,
    counters: Counters | None = None,
) -> Service:
    settings = settings or Settings()
    counters = counters or Counters(shared_pages(1), 0)
    metrics = Metrics(counters)
    resources = Resources(
        catalog=catalog,
        budget=MemoryBudget(counters, settings.upload_bytes),
        scans=WorkQueue("scans", settings.threads, settings.queue, counters),
        batches=WorkQueue("batches", settings.threads, settings.queue, counters),
        spreader=Spreader(settings.helpers),
    )
    app = Service(
        title="clinfer",
        version=__version__,
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's OpenTelemetry would record the values that fail validation.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    predictions = {route.path: route for route in _prediction_routes(resources)}
    app.router.routes.extend(predictions.values())
    information.add_model_routes(app, catalog)
    information.add_operator_routes(app, metrics)
    pages.add_pages(app)
    other_routes = AsyncExitStackMiddleware(app.router)
    app.gate = Gate(predictions, other_routes, keys or ApiKeys({}), metrics, settings.stall_timeout)
    return app


def _prediction_routes(resources: Resources) -> Iterator[PredictionRoute]:
    for task in map(get_task, resources.catalog.tasks):
        if isinstance(task, RecordTask):
            yield RecordRoute(task, resources)
            yield BatchRoute(task, resources)
        else:
            yield FileRoute(task, resources)


if __name__ == "__main__":
    print(json.dumps(create_app(Catalog.load(SHIPPED_MODELS)).openapi(), indent=1))
