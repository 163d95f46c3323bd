"""Checks records, one at a time or a table at once, and turns them into answers to each symptom."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from clinfer.arrays import Array
from clinfer.errors import FieldError, Refusal, Unjudgeable, invalid_fields
from clinfer.formats.table import Column, Table
from clinfer.tasks.batch import (
    Encoded,
    bad_fields,
    bad_header,
    cell_value,
    field_error,
    ignored_columns_warning,
    is_bookkeeping,
    key_of,
    meant_name,
)
from clinfer.tasks.symptoms.schema import MOST_NAMES, Flag, NamedSymptoms, SymptomVector
from clinfer.tasks.symptoms.vocabulary import NAMES, SYMPTOM_OF_COLUMN, find, nearest

# One byte for each symptom: 0 if it was not reported, or else one of these.
Record = bytearray
PRESENT, DENIED = 1, 2
CONTRADICTORY = PRESENT | DENIED

LABEL_KEYS = frozenset({"prognosis", "disease", "diagnosis", "label", "target", "sourcedisease"})
NAMED_ERRORS = 10

_SYMPTOM_OF_COLUMN: list[int] = SYMPTOM_OF_COLUMN.tolist()
_LIST_COLUMN = re.compile(r"(symptom|absent)s?\d*")
_LIST_NAMES = {"symptoms": "symptoms", "absent": "absent"}
_BETWEEN_NAMES = re.compile(r"[,;|\n]")
_FLAG: TypeAdapter[bool | None] = TypeAdapter(Flag | None)
_NONE_PRESENT = "Give at least one symptom that the patient has."


def check_record(document: dict[str, Any]) -> Record:
    form = SymptomVector if "vector" in document else NamedSymptoms
    if form is SymptomVector and "symptoms" in document:
        raise bad_fields([field_error("Give `symptoms` or `vector`, not both.", "vector")])
    try:
        request = form.__pydantic_validator__.validate_python(document)
    except ValidationError as error:
        raise invalid_fields(error) from None
    record = bytearray(len(NAMES))
    unknown: list[FieldError] = []
    if form is SymptomVector:
        for index in compress(_SYMPTOM_OF_COLUMN, request.vector):
            record[index] = PRESENT
    else:
        unknown += _mark(record, request.symptoms, PRESENT, "symptoms")
    if request.absent:
        unknown += _mark(record, request.absent, DENIED, "absent")
    if unknown:
        raise _unknown_symptoms(unknown)
    if CONTRADICTORY in record or PRESENT not in record:
        raise _inconsistent(
            CONTRADICTORY in record, "vector" if "vector" in document else "symptoms"
        )
    return record


@dataclass(frozen=True)
class Layout:
    """A table has a column of 1 and 0 for each symptom, columns that list names, or both."""

    flags: dict[int, int]  # the symptom of each such column
    lists: dict[int, int]  # PRESENT or DENIED for each such column
    unknown: list[str]


def is_header(names: Sequence[str]) -> bool:
    layout = layout_of(tuple(names))
    return PRESENT in layout.lists.values() or len(layout.flags) >= 2


@lru_cache(maxsize=16)
def layout_of(header: tuple[str, ...]) -> Layout:
    layout = Layout({}, {}, [])
    for place, name in enumerate(header):
        key = key_of(name)
        if (symptom := find(name)) is not None:
            layout.flags[place] = symptom
        elif match := _LIST_COLUMN.fullmatch(key):
            layout.lists[place] = DENIED if match[1] == "absent" else PRESENT
        elif not is_bookkeeping(key) and key not in LABEL_KEYS:
            layout.unknown.append(name)
    return layout


def encode_table(table: Table) -> Encoded:
    layout = layout_of(table.header)
    _check_header(table, layout)
    by_symptom = np.zeros((len(NAMES), len(table)), np.uint8)
    errors: dict[int, Refusal] = {}
    for place, symptom in layout.flags.items():
        by_symptom[symptom] |= _flag_column(table.columns[place], table.header[place], errors)
    features = np.ascontiguousarray(by_symptom.T)
    for place, answer in layout.lists.items():
        features |= _list_column(table.columns[place], table.header[place], answer, errors)
    for refusal, is_refused in [
        (_inconsistent(True, "symptoms"), features.max(axis=1) == CONTRADICTORY),
        (_inconsistent(False, "symptoms"), ~(features == PRESENT).any(axis=1)),
    ]:
        errors = dict.fromkeys(np.flatnonzero(is_refused).tolist(), refusal) | errors
    return Encoded(features, errors, ignored_columns_warning(layout.unknown))


def flag_in(cell: str) -> bool | None:
    """Whether a cell says yes; None if it is no flag. An empty cell is not a yes."""
    try:
        return bool(_FLAG.validator.validate_python(cell_value(cell)))
    except ValidationError:
        return None


def names_in(cell: str) -> list[str]:
    """The names in a cell, which may be a list as JSON or Python prints one."""
    if find(cell) is not None:
        return [cell]
    parts = _BETWEEN_NAMES.split(cell, maxsplit=MOST_NAMES)
    return [part for part in parts if cell_value(part.strip(" []'\"")) is not None]


def _mark(record: Record, names: Sequence[str], answer: int, field: str) -> list[FieldError]:
    """Enter the known names. Gives errors for the first few unknown ones."""
    unknown: list[FieldError] = []
    for position, name in enumerate(names):
        index = find(name)
        if index is not None:
            record[index] |= answer
        elif len(unknown) < NAMED_ERRORS:
            unknown.append(field_error(_unknown_detail(name), field, position))
    return unknown


def _unknown_detail(name: str) -> str:
    return f"Unknown symptom. The nearest are: {', '.join(nearest(name))}."


def _unknown_symptoms(errors: Sequence[FieldError]) -> Unjudgeable:
    return Unjudgeable(
        "unknown-symptom",
        "The model does not know every symptom named, and one that it does not know may be "
        "serious. /vocabulary/symptoms lists those it knows.",
        errors,
    )


def _inconsistent(is_contradictory: bool, field: str) -> Unjudgeable:
    if is_contradictory:
        return bad_fields([field_error("A symptom is both present and absent.", "absent")])
    return bad_fields([field_error(_NONE_PRESENT, field)])


def _check_header(table: Table, layout: Layout) -> None:
    """An unknown column of yes and no may be a symptom, so it is never just left out."""
    faults = []
    for name in layout.unknown:
        flags = map(flag_in, table.columns[table.header.index(name)].values)
        if meant := meant_name(name, _LIST_NAMES):
            faults.append(field_error(f"Unknown column. Did you mean `{meant}`?", name))
        elif layout.flags and set(flags) in ({True}, {True, False}):
            faults.append(field_error(f"{_unknown_detail(name)} Or remove the column.", name))
    if faults:
        raise bad_header(faults)


def _flag_column(column: Column, name: str, errors: dict[int, Refusal]) -> Array:
    flags = [flag_in(value) for value in column.values]
    if bad := [index for index, flag in enumerate(flags) if flag is None]:
        refusal = bad_fields([field_error("Input should be 1 or 0, or yes or no.", name)])
        for row in np.flatnonzero(np.isin(column.codes, bad)).tolist():
            errors.setdefault(row, refusal)
    return np.array(flags, bool).take(column.codes)


def _list_column(column: Column, name: str, answer: int, errors: dict[int, Refusal]) -> Array:
    records = [bytearray(len(NAMES)) for _ in column.values]
    refusals = {
        index: _unknown_symptoms(unknown)
        for index, (record, cell) in enumerate(zip(records, column.values, strict=True))
        if (unknown := _mark(record, names_in(cell), answer, name))
    }
    for row in np.flatnonzero(np.isin(column.codes, list(refusals))).tolist():
        errors.setdefault(row, refusals[column.codes[row]])
    answers: Array = stack(records)[column.codes]
    return answers


def stack(records: Sequence[Record]) -> Array:
    return np.ndarray((len(records), len(NAMES)), np.uint8, bytearray().join(records))
