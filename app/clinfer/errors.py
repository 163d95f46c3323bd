"""Refusals: the ways an input is turned down, each with its HTTP status."""

from collections.abc import Sequence
from copy import copy
from typing import ClassVar, Self

from pydantic import BaseModel, Field, ValidationError

from clinfer.limits import MIB

MAX_FIELD_ERRORS = 50
MAX_POINTER_PART = 64


class FieldError(BaseModel):
    pointer: str = Field(description="The field, as a JSON Pointer.", examples=["/age_years"])
    detail: str


class Refusal(Exception):
    """An input that gets no answer.

    `cause` is a fixed kebab-case name: it ends the problem's `type` and labels a metric.
    `detail` names the cause and the cure. Neither may hold a patient's values or a file name.
    """

    status: ClassVar[int] = 400

    def __init__(self, cause: str, detail: str, errors: Sequence[FieldError] = ()) -> None:
        super().__init__(cause, detail, errors)
        self.cause = cause
        self.detail = detail
        self.errors = errors

    @property
    def uri(self) -> str:
        return f"urn:clinfer:problem:{self.cause}"

    def detached(self) -> Self:
        """A copy to keep: the traceback's frames would hold the patient's input in memory."""
        return copy(self)

    def __str__(self) -> str:
        return " ".join([self.detail, *(f"{e.pointer}: {e.detail}" for e in self.errors)])


class NotFound(Refusal):
    """No such task, model or path."""

    status = 404


class TooLarge(Refusal):
    """Past one of the stated limits."""

    status = 413


class Unreadable(Refusal):
    """Not a format that we read, or a damaged file."""

    status = 415


class Unjudgeable(Refusal):
    """Readable, but not something that the model can judge."""

    status = 422


class SetupError(Exception):
    """A model folder, data set or setting cannot be used. The message is for the operator."""


def too_many_bytes(limit: int) -> TooLarge:
    size = f"{limit // MIB:,} MiB" if limit >= MIB else f"{limit // 1024} KiB"
    return TooLarge("too-large", f"The input is over the limit of {size}.")


def too_many_files(limit: int) -> Refusal:
    if limit == 1:
        return Unjudgeable("several-files", "This task takes one file a request.")
    return TooLarge("too-many-files", f"The request has over {limit:,} files.")


def json_pointer(*path: str | int) -> str:
    parts = (str(part)[:MAX_POINTER_PART] for part in path)
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in parts)


def invalid_fields(error: ValidationError) -> Unjudgeable:
    """Name the fields that pydantic rejected, without their values."""
    problems = error.errors(include_url=False, include_context=False, include_input=False)
    if problems[0]["type"] == "json_invalid":
        return Unjudgeable("invalid-json", f"{problems[0]['msg']}. Send a JSON document.")
    fields = [
        FieldError(
            pointer=json_pointer(*problem["loc"]),
            detail=problem["msg"].removeprefix("Value error, "),
        )
        for problem in problems[:MAX_FIELD_ERRORS]
    ]
    return Unjudgeable("invalid-fields", "Correct these fields and send it again.", fields)
