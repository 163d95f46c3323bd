"""Runs decoders in helper processes, where they can abort, print or hang without harm.

GDCM aborts on some damaged files, libtiff prints what it read, PDFium is not thread-safe, and a
few bytes of PDF or JPEG 2000 can ask for any amount of time and memory. A helper starts on first
need, takes one call at a time over its pipes, and ends when this process does.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from clinfer import limits
from clinfer.errors import Refusal, Unreadable
from clinfer.formats.guards import refusing_damage
from clinfer.process import prepare_process

Result = TypeVar("Result")

_idle: list[subprocess.Popen[bytes]] = []  # shared by threads, through append and pop alone


def run_isolated(kind: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)` in a helper. If it fails in any way, the `kind` of file is refused."""
    helper = _take_helper()
    assert helper.stdin
    assert helper.stdout
    try:
        pickle.dump((kind, function, arguments), helper.stdin, pickle.HIGHEST_PROTOCOL)
        helper.stdin.flush()
        outcome: Result | Refusal = pickle.load(helper.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        _stop(helper)
        raise Unreadable(
            "damaged-file",
            f"The {kind} is damaged, or takes over {limits.DECODE_SECONDS} s to decode. "
            "Export it and send it again.",
        ) from None
    _idle.append(helper)
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def _take_helper() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (helper := _idle.pop()).poll() is not None:
            _stop(helper)
        return helper
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def _stop(helper: subprocess.Popen[bytes]) -> None:
    helper.kill()
    helper.communicate()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())


def _answer_calls() -> None:
    prepare_process()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # the system's own limit is lower, or it takes none
            resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODE_BYTES,) * 2)
    while True:
        pickle.dump(_call(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def _call(kind: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    faulthandler.dump_traceback_later(limits.DECODE_SECONDS, exit=True)
    try:
        with refusing_damage(kind):
            return function(*arguments)
    except Refusal as refusal:
        return refusal
    finally:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _answer_calls()
