"""Reads request bodies into memory, within their limits and one budget for all workers."""

import asyncio
import io
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from clinfer.api.counters import UPLOAD_BYTES, Counters
from clinfer.api.exchange import Exchange
from clinfer.api.problems import Busy
from clinfer.api.stalls import Stalled
from clinfer.errors import Refusal, Unjudgeable, too_many_bytes, too_many_files
from clinfer.limits import MIB
from clinfer.process import release_free_memory

# After the stall timeout, an upload must average this, so that a trickle cannot hold memory.
MIN_BYTES_PER_SECOND = 16 * 1024
LARGE_BYTES = 64 * MIB


class MemoryBudget:
    def __init__(self, counters: Counters, capacity: int) -> None:
        self.counters = counters
        self.capacity = capacity

    def check(self, extra: int = 0) -> None:
        if self.counters.upload_bytes() + extra > self.capacity:
            raise Busy("memory-full", "Other uploads fill the memory. Try again shortly.")

    @contextmanager
    def lease(self) -> Iterator["Lease"]:
        lease = Lease(self)
        try:
            yield lease
        finally:
            self.counters.add(UPLOAD_BYTES, -lease.size)
            if lease.size > LARGE_BYTES:  # later, when the request has let go of it
                asyncio.get_running_loop().call_later(1, release_free_memory)


class Lease:
    """One request's share of the budget."""

    def __init__(self, budget: MemoryBudget) -> None:
        self.budget = budget
        self.size = 0

    def grow(self, size: int) -> None:
        # Counted before it is checked, so that two workers cannot both take the last bytes.
        self.size += size
        self.budget.counters.add(UPLOAD_BYTES, size)
        if self.size > self.budget.capacity:
            raise too_many_bytes(self.budget.capacity)
        self.budget.check()


async def read_record(exchange: Exchange, budget: MemoryBudget, max_bytes: int) -> bytes:
    """A small body. Nearly all arrive in one piece, and are gone again within the tick."""
    _declared_size(exchange, max_bytes)
    chunk, more = await exchange.read_chunk()
    if len(chunk) > max_bytes:
        raise too_many_bytes(max_bytes)
    if not more:
        return chunk
    body = _RawBody()
    with budget.lease() as lease:
        lease.grow(len(chunk))
        body.write(chunk)
        await _read_into(body, exchange, lease, max_bytes)
    return body.files()[0]


async def read_files(exchange: Exchange, lease: Lease, max_bytes: int, most: int) -> list[bytes]:
    """The raw body, or each multipart field named `file`."""
    lease.budget.check(_declared_size(exchange, min(max_bytes, lease.budget.capacity)))
    media_type, parameters = parse_options_header(exchange.headers.get(b"content-type"))
    is_form = media_type.lower() == b"multipart/form-data" and b"boundary" in parameters
    try:
        with closing(_Form(parameters[b"boundary"], most) if is_form else _RawBody()) as body:
            await _read_into(body, exchange, lease, max_bytes)
            files = body.files()
    except FormParserError:
        raise Refusal("multipart", "The multipart body is malformed or cut short.") from None
    if not files or not all(files):
        raise Unjudgeable("empty", "Send the file as the body, or as the multipart field `file`.")
    return files


def _declared_size(exchange: Exchange, max_bytes: int) -> int:
    size = int(exchange.headers.get(b"content-length", 0))
    if size > max_bytes:
        raise too_many_bytes(max_bytes)
    return size


async def _read_into(
    body: "_RawBody | _Form", exchange: Exchange, lease: Lease, max_bytes: int
) -> None:
    started, more = time.monotonic(), True
    while more:
        chunk, more = await exchange.read_chunk()
        if lease.size + len(chunk) > max_bytes:
            raise too_many_bytes(max_bytes)
        lease.grow(len(chunk))
        body.write(chunk)
        allowed = exchange.stalls.seconds + lease.size / MIN_BYTES_PER_SECOND
        if more and time.monotonic() - started > allowed:
            raise Stalled


class _RawBody(io.BytesIO):
    def files(self) -> list[bytes]:
        return [self.getvalue()]  # shares the buffer: no copy is made


class _Form:
    """A streaming multipart reader. Starlette's would spool to disk."""

    def __init__(self, boundary: bytes, most: int) -> None:
        self._most = most
        self._parts: list[io.BytesIO] = []
        self._header_name = self._header_value = self._field = b""
        self._ended = False
        self.write = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_name,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_part,
                "on_part_data": self._on_data,
                "on_end": self._on_end,
            },
        ).write

    def files(self) -> list[bytes]:
        if not self._ended:
            raise FormParserError
        return [part.getvalue() for part in self._parts]

    def close(self) -> None:
        """Free the parts now: the parser's callbacks keep this object until a collection."""
        self._parts.clear()

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._field = parse_options_header(self._header_value)[1].get(b"name", b"")
        self._header_name = self._header_value = b""

    def _on_part(self) -> None:
        field, self._field = self._field, b""
        if field != b"file":
            detail = "The only multipart field is `file`. Options such as `tr` go in the query."
            raise Unjudgeable("multipart-field", detail)
        if len(self._parts) == self._most:
            raise too_many_files(self._most)
        self._parts.append(io.BytesIO())

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._parts[-1].write(memoryview(data)[start:end])

    def _on_end(self) -> None:
        self._ended = True
