"""One JSON line on standard output for each prediction request. It holds no patient data."""

import asyncio
import sys
from datetime import UTC, datetime

import orjson

from clinfer.api.exchange import Exchange
from clinfer.api.metrics import Metrics

# POSIX keeps a write to a pipe whole up to PIPE_BUF, so workers' lines never interleave.
ATOMIC_WRITE_BYTES = 4096


class AuditLog:
    """Logs and counts the requests of one event-loop tick together, once their answers are sent."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._finished: list[tuple[Exchange, float]] = []

    def record(self, exchange: Exchange, seconds: float) -> None:
        if not self._finished:
            asyncio.get_running_loop().call_soon(self._flush)
        self._finished.append((exchange, seconds))

    def _flush(self) -> None:
        finished, self._finished = self._finished, []
        now, lines = datetime.now(UTC), bytearray()
        for exchange, seconds in finished:
            model = exchange.model.name if exchange.model else ""
            self._metrics.count_request(exchange.task, model, exchange.status or 500, seconds)
            line = _line(now, exchange, seconds)
            if len(lines) + len(line) > ATOMIC_WRITE_BYTES:
                _write(lines)
                lines.clear()
            lines += line
        _write(lines)


def _line(now: datetime, exchange: Exchange, seconds: float) -> bytes:
    entry = {
        "time": now,
        "request_id": exchange.request_id,
        "key": exchange.key_name,
        "task": exchange.task,
        "model": exchange.model and exchange.model.name,
        "model_version": exchange.model and exchange.model.version,
        "rows": exchange.rows,
        "status": exchange.status,
        "cause": exchange.cause,
        "duration_ms": int(seconds * 1e6) / 1000,
    }
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)


def _write(lines: bytearray) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()
