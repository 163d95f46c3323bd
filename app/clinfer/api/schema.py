"""The parts of the OpenAPI schema that FastAPI cannot read off the routes' types.

`python -m clinfer.api.app` prints the whole schema.
"""

from typing import Any

import orjson

from clinfer.api.exchange import CSV, FHIR, JSON
from clinfer.api.problems import PROBLEM, Problem
from clinfer.tasks.base import FileTask
from clinfer.tasks.records import RecordTask

Schema = dict[str, Any]

_BINARY: Schema = {"type": "string", "format": "binary"}
_OTHER_ANSWERS: dict[str, Schema] = {
    FHIR: {"type": "object", "description": "A FHIR R4 RiskAssessment."},
    CSV: {"type": "string"},
}
_REFUSALS = {
    400: "The request is malformed.",
    401: "API keys are on, and no valid key was sent.",
    404: "There is no such model.",
    406: "A batch has no FHIR answer.",
    408: "The upload stalled.",
    413: "The input is past a limit.",
    415: "The format is not one that we read, or the file is damaged.",
    422: "The input is readable, but not something that this model can judge.",
    503: "The service is full. Wait for Retry-After.",
}
_PREDICTION_REFUSALS = (400, 401, 404, 408, 413, 415, 422, 503)
SECURITY_SCHEMES = {
    "ApiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    "Bearer": {"type": "http", "scheme": "bearer"},
}


def refusals(*statuses: int) -> dict[int | str, Schema]:
    content = {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _REFUSALS[status], "content": content} for status in statuses}


def responses(other_media_type: str) -> dict[int | str, Schema]:
    """A prediction route's: its answer in a second media type, and every refusal."""
    other = {other_media_type: {"schema": _OTHER_ANSWERS[other_media_type]}}
    return {
        200: {"description": "The answer.", "content": other},
        **refusals(*_PREDICTION_REFUSALS),
    }


def record_body(task: RecordTask) -> Schema:
    return {"requestBody": {"content": {JSON: {"example": orjson.loads(task.example.content())}}}}


def batch_body(task: RecordTask) -> Schema:
    rows = {
        "schema": {"type": "array", "items": {"type": "object"}},
        "example": [{"id": "first", **orjson.loads(task.example.content())}],
    }
    return _body({JSON: rows, CSV: {"schema": {"type": "string"}}, **_form(_BINARY)})


def file_body(task: FileTask) -> Schema:
    files = {"type": "array", "items": _BINARY} if task.max_files > 1 else _BINARY
    return _body({**_form(files), "application/octet-stream": {"schema": _BINARY}})


def add_shared_components(schema: Schema) -> None:
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    components = schema["components"]
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    components["securitySchemes"] = SECURITY_SCHEMES
    schema["security"] = [{}, *({name: []} for name in SECURITY_SCHEMES)]  # keys are optional


def _form(files: Schema) -> Schema:
    fields = {"type": "object", "properties": {"file": files}, "required": ["file"]}
    return {"multipart/form-data": {"schema": fields}}


def _body(content: Schema) -> Schema:
    return {"requestBody": {"required": True, "content": content}}
