"""Answers and refusals as FHIR R4 resources."""

from datetime import UTC, datetime
from typing import Any

import orjson

from clinfer.card import NOTICE
from clinfer.errors import Refusal
from clinfer.tasks.answers import Fields, Prediction

# RiskAssessment.subject is a Patient or a Group: relative, absolute, or a bundle's UUID.
_ID = r"[A-Za-z0-9.-]{1,64}"
SUBJECT_PATTERN = (
    rf"^((https?://([A-Za-z0-9.:%$_~-]+/)+)?(Patient|Group)/{_ID}(/_history/{_ID})?"
    r"|urn:uuid:[0-9a-f-]{36})$"
)
UNCERTAIN_NOTE = "The model is uncertain about this answer."

_ISSUE_TYPES = {
    401: "login",
    404: "not-found",
    405: "not-supported",
    406: "not-supported",
    408: "timeout",
    413: "too-long",
    415: "not-supported",
    500: "exception",
    503: "throttled",
}


def risk_assessment(answer: Fields, subject: str, request_id: str) -> bytes:
    task, named = answer["task"], answer["model"]
    model = f"{task}/{named['name']}"
    ranked = sorted(answer["probabilities"].items(), key=lambda item: item[1], reverse=True)
    return orjson.dumps(
        {
            "resourceType": "RiskAssessment",
            "identifier": [{"system": "urn:clinfer:request", "value": request_id}],
            "status": "final",
            "method": _concept("model", model, f"clinfer {model} {named['version']}"),
            "code": _concept("task", task, task),
            "subject": {"reference": subject},
            "occurrenceDateTime": datetime.now(UTC).isoformat(timespec="seconds"),
            "prediction": [
                {
                    "outcome": _concept(f"class:{task}", name, name),
                    "probabilityDecimal": round(100 * probability, 6),  # FHIR counts in percent
                }
                for name, probability in ranked
            ],
            "note": [{"text": text} for text in _notes(answer)],
        }
    )


def operation_outcome(refusal: Refusal) -> bytes:
    def issue(text: str) -> dict[str, Any]:
        return {
            "severity": "error",
            "code": _ISSUE_TYPES.get(refusal.status, "invalid"),
            "details": _concept("problem", refusal.cause, text),
        }

    fields = [issue(f"{error.pointer}: {error.detail}") for error in refusal.errors]
    issues = [issue(refusal.detail), *fields]
    return orjson.dumps({"resourceType": "OperationOutcome", "issue": issues})


def _notes(answer: Fields) -> list[str]:
    """What has no element of its own, such as `urgent` and `screening`, must not be lost."""
    shared = {*Prediction.model_fields, "explanation"}
    own_fields = {name: value for name, value in answer.items() if name not in shared}
    return [
        *([UNCERTAIN_NOTE] if answer["uncertain"] else []),
        *answer["warnings"],
        *(f"{name}: `{orjson.dumps(value).decode()}`" for name, value in own_fields.items()),
        NOTICE,
    ]


def _concept(system: str, code: str, text: str) -> dict[str, Any]:
    return {"coding": [{"system": f"urn:clinfer:{system}", "code": code}], "text": text}
