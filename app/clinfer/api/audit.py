"""One JSON line on standard output for each prediction request. It holds no patient data."""

import asyncio
import sys
from datetime import UTC, datetime

import orjson

from clinfer.api.exchange import Exchange

# POSIX keeps a write to a pipe whole up to PIPE_BUF, so workers' lines never interleave.
ATOMIC_WRITE_BYTES = 4096


class AuditLog:
    """Writes the lines of one event-loop tick together."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def record(self, exchange: Exchange, seconds: float) -> None:
        entry = {
            "time": datetime.now(UTC),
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
        line = orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
        if not self._pending:
            asyncio.get_running_loop().call_soon(self.flush)
        elif len(self._pending) + len(line) > ATOMIC_WRITE_BYTES:
            self.flush()
        self._pending += line

    def flush(self) -> None:
        lines, self._pending = self._pending, bytearray()
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
