"""Reads gzipped bytes as a stream, so that no more is inflated than is asked for."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from isal import igzip

from clinfer.formats.guards import refusing_damage

_open: Callable[[BinaryIO], BinaryIO] = igzip.open


@contextmanager
def inflating(data: bytes) -> Iterator[BinaryIO]:
    with refusing_damage("gzip file"), _open(io.BytesIO(data)) as stream:
        yield stream
