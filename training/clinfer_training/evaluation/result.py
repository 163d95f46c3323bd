"""What an evaluation found. This is also the JSON report."""

from pydantic import BaseModel, Field

from clinfer.card import NOTICE, Figure, Measurement, OperatingPoint, Uncertainty


class Refused(BaseModel):
    cause: str
    example_detail: str
    inputs: list[str] = Field(description="File paths, or row numbers counted from 1.")


class Copies(BaseModel):
    identical: int
    near_identical: int


class Recalibration(BaseModel):
    folder: str
    version: str
    measured: Measurement = Field(description="Cross-validated by person on these cases.")


class Evaluation(BaseModel):
    task: str
    model: str
    version: str
    notice: str = NOTICE
    classes: list[str]
    condition: list[str]
    cases: int
    repeats: Copies = Field(description="Inputs that repeat an earlier one.")
    in_training: Copies | None = Field(description="Found by --trained-on, and left out.")
    measured: Measurement = Field(description="On the cases that were answered.")
    measured_with_copies: Measurement | None = Field(
        description="With those left-out cases: coarse records of two people can match by chance."
    )
    accuracy_with_refusals_wrong: Figure | None
    accuracy_among_labelled_classes: Figure | None = Field(
        description="Of the likeliest class among those that the data has, if it lacks some."
    )
    baseline: dict[str, float] = Field(description="Always answering the class frequencies.")
    card_figures: dict[str, Figure]
    confusion: list[list[int]] = Field(description="Rows are true classes, columns answers.")
    screening: OperatingPoint | None
    uncertainty: Uncertainty
    subgroups: dict[str, Measurement]
    refused: list[Refused]
    recalibration: Recalibration | None = None
