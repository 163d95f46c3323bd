"""KServe's Python server: python -m benchmarks.peers.with_kserve PORT TASK"""

import logging
import sys
from typing import Any

import orjson
import uvicorn
from kserve import Model, ModelServer
from kserve.errors import InvalidInput

from clinfer.catalog import find_model, load_predictor
from clinfer.errors import Refusal


class Predict(Model):
    def __init__(self, task: str) -> None:
        super().__init__("model")
        self.predictor: Any = load_predictor(find_model(task, None, None))
        self.ready = True

    async def predict(self, payload: dict[str, Any], headers: Any = None) -> Any:
        try:
            [answer] = self.predictor.predict([self.predictor.check(payload)])
        except Refusal as refusal:
            raise InvalidInput(str(refusal)) from None
        return orjson.dumps(answer)


class OnLoopback(uvicorn.Config):
    """KServe has no setting for the address, nor for the access log."""

    def __init__(self, app: Any, **settings: Any) -> None:
        super().__init__(app, **settings | {"host": "127.0.0.1", "access_log": False})


port, task = sys.argv[1:]
uvicorn.Config = OnLoopback
logging.disable(logging.INFO)
server = ModelServer(http_port=int(port), enable_grpc=False, enable_latency_logging=False)
server.start([Predict(task)])
