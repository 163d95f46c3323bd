"""Cuts a JSON array of any length into short arrays, without parsing its elements."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
from pydantic_core import from_json

from clinfer import limits
from clinfer.arrays import Array
from clinfer.errors import TooLarge, Unjudgeable
from clinfer.formats.table import BLOCK_CHARACTERS, CHUNK_ROWS

_DEPTH_CHANGE = np.zeros(256, np.int8)
_DEPTH_CHANGE[list(b"[{")] = 1
_DEPTH_CHANGE[list(b"]}")] = -1
_MARKS = bytes(byte in b'[]{},"' for byte in range(256))


@dataclass(frozen=True)
class Elements:
    """Consecutive elements of the array, as JSON with commas between them."""

    json: bytes
    first: int  # the index of the first one in the whole array
    count: int

    def __len__(self) -> int:
        return self.count

    def parse(self) -> list[Any]:
        """NaN and infinities are let through, so that they spoil only their own record."""
        try:
            elements: list[Any] = from_json(b"[%s]" % self.json, cache_strings="keys")
        except ValueError as error:
            raise self._invalid(str(error).partition(" at line")[0]) from None
        if len(elements) != self.count:
            raise self._invalid("a stray comma")
        return elements

    def _invalid(self, cause: str) -> Unjudgeable:
        where = f"records {self.first + 1:,} to {self.first + self.count:,}"
        return _invalid_json(f"{cause}, in {where}")


def read_elements(text: TextIO) -> Iterator[Elements]:
    """Yield at least one chunk of the array with which `text` starts."""
    blocks = iter(lambda: text.read(BLOCK_CHARACTERS).encode(), b"")
    pending = next(blocks).lstrip().removeprefix(b"[")
    first = 0
    while True:
        ends, is_closed = _element_ends(pending)
        sizes = np.diff(ends, prepend=0, append=ends[-1:] if is_closed else len(pending))
        if sizes.max() > limits.RECORD_BYTES:
            raise TooLarge("record-too-large", f"A record is over {limits.RECORD_BYTES:,} bytes.")
        start = 0
        for index in range(0, len(ends), CHUNK_ROWS):
            chunk = ends[index : index + CHUNK_ROWS]
            json = pending[start : chunk[-1]]
            is_empty_array = is_closed and first == 0 and not json.strip()
            yield Elements(json, first, 0 if is_empty_array else len(chunk))
            start, first = chunk[-1] + 1, first + len(chunk)
        if is_closed:
            if pending[start - 1 :].strip() != b"]" or any(block.strip() for block in blocks):
                raise _invalid_json("the array is followed by more, or closed by a brace")
            return
        if not (more := next(blocks, b"")):
            raise _invalid_json("the array is cut short")
        pending = pending[start:] + more


def check_depth(json: bytes) -> None:
    """Refuse a document that is nested too deeply."""
    _element_ends(json)


def _element_ends(json: bytes) -> tuple[Array, bool]:
    """Where the outer array's commas and closing bracket are, and whether it has closed."""
    unescaped = json.replace(b"\\\\", b"..").replace(b'\\"', b"..") if b"\\" in json else json
    places = np.flatnonzero(np.frombuffer(unescaped.translate(_MARKS), bool))
    marks = np.frombuffer(unescaped, np.uint8)[places]
    is_quote = marks == ord('"')
    outside_strings = ~(np.logical_xor.accumulate(is_quote) | is_quote)
    places, marks = places[outside_strings], marks[outside_strings]
    depth = np.cumsum(_DEPTH_CHANGE[marks], dtype=np.int32)
    if depth.max(initial=0) > limits.JSON_DEPTH:
        raise TooLarge("json-too-deep", f"A record is nested over {limits.JSON_DEPTH} levels deep.")
    closing = places[depth < 0][:1]
    commas = places[(depth == 0) & (marks == ord(","))]
    if len(closing):
        return np.concatenate([commas[commas < closing], closing]), True
    return commas, False


def _invalid_json(cause: str) -> Unjudgeable:
    return Unjudgeable("invalid-json", f"Invalid JSON: {cause}. Send one array of records.")
