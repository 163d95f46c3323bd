"""The routes that only tell: models, examples, vocabulary, probes and metrics."""

from typing import Literal
from urllib.parse import urlencode

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from clinfer.api import metrics, schema
from clinfer.card import Card, Figure
from clinfer.catalog import Catalog
from clinfer.errors import NotFound
from clinfer.tasks import get_task
from clinfer.tasks.records import RecordTask


class ModelSummary(BaseModel):
    task: str
    name: str
    version: str
    default: bool = Field(description="Whether it answers when no `model` is asked for.")
    purpose: str
    classes: list[str]
    split: str = Field(description="How `figures` were measured.")
    figures: dict[str, Figure] = Field(description="Measured on people that it never saw.")
    baseline_accuracy: float = Field(description="Of always answering the commonest class.")
    claimed_accuracy: float = Field(description="The paper's.")
    card: str = Field(description="The path of its card.")


class Models(BaseModel):
    models: list[ModelSummary]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def add_model_routes(app: FastAPI, catalog: Catalog) -> None:
    @app.get("/models", tags=["models"], responses=schema.refusals(401))
    async def list_models() -> Models:
        return Models(models=[_summary(p.card, p is catalog.get(p.card.task)) for p in catalog])

    @app.get("/models/{task}/{name}", tags=["models"], responses=schema.refusals(401, 404, 422))
    async def model_card(task: str, name: str) -> Card:
        return catalog.get(_served(catalog, task), name).card

    @app.get(
        "/examples/{task}",
        tags=["models"],
        response_class=Response,
        responses=schema.refusals(401, 404, 422),
    )
    def example_input(task: str) -> Response:
        """A generated input. Send it to /predict/TASK with the query in X-Example-Query."""
        example = get_task(_served(catalog, task)).example
        headers = {
            "Content-Disposition": f'attachment; filename="{example.file_name}"',
            "X-Example-Query": urlencode(example.options),
        }
        return Response(example.content(), headers=headers, media_type="application/octet-stream")

    for task in map(get_task, catalog.tasks):
        if isinstance(task, RecordTask) and task.vocabulary:
            path, responses = f"/vocabulary/{task.name}", schema.refusals(401)
            app.get(path, tags=["models"], responses=responses)(task.vocabulary)


def add_operator_routes(app: FastAPI, counted: metrics.Metrics) -> None:
    @app.get("/health/live", tags=["operate"], openapi_extra={"security": [{}]})
    async def live() -> Health:
        """The event loop runs."""
        return Health()

    @app.get("/health/ready", tags=["operate"], openapi_extra={"security": [{}]})
    async def ready() -> Health:
        """A worker listens only after it has verified every model, so an answer means ready."""
        return Health()

    @app.get(
        "/metrics",
        tags=["operate"],
        response_class=PlainTextResponse,
        responses=schema.refusals(401),
    )
    async def prometheus_metrics() -> Response:
        return Response(counted.exposition(), media_type=metrics.CONTENT_TYPE)


def _served(catalog: Catalog, task: str) -> str:
    if task not in catalog.tasks:
        raise NotFound("unknown-task", f"The tasks are: {', '.join(catalog.tasks)}.")
    return task


def _summary(card: Card, default: bool) -> ModelSummary:
    return ModelSummary(
        task=card.task,
        name=card.name,
        version=card.version,
        default=default,
        purpose=card.purpose,
        classes=card.classes,
        split=card.split,
        figures=card.measured.figures,
        baseline_accuracy=card.baseline["accuracy"],
        claimed_accuracy=card.paper.claimed_accuracy,
        card=f"/models/{card.task}/{card.name}",
    )
