"""Refusals on the wire: RFC 9457 problems, or OperationOutcome for a FHIR client."""

from http import HTTPStatus

from pydantic import BaseModel, Field

from clinfer.api import fhir
from clinfer.api.exchange import FHIR, JSON, Exchange, Headers
from clinfer.errors import FieldError, Refusal

PROBLEM = "application/problem+json"
RETRY_SECONDS = 2

_HEADERS: dict[int, Headers] = {
    401: [(b"www-authenticate", b'Bearer realm="clinfer"')],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"%d" % RETRY_SECONDS)],
}


class Problem(BaseModel):
    type: str = Field(description="Stable: urn:clinfer:problem:CAUSE.")
    title: str
    status: int
    detail: str = Field(description="The cause and the cure.")
    errors: list[FieldError] = Field(description="The fields at fault, if any.")
    request_id: str


class WrongMethod(Refusal):
    status = 405

    def __init__(self, allowed: str) -> None:
        super().__init__("method", f"This path takes {allowed}.")
        self.allowed = allowed


class NotAcceptable(Refusal):
    status = 406


class Busy(Refusal):
    status = 503


class Fault(Refusal):
    status = 500

    def __init__(self) -> None:
        super().__init__("fault", "The service failed. Its log has the request id.")


async def send_problem(exchange: Exchange, refusal: Refusal) -> None:
    status = refusal.status
    headers = _HEADERS.get(status, ())
    if isinstance(refusal, WrongMethod):
        headers = [(b"allow", refusal.allowed.encode())]
    if exchange.preferred(JSON, FHIR) == FHIR:
        await exchange.respond(status, FHIR, fhir.operation_outcome(refusal), headers)
        return
    problem = Problem(
        type=refusal.uri,
        title=HTTPStatus(status).phrase,
        status=status,
        detail=refusal.detail,
        errors=list(refusal.errors),
        request_id=exchange.request_id,
    )
    await exchange.respond(status, PROBLEM, problem.model_dump_json().encode(), headers)
