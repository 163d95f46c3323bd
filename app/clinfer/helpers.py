"""Helper processes. One starts on first need, takes one call at a time over its pipes, and ends
when this process does."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from clinfer.errors import Refusal
from clinfer.process import RemoteFault, describe_fault, prepare_process

Result = TypeVar("Result")
Helper = subprocess.Popen[bytes]


class HelperDied(Exception):
    """It crashed, or was ended, during a call."""


class Helpers:
    """As many as there are calls at once."""

    def __init__(self) -> None:
        self._idle: list[Helper] = []  # shared by threads, through append and pop alone
        atexit.register(self._stop_idle)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(*arguments)` in a helper, refusals included. All of them must pickle."""
        helper = self._take()
        assert helper.stdin
        assert helper.stdout
        try:
            pickle.dump((function, arguments), helper.stdin, pickle.HIGHEST_PROTOCOL)
            helper.stdin.flush()
            outcome: Result | Refusal | RemoteFault = pickle.load(helper.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            _stop(helper)
            raise HelperDied from None
        self._idle.append(helper)
        if not isinstance(outcome, Refusal | RemoteFault):
            return outcome
        try:
            raise outcome
        finally:
            del outcome  # or its traceback would keep the arguments until a collection

    def _take(self) -> Helper:
        with suppress(IndexError):
            while (helper := self._idle.pop()).poll() is not None:
                _stop(helper)
            return helper
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.answer_calls()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )

    def _stop_idle(self) -> None:
        while self._idle:
            _stop(self._idle.pop())


def _stop(helper: Helper) -> None:
    helper.kill()
    helper.communicate()


def answer_calls() -> None:
    """A helper's life. It ends with its pipe, so that a shutdown lets the call in flight finish."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    prepare_process()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while True:
        pickle.dump(_outcome(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except Refusal as refusal:
        return refusal.detached()
    except Exception as error:
        return RemoteFault(describe_fault(error))
