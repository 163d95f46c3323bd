"""One HTTP request and its response, on plain ASGI."""

import itertools
import re
import secrets
from collections.abc import Awaitable, Sequence
from functools import lru_cache

from starlette.types import Message, Receive, Scope, Send

from clinfer.api.stalls import StallWatch
from clinfer.errors import Refusal
from clinfer.tasks.answers import ModelVersion

Headers = Sequence[tuple[bytes, bytes]]

JSON = "application/json"
CSV = "text/csv"
FHIR = "application/fhir+json"

_GATEWAY_ID = re.compile(rb"[\w.:=/+@|-]{1,128}")
_QUALITY = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?)")
_request_numbers = itertools.count(secrets.randbits(127))


class ClientGone(Refusal):
    """Nobody is left to answer. The status is nginx's, and only the audit log sees it."""

    status = 499

    def __init__(self) -> None:
        super().__init__("client-gone", "The client closed the connection.")


class Exchange:
    """Also collects what the audit log and the metrics say about the request."""

    task = ""
    key_name: str | None = None
    model: ModelVersion | None = None
    rows: int | None = None
    status: int | None = None
    cause: str | None = None

    def __init__(self, scope: Scope, receive: Receive, send: Send, stalls: StallWatch) -> None:
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.stalls = stalls
        self._receive = receive
        self._send = send
        given = self.headers.get(b"x-request-id")
        self.request_id = (
            given.decode()
            if given and _GATEWAY_ID.fullmatch(given)
            else f"{next(_request_numbers):032x}"
        )

    def preferred(self, *media_types: str) -> str:
        """The one that the Accept header ranks highest; the first if it names none."""
        return _negotiate(self.headers.get(b"accept", b""), media_types)

    async def read_chunk(self) -> tuple[bytes, bool]:
        """The next part of the body, and whether more follows."""
        message = await self.stalls.wait(self._receive())
        if message["type"] == "http.disconnect":
            raise ClientGone
        return message.get("body", b""), message.get("more_body", False)

    async def until_gone(self) -> None:
        """Returns when the client disconnects. Call it only after the body has been read."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def send(self, message: Message) -> None:
        """Every response passes here, FastAPI's own too."""
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.request_id.encode())]
        await self._send(message)

    def start(self, status: int, media_type: str, headers: Headers = ()) -> Awaitable[None]:
        self.status = status
        all_headers = [
            (b"content-type", media_type.encode()),
            (b"x-request-id", self.request_id.encode()),
            *headers,
        ]
        return self._send({"type": "http.response.start", "status": status, "headers": all_headers})

    async def write_chunk(self, body: bytes, more: bool = True) -> None:
        message = {"type": "http.response.body", "body": body, "more_body": more}
        await self.stalls.wait(self._send(message))

    async def respond(self, status: int, media_type: str, body: bytes, more: Headers = ()) -> None:
        await self.start(status, media_type, [(b"content-length", b"%d" % len(body)), *more])
        await self._send({"type": "http.response.body", "body": body})


@lru_cache(maxsize=64)
def _negotiate(accept: bytes, offered: tuple[str, ...]) -> str:
    qualities = {}
    for entry in accept.decode("latin-1").lower().split(","):
        quality = _QUALITY.search(entry)
        qualities[entry.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0

    def rank(media_type: str) -> tuple[float, bool]:
        ranges = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
        quality = next((qualities[name] for name in ranges if name in qualities), 0.0)
        return quality, quality > 0 and media_type in qualities

    return max(offered, key=rank)
