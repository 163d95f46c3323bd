"""Runs decoders in helper processes, where they can abort, print or hang without harm.

GDCM aborts on some damaged files, libtiff prints what it read, PDFium is not thread-safe, and a
few bytes of PDF or JPEG 2000 can ask for any amount of time and memory.
"""

import faulthandler
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from clinfer import limits
from clinfer.errors import Unreadable
from clinfer.formats.guards import refusing_damage
from clinfer.helpers import HelperDied, Helpers

Result = TypeVar("Result")

_decoders = Helpers()


def run_isolated(kind: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)` in a helper. If it fails in any way, the `kind` of file is refused."""
    try:
        return _decoders.call(partial(_within_limits, kind, function, arguments))
    except HelperDied:
        raise Unreadable(
            "damaged-file",
            f"The {kind} is damaged, or takes over {limits.DECODE_SECONDS} s to decode. "
            "Export it and send it again.",
        ) from None


def _within_limits(
    kind: str, function: Callable[..., Result], arguments: tuple[Any, ...]
) -> Result:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # the system's own limit is lower, or it takes none
            resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODE_BYTES,) * 2)
    faulthandler.dump_traceback_later(limits.DECODE_SECONDS, exit=True)
    try:
        with refusing_damage(kind):
            return function(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
