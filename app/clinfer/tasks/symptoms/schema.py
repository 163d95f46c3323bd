"""The two forms of a symptoms record, the answer, and the vocabulary."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from clinfer.tasks.answers import Prediction

VECTOR_LENGTH = 132
MOST_NAMES = 200

Flag = Annotated[bool, WithJsonSchema({"type": "integer", "enum": [0, 1]})]
Absent = Annotated[
    list[str] | None,
    Field(
        max_length=MOST_NAMES,
        title="Absent",
        description="Symptoms that were asked about and denied. All others count as not asked.",
    ),
]


class NamedSymptoms(BaseModel):
    """Symptoms by name. Case, spaces and underscores do not matter, and synonyms work."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"symptoms": ["cough", "fever", "rusty sputum"], "absent": ["runny nose"]}]
        },
    )

    symptoms: list[str] = Field(
        min_length=1,
        max_length=MOST_NAMES,
        title="Symptoms",
        description="What the patient has. /vocabulary/symptoms lists the names.",
    )
    absent: Absent = None


class SymptomVector(BaseModel):
    """Symptoms as a row of the public data set."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"vector": [1, 1, 1, *[0] * (VECTOR_LENGTH - 3)]}]},
    )

    vector: list[Flag] = Field(
        min_length=VECTOR_LENGTH,
        max_length=VECTOR_LENGTH,
        description="The data set's 132 columns in order: 1 is present, 0 is not reported.",
    )
    absent: Absent = None


class SymptomContribution(BaseModel):
    symptom: str
    present: bool
    contribution: float = Field(
        description="The label's probability, minus what it would be without this answer."
    )


class SymptomsExplanation(BaseModel):
    contributions: list[SymptomContribution] = Field(description="The largest first.")
    note: str


class SymptomsPrediction(Prediction):
    next_questions: list[str] = Field(
        description="The symptoms whose answer would tell the most, best first. Send each back "
        "in `symptoms` or `absent`."
    )
    urgent: list[str] = Field(
        description="The given symptoms that need prompt care, whatever the probabilities say. "
        "The list is model-labelled, and no clinician has reviewed it."
    )
    explanation: SymptomsExplanation | None = None


class VocabularyEntry(BaseModel):
    name: str
    label: str
    synonyms: list[str]
    same_as: str | None = Field(description="The default model reads both as one symptom.")
    urgent: bool


class Vocabulary(BaseModel):
    note: str
    symptoms: list[VocabularyEntry]
    vector: list[str] = Field(description="The symptom at each place of `vector`.")
