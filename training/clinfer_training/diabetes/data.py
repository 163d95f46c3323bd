"""Reads the BRFSS file, or a hospital's labelled table in either of the service's forms."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from clinfer.arrays import Array
from clinfer.card import DataSource, Paper
from clinfer.errors import SetupError
from clinfer.formats.table import Table
from clinfer.tasks.batch import cell_value, key_of
from clinfer.tasks.diabetes import records
from clinfer.tasks.diabetes.columns import encode_table, is_header
from clinfer.tasks.diabetes.records import AGE, COLUMNS, SEX
from clinfer_training.cases import Cohort
from clinfer_training.duplicates import Fingerprints
from clinfer_training.recipe import Run
from clinfer_training.tables import cells_of, find_tables, label_name, open_table, people_of

CLASSES = ["no_diabetes", "prediabetes", "diabetes"]
DIABETES = CLASSES.index("diabetes")
SENSITIVITY = 0.8

SOURCE = DataSource(
    name="CDC Diabetes Health Indicators (Behavioral Risk Factor Surveillance System, 2015)",
    terms="Public domain, according to those who redistribute it.",
    credit="The US Centers for Disease Control and Prevention; prepared by Alex Teboul.",
)
PAPER = Paper(
    citation="Sankarasubramanian et al., IJ-AI 15(4), 2026, pp. 3852-3864", claimed_accuracy=0.96
)
CAUTIONS = [
    "The label is a self-reported, existing diagnosis: not a blood test, and not future risk. "
    "People with undiagnosed diabetes count as healthy.",
    "The probabilities hold for US adults in a 2015 telephone survey, of whom 14% had diabetes. "
    "Recalibrate for another population.",
    "Most people with diabetes get the label no_diabetes, because their probability is under a "
    "half. To find cases, use `screening`.",
    "Associations are not causes: heavy drinking looks protective in this survey.",
]

_WORDS = {key_of(name): label for label, name in enumerate(CLASSES)}
_WORDS |= dict.fromkeys(("no", "n", "false", "negative"), 0)
_WORDS |= dict.fromkeys(("yes", "y", "true", "positive"), DIABETES)
_AGE_GROUPS = np.array([""] + ["18-44"] * 5 + ["45-64"] * 4 + ["65 or over"] * 4)
_INCOME_GROUPS = np.array([""] + ["under $25k"] * 4 + ["$25k-75k"] * 3 + ["$75k or more"])


@dataclass(frozen=True)
class Survey:
    features: Array  # the 21 codes; NaN where not given
    labels: Array  # indices into CLASSES
    people: Array

    @property
    def has_diabetes(self) -> Array:
        flags: Array = (self.labels == DIABETES).astype(np.int64)
        return flags

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(np.nan_to_num(self.features, nan=-1))

    def subgroups(self, rows: Array | slice = slice(None)) -> dict[str, Array]:
        codes = np.nan_to_num(self.features[rows] + (np.arange(len(COLUMNS)) == SEX)).astype(int)
        return {
            "sex": np.array(["", "female", "male"])[codes[:, SEX]],
            "age": _AGE_GROUPS[codes[:, AGE]],
            "income": _INCOME_GROUPS[codes[:, COLUMNS.index("Income")]],
        }


def read_survey(run: Run, needs_all: bool) -> Survey:
    """For training: a row that the service would refuse stops it."""
    parts = []
    for path in find_tables(run.data):
        with open_table(path, is_header) as tables:
            before = 0
            encoded = [encode_table(table, needs_all) for table in tables]
            for chunk in encoded:
                if chunk.errors:
                    row = min(chunk.errors)
                    raise SetupError(f"{path}, row {before + row + 1}: {chunk.errors[row]}")
                before += len(chunk.features)
            features = np.concatenate([chunk.features for chunk in encoded])
            parts.append((features, _labels(path, tables), people_of(path, tables)))
    features, labels, people = (np.concatenate(part) for part in zip(*parts, strict=True))
    if min(np.count_nonzero(labels == DIABETES), np.count_nonzero(labels != DIABETES)) < 50:
        raise SetupError("Training needs at least 50 people with diabetes and 50 without.")
    return Survey(features, labels, np.unique(people, return_inverse=True)[1])


def read_cohort(run: Run, classes: list[str]) -> Cohort:
    """For evaluation: every row, as the body of a request. Two-class models count prediabetes as
    no diabetes, as the published binary label does."""
    bodies, parts = [], []
    for path in find_tables(run.data):
        with open_table(path, is_header) as tables:
            features = np.concatenate([encode_table(t, False).features for t in tables])
            bodies += [body for table in tables for body in _bodies(table)]
            parts.append((features, _labels(path, tables), people_of(path, tables)))
    survey = Survey(*(np.concatenate(part) for part in zip(*parts, strict=True)))
    names = [name if name in classes else classes[0] for name in CLASSES]
    return Cohort(
        inputs=bodies,
        labels=[names[label] for label in survey.labels],
        people=survey.people.tolist(),
        fingerprints=survey.fingerprints,
        subgroups={name: values.tolist() for name, values in survey.subgroups().items()},
    )


def generated_records(seed: int = 0, count: int = 8) -> Array:
    """Valid codes that are nobody's, for a graph's reference input."""
    highest = {"BMI": 45, "GenHlth": 5, "MentHlth": 30, "PhysHlth": 30, "Age": 13}
    highest |= {"Education": 6, "Income": 8}
    lowest = {"BMI": 18, "GenHlth": 1, "Age": 1, "Education": 1, "Income": 1}
    random = np.random.default_rng(seed)
    columns = [random.integers(lowest.get(c, 0), highest.get(c, 1) + 1, count) for c in COLUMNS]
    return np.stack(columns, axis=1).astype(np.float32)


def _bodies(table: Table) -> list[bytes]:
    names = list(records.layout_of(table.header).names.values())
    columns = [table.columns[table.header.index(name)] for name in names]
    values = [np.array(list(map(cell_value, c.values)), object)[c.codes].tolist() for c in columns]
    return [orjson.dumps(dict(zip(names, row, strict=True))) for row in zip(*values, strict=True)]


def _labels(path: Path, tables: Sequence[Table]) -> Array:
    """`Diabetes_012` holds 0, 1 or 2. Any other label column holds 0 or 1, or words."""
    name = label_name(path, tables[0].header, records.LABEL_KEYS, "Diabetes_012 or diabetes")
    column = cells_of(tables, name)
    numbers = {0.0: 0, 1.0: 1, 2.0: 2} if key_of(name) == "diabetes012" else {0.0: 0, 1.0: DIABETES}
    labels = np.array(
        [
            numbers.get(value, -1)
            if isinstance(value, float)
            else _WORDS.get(key_of(value or ""), -1)
            for value in map(cell_value, column.values)
        ]
    )[column.codes]
    if labels.min() < 0:
        raise SetupError(
            f"{path}, row {labels.argmin() + 1}: `{name}` must be 0 or 1, yes or no, or one of "
            f"{', '.join(CLASSES)}. For the codes 0, 1 and 2, name the column Diabetes_012."
        )
    return labels
