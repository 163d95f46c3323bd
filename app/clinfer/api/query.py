"""The query of a prediction request: the task's options, plus `model` and `subject`."""

from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from clinfer.api.fhir import SUBJECT_PATTERN
from clinfer.errors import Unjudgeable, invalid_fields
from clinfer.tasks.base import Options


class ModelQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str | None = Field(default=None, description="A name from /models. Default: the best.")


class SubjectQuery(ModelQuery):
    subject: str | None = Field(
        default=None,
        pattern=SUBJECT_PATTERN,
        description="Whom a FHIR answer is about, such as Patient/123.",
    )


class QueryReader:
    def __init__(self, options: type[Options] | None) -> None:
        """With options, a query is also an instance of them."""
        bases: Any = (SubjectQuery, options) if options else ModelQuery
        self.schema: type[BaseModel] = create_model("Query", __base__=bases)
        self.empty = self.schema()

    def read(self, query_string: bytes) -> Any:
        if not query_string:
            return self.empty
        pairs = parse_qsl(query_string.decode("latin-1"), keep_blank_values=True)
        if len(set(pairs)) > len(dict(pairs)):
            raise Unjudgeable("invalid-query", "The query gives an option two different values.")
        try:
            return self.schema.model_validate(dict(pairs))
        except ValidationError as error:
            detail = f"The query takes: {', '.join(self.schema.model_fields)}."
            raise Unjudgeable("invalid-query", detail, invalid_fields(error).errors) from None
