"""Mosec: TASK=... WORKERS=... BATCH=... python -m benchmarks.peers.with_mosec --port PORT"""

import os
from typing import Any

import orjson
from mosec import Server, ValidationError, Worker

from clinfer.catalog import find_model, load_predictor
from clinfer.errors import Refusal
from clinfer.tasks import get_task
from clinfer.tasks.base import FileTask

TASK, BATCH = get_task(os.environ["TASK"]), int(os.environ["BATCH"])


class Predict(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.predictor: Any = load_predictor(find_model(TASK.name, None, None))
        self.options = TASK.options()

    def deserialize(self, data: bytes) -> Any:
        try:
            return bytes(data) if isinstance(TASK, FileTask) else self.predictor.read(data)
        except Refusal as refusal:
            raise ValidationError(str(refusal)) from None

    def forward(self, data: Any) -> Any:
        if isinstance(TASK, FileTask):
            return self.predictor.fields([data], self.options)
        return self.predictor.predict(data) if BATCH > 1 else self.predictor.predict([data])[0]

    def serialize(self, answer: Any) -> bytes:
        return orjson.dumps(answer)


if __name__ == "__main__":
    server = Server()
    workers = int(os.environ["WORKERS"])
    server.append_worker(Predict, workers, max_batch_size=BATCH, max_wait_time=1, route="/predict")
    server.run()
