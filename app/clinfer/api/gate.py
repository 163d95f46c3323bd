"""The one layer that every request passes: id, key, refusals, audit line and metrics."""

import logging
from collections.abc import Mapping
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from clinfer.api.audit import AuditLog
from clinfer.api.exchange import ClientGone, Exchange
from clinfer.api.keys import ApiKeys
from clinfer.api.metrics import Metrics
from clinfer.api.predictions import PredictionRoute
from clinfer.api.problems import Fault, WrongMethod, send_problem
from clinfer.api.stalls import StallWatch
from clinfer.errors import NotFound, Refusal
from clinfer.process import describe_fault

logger = logging.getLogger("uvicorn.error")

# The probes, and the pages' fixed files: a browser must load those before it can ask for a key.
KEYLESS_PATHS = ("/", "/docs", "/health/live", "/health/ready")
KEYLESS_PREFIX = "/static/"


class Gate:
    """Stands in for FastAPI's middleware stack, which costs more than a tabular prediction."""

    def __init__(
        self,
        predictions: Mapping[str, PredictionRoute],
        other_routes: ASGIApp,
        keys: ApiKeys,
        metrics: Metrics,
        stall_seconds: float,
    ) -> None:
        self._predictions = predictions
        self._other_routes = other_routes
        self._keys = keys
        self._metrics = metrics
        self._stalls = StallWatch(stall_seconds)
        self._audit = AuditLog(metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._other_routes(scope, receive, send)
            return
        started = perf_counter()
        exchange = Exchange(scope, receive, send, self._stalls)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        route = self._predictions.get(path)
        try:
            if route is None:
                await self._pass_on(path, exchange, receive)
                return
            exchange.task = route.task.name
            exchange.key_name = self._keys.name_of_caller(exchange.headers)
            if scope["method"] != "POST":
                raise WrongMethod("POST")
            await route.answer(exchange)
        except Refusal as refusal:
            await self._refuse(exchange, refusal)
        except Exception as error:
            logger.error("Request %s failed:\n%s", exchange.request_id, describe_fault(error))
            await self._refuse(exchange, Fault())
        finally:
            if route:
                self._audit.record(exchange, perf_counter() - started)

    async def _pass_on(self, path: str, exchange: Exchange, receive: Receive) -> None:
        if path not in KEYLESS_PATHS and not path.startswith(KEYLESS_PREFIX):
            self._keys.name_of_caller(exchange.headers)
        try:
            await self._other_routes(exchange.scope, receive, exchange.send)
        except HTTPException as error:
            if error.status_code == WrongMethod.status:
                raise WrongMethod("GET, HEAD") from None
            raise NotFound("unknown-path", "There is no such path. /docs lists them.") from None

    async def _refuse(self, exchange: Exchange, refusal: Refusal) -> None:
        exchange.cause = refusal.cause
        self._metrics.count_refusal(exchange.task, refusal.cause)
        # Once an answer has begun, returning unfinished makes uvicorn cut the connection.
        if exchange.status is None and not isinstance(refusal, ClientGone):
            await send_problem(exchange, refusal)
        exchange.status = refusal.status
