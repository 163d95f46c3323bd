"""Optional API keys. Each has a name, which is what the audit log shows."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from clinfer.errors import Refusal, SetupError

VARIABLE = "CLINFER_API_KEYS"
_ENTRY = re.compile(r"(?:([\w.@-]{1,64})\s*:\s*)?([!-9;-~][!-~]*)", re.ASCII)


class Unauthorised(Refusal):
    status = 401


class ApiKeys:
    """With no keys, the service is open."""

    def __init__(self, names_by_key: Mapping[str, str]) -> None:
        # Looking up digests takes the same time however much of a guess is right.
        self._names = {_digest(key.encode()): name for key, name in names_by_key.items()}

    @classmethod
    def configured(cls, file: Path | None) -> "ApiKeys":
        """The keys in CLINFER_API_KEYS and in `file`. A source that holds none is an error."""
        keys: dict[str, str] = {}
        if VARIABLE in os.environ:
            _add_entries(keys, os.environ[VARIABLE], VARIABLE)
        if file:
            _add_entries(keys, file.read_text("utf-8-sig", errors="replace"), str(file))
        return cls(keys)

    def name_of_caller(self, headers: Mapping[bytes, bytes]) -> str | None:
        if not self._names:
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        key = headers.get(b"x-api-key") or (token.strip() if scheme.lower() == b"bearer" else b"")
        if name := self._names.get(_digest(key)):
            return name
        raise Unauthorised("api-key", "Send a valid API key, as X-API-Key or as a bearer token.")


def _add_entries(keys: dict[str, str], text: str, source: str) -> None:
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    entries = [entry.strip() for line in lines for entry in line.split(",") if entry.strip()]
    if not entries:
        raise SetupError(f"{source} holds no API key. Add one as NAME:KEY, or do not set it.")
    for position, entry in enumerate(entries, 1):
        match = _ENTRY.fullmatch(entry)
        if not match or entry.endswith(":") or match[2] in keys:
            raise SetupError(f"Entry {position} of {source} is not NAME:KEY, or repeats a key.")
        keys[match[2]] = match[1] or f"key-{len(keys) + 1}"


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
