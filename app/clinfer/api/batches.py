"""The /predict/TASK/batch routes."""

import io
from functools import partial
from typing import Any

from clinfer import limits
from clinfer.api import schema
from clinfer.api.exchange import CSV, FHIR, JSON, Exchange
from clinfer.api.predictions import PredictionRoute, Resources
from clinfer.api.problems import NotAcceptable
from clinfer.api.query import QueryReader
from clinfer.api.queues import Place
from clinfer.api.uploads import Lease, read_files
from clinfer.tasks.batch import Scores
from clinfer.tasks.batch_output import BatchAnswer, CsvWriter, JsonWriter
from clinfer.tasks.records import RecordPredictor, RecordTask


class BatchRoute(PredictionRoute):
    """Scores every row before it answers, so that a late fault in the file still gets its status.

    The text of the answer, which is several times larger, is streamed.
    """

    def __init__(self, task: RecordTask, resources: Resources) -> None:
        super().__init__(
            f"/predict/{task.name}/batch",
            task,
            resources,
            QueryReader(None),
            summary=f"Many {task.name} records at once",
            description="A JSON array or a CSV file. A bad row holds `error` and spoils no other.",
            response_model=BatchAnswer,
            responses=schema.responses(CSV) | schema.refusals(406),
            openapi_extra=schema.batch_body(task),
        )

    async def answer(self, exchange: Exchange) -> None:
        _, predictor = self.choose(exchange)
        media_type = exchange.preferred(JSON, CSV, FHIR)
        if media_type == FHIR:
            raise NotAcceptable("fhir-batch", "A FHIR answer has one subject. Send one record.")
        writer = CsvWriter(predictor.card) if media_type == CSV else JsonWriter(predictor.card)
        queue = self.resources.batches
        queue.check_room()
        with self.resources.budget.lease() as lease:
            [table] = await read_files(exchange, lease, limits.BATCH_BYTES, most=1)
            async with queue.place(exchange) as place:
                scored = await _score(predictor, table, place, lease)
                exchange.rows = sum(map(len, scored))
                await exchange.start(200, writer.media_type)
                parts = writer.document(map(writer.rows, scored))
                while (part := await place.run(partial(next, parts, None))) is not None:
                    await exchange.write_chunk(part)
                await exchange.write_chunk(b"", more=False)


async def _score(
    predictor: RecordPredictor[Any], table: bytes, place: Place, lease: Lease
) -> list[Scores]:
    chunks = map(predictor.score, predictor.read_batch(io.BytesIO(table), limits.ROWS))
    scored = []
    while (scores := await place.run(partial(next, chunks, None))) is not None:
        lease.grow(scores.nbytes)
        scored.append(scores)
    return scored
