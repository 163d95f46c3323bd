"""The /predict routes. FastAPI documents them; they read and answer straight on bytes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from fastapi import Body, Query
from fastapi.routing import APIRoute

from clinfer import limits
from clinfer.api import fhir, schema
from clinfer.api.exchange import FHIR, JSON, Exchange
from clinfer.api.query import QueryReader
from clinfer.api.queues import WorkQueue
from clinfer.api.spreading import Spreader
from clinfer.api.ticks import TickBatcher
from clinfer.api.uploads import MemoryBudget, read_files, read_record
from clinfer.catalog import Catalog
from clinfer.errors import FieldError, Unjudgeable
from clinfer.tasks.answers import Fields
from clinfer.tasks.base import FileTask, Task
from clinfer.tasks.records import RecordPredictor, RecordTask


@dataclass(frozen=True)
class Resources:
    catalog: Catalog
    budget: MemoryBudget
    scans: WorkQueue
    batches: WorkQueue  # apart, so that a table never waits behind scans
    spreader: Spreader


class PredictionRoute(APIRoute, ABC):
    def __init__(
        self,
        path: str,
        task: Task,
        resources: Resources,
        query: QueryReader,
        body: Any = None,
        **documentation: Any,
    ) -> None:
        self.task = task
        self.resources = resources
        self.query = query

        def signature(query: Any) -> None:
            """Only its annotations are used."""

        def signature_with_body(query: Any, body: Any) -> None:
            """Only its annotations are used."""

        endpoint = signature_with_body if body else signature
        endpoint.__annotations__ = {
            "query": Annotated[query.schema, Query()],
            "body": Annotated[body, Body()],
        }
        operation = path.strip("/").replace("/", "_")
        super().__init__(
            path,
            endpoint,
            methods=["POST"],
            operation_id=operation,
            tags=["predict"],
            **documentation,
        )

    @abstractmethod
    async def answer(self, exchange: Exchange) -> None:
        """Read the request and respond, or raise a refusal."""

    def choose(self, exchange: Exchange) -> tuple[Any, Any]:
        """The request's query and its predictor."""
        query = self.query.read(exchange.scope["query_string"])
        predictor = self.resources.catalog.get(self.task.name, query.model)
        exchange.model = predictor.version
        return query, predictor


class SingleRoute(PredictionRoute):
    """One person's input to one answer, in JSON or FHIR."""

    def __init__(self, task: Task, resources: Resources, **documentation: Any) -> None:
        super().__init__(
            f"/predict/{task.name}",
            task,
            resources,
            QueryReader(task.options),
            summary=task.summary,
            description=task.description,
            response_model=task.response,
            responses=schema.responses(FHIR),
            **documentation,
        )

    @abstractmethod
    async def predict(self, exchange: Exchange, predictor: Any, query: Any) -> Fields: ...

    async def answer(self, exchange: Exchange) -> None:
        query, predictor = self.choose(exchange)
        media_type = exchange.preferred(JSON, FHIR)
        if media_type == FHIR and query.subject is None:
            missing = FieldError(pointer="/subject", detail="Add ?subject=Patient/ID.")
            raise Unjudgeable("no-subject", "A FHIR answer needs its `subject`.", [missing])
        prediction = await self.predict(exchange, predictor, query)
        if media_type == FHIR:
            body = fhir.risk_assessment(prediction, query.subject, exchange.request_id)
        else:
            body = orjson.dumps(prediction)
        await exchange.respond(200, media_type, body)


class RecordRoute(SingleRoute):
    """The model takes microseconds, so it runs on the event loop."""

    def __init__(self, task: RecordTask, resources: Resources) -> None:
        super().__init__(task, resources, body=task.request, openapi_extra=schema.record_body(task))
        self._batchers = {
            predictor: TickBatcher(predictor)
            for predictor in resources.catalog
            if isinstance(predictor, RecordPredictor) and predictor.card.task == task.name
        }

    async def predict(self, exchange: Exchange, predictor: Any, query: Any) -> Fields:
        body = await read_record(exchange, self.resources.budget, limits.RECORD_BYTES)
        record = predictor.read(body)
        answer = await self._batchers[predictor].predict(record)
        if query.explain:
            answer["explanation"] = predictor.explain(record).model_dump(exclude_none=True)
        return answer


class FileRoute(SingleRoute):
    task: FileTask

    def __init__(self, task: FileTask, resources: Resources) -> None:
        super().__init__(task, resources, openapi_extra=schema.file_body(task))

    async def predict(self, exchange: Exchange, predictor: Any, query: Any) -> Fields:
        queue, spreader = self.resources.scans, self.resources.spreader
        queue.check_room()
        with self.resources.budget.lease() as lease:
            files = await read_files(exchange, lease, self.task.max_bytes, self.task.max_files)
            async with queue.place(exchange) as place:
                return await place.run(lambda: spreader.predict(predictor, files, query))
