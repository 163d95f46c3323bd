"""Checks a table a column at a time, with the validators and rules that check one record."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from clinfer.arrays import Array
from clinfer.errors import FieldError, Refusal
from clinfer.formats.table import Column, Table
from clinfer.tasks.batch import (
    Encoded,
    bad_fields,
    bad_header,
    cell_value,
    ignored_columns_warning,
    is_bookkeeping,
    key_of,
)
from clinfer.tasks.diabetes.records import (
    BMI,
    CODES,
    COLUMNS,
    FIELDS,
    LABEL_KEYS,
    PERSON_NAMES,
    Layout,
    age_band,
    body_mass_index,
    layout_of,
    word_of_code,
)
from clinfer.tasks.diabetes.schema import Person


def is_header(names: Sequence[str]) -> bool:
    return sum(key_of(name) in PERSON_NAMES or key_of(name) == "age" for name in names) >= 2


def encode_table(table: Table, needs_all: bool) -> Encoded:
    layout = layout_of(table.header)
    unread = [
        n for n in layout.unknown if not (is_bookkeeping(key_of(n)) or key_of(n) in LABEL_KEYS)
    ]
    _check_header(layout, unread, needs_all)
    faults: dict[int, list[FieldError]] = {}
    values = {
        field: _column_codes(table.columns[table.header.index(name)], field, layout, faults)
        for field in layout.form.model_fields
        if (name := layout.names.get(field))
    }
    if values.keys() & {"height_cm", "weight_kg"} or np.isnan(values.get("bmi", 0)).any():
        values["bmi"] = _bmi_column(values, layout, faults)
    features = np.full((len(COLUMNS), len(table)), np.nan, np.float32)
    for place, field in enumerate(FIELDS if layout.form is Person else COLUMNS):
        features[place] = values.get(field, np.nan)
    if needs_all:
        is_missing, errors = np.isnan(features), [layout.missing(p) for p in range(len(COLUMNS))]
        for row in np.flatnonzero(is_missing.any(axis=0)).tolist():
            faults.setdefault(row, [errors[place] for place in np.flatnonzero(is_missing[:, row])])
    return Encoded(
        np.ascontiguousarray(features.T), _refusals(faults), ignored_columns_warning(unread)
    )


def _refusals(faults: Mapping[int, list[FieldError]]) -> dict[int, Refusal]:
    """Rows with the same faults share one refusal: a wrong unit spoils every row alike."""
    keys = {row: tuple((e.pointer, e.detail) for e in errors) for row, errors in faults.items()}
    one_row_of = {key: row for row, key in keys.items()}
    shared = {key: bad_fields(faults[row]) for key, row in one_row_of.items()}
    return {row: shared[key] for row, key in keys.items()}


def _check_header(layout: Layout, unread: Sequence[str], needs_all: bool) -> None:
    """A column that looks like an absent field is a misspelling; other extra columns may stay."""
    misspelt = [name for name in unread if layout.meant(name) not in (None, *layout.names)]
    faults = [layout.unknown_error(name) for name in misspelt] + layout.faults
    if needs_all and layout.form is Person:
        absent = [p for p, field in enumerate(FIELDS) if field not in layout.names and p != BMI]
        faults += map(layout.missing, absent)
    if faults:
        raise bad_header(faults)


@cache
def _validator(form: type[BaseModel], field: str) -> TypeAdapter[Any]:
    info = form.model_fields[field]
    annotation: Any = Annotated[info.annotation, *info.metadata, None]
    return TypeAdapter(annotation, config={"allow_inf_nan": False})


def _column_codes(
    column: Column, field: str, layout: Layout, faults: dict[int, list[FieldError]]
) -> Array:
    """Validate each distinct cell once. A bad cell is NaN, and its rows are added to `faults`."""
    validate = _validator(layout.form, field).validator.validate_python
    codes, errors = np.full(len(column.values), np.nan), {}
    for index, value in enumerate(map(cell_value, column.values)):
        try:
            valid = validate(word_of_code(field, value) if field in layout.scales else value)
        except ValidationError as error:
            errors[index] = layout.explained(field, error.errors()[0])
            continue
        if field in CODES:
            valid = CODES[field].get(valid)
        codes[index] = age_band(valid) if field == "age_years" else valid
    if errors:
        rows = np.flatnonzero(np.isin(column.codes, list(errors)))
        for row, index in zip(rows.tolist(), column.codes[rows].tolist(), strict=True):
            faults.setdefault(row, []).append(errors[index])
    return codes.take(column.codes)


def _bmi_column(
    values: Mapping[str, Array], layout: Layout, faults: dict[int, list[FieldError]]
) -> Array:
    absent = np.full(len(values["sex"]), np.nan)
    given = [values.get(field, absent) for field in ("bmi", "height_cm", "weight_kg")]
    indices: list[float] = []
    for measures in zip(*(np.ma.masked_invalid(v).tolist() for v in given), strict=True):
        try:
            indices.append(body_mass_index(*measures))
        except ValueError as error:
            faults.setdefault(len(indices), [layout.bmi_error(error, measures[0])])
            indices.append(np.nan)
    return np.array(indices)
