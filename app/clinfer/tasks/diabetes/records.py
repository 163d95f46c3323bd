"""Checks records, one at a time or a table at once, and turns them into the survey's 21 codes.

Both ways use the schema's validators. An indicator that was not given is None, and then NaN.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, get_args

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
    field_error,
    ignored_columns_warning,
    is_bookkeeping,
    key_of,
    meant_name,
)
from clinfer.tasks.diabetes.schema import Education, Health, Income, Person, Sex, SurveyRecord

Record = list[Any]

# Each of the survey's columns, in its order, and the readable field that gives it.
FIELD_OF_COLUMN = {
    "HighBP": "high_blood_pressure",
    "HighChol": "high_cholesterol",
    "CholCheck": "cholesterol_checked",
    "BMI": "bmi",
    "Smoker": "ever_smoked",
    "Stroke": "stroke",
    "HeartDiseaseorAttack": "heart_disease",
    "PhysActivity": "physically_active",
    "Fruits": "daily_fruit",
    "Veggies": "daily_vegetables",
    "HvyAlcoholConsump": "heavy_drinking",
    "AnyHealthcare": "health_cover",
    "NoDocbcCost": "skipped_doctor_for_cost",
    "GenHlth": "general_health",
    "MentHlth": "poor_mental_health_days",
    "PhysHlth": "poor_physical_health_days",
    "DiffWalk": "difficulty_walking",
    "Sex": "sex",
    "Age": "age_years",
    "Education": "education",
    "Income": "income",
}
COLUMNS, FIELDS = list(FIELD_OF_COLUMN), list(FIELD_OF_COLUMN.values())
BMI, SEX, AGE = (COLUMNS.index(name) for name in ("BMI", "Sex", "Age"))
LABEL_KEYS = frozenset(
    {
        "diabetes012",
        "diabetesbinary",
        "diabetes",
        "label",
        "outcome",
        "diagnosis",
        "target",
        "class",
    }
)

# The BMI of a height and a weight. Outside it, a slip of units is far likelier than a patient.
PLAUSIBLE_BMI = (12, 70)
BMI_DISAGREEMENT = 2

WORDS: dict[str, tuple[str, ...]] = {
    "sex": get_args(Sex),
    "general_health": get_args(Health),
    "education": get_args(Education),
    "income": get_args(Income),
}
_CODES = {
    field: {word: code for code, word in enumerate(words, start=field != "sex")}
    for field, words in WORDS.items()
}
_CODED_PLACES = [(FIELDS.index(field), codes) for field, codes in _CODES.items()]
_SURVEY_NAMES = {key_of(column): column for column in COLUMNS}
# A readable record may spell its fields as the survey does, but for `Age`.
_PERSON_NAMES = (
    {key_of(column): field for column, field in FIELD_OF_COLUMN.items() if column != "Age"}
    | {key_of(field): field for field in Person.model_fields}
    | {"gender": "sex", "hypertension": "high_blood_pressure", "bodymassindex": "bmi"}
)
_NEEDS_UNIT = {"height": "height_cm", "weight": "weight_kg"}
_SURVEY_SCALES = frozenset({"genhlth", "education", "income"})  # so named, they may hold codes

_AGE_IS_A_BAND = (
    "`Age` is the survey's band code, and is read only together with all 21 survey columns. "
    "Give the age in years as `age_years`."
)
_NEEDS_BMI = "Give `bmi`, or both `height_cm` and `weight_kg`."
_NEEDS_ALL = "This model needs all 21 indicators. Give this one, or use the model `default`."
_CURES = {
    "age_years": "The model knows only adults: give their age in years.",
    "height_cm": "Give centimetres, not metres, feet or inches.",
    "weight_kg": "Give kilograms, not pounds, stones or grams.",
    "bmi": "Give kg/m², or `height_cm` and `weight_kg` instead.",
    "Age": "`Age` is the survey's band code; for years, use the readable field `age_years`.",
}


@dataclass(frozen=True)
class Layout:
    """What a record's names, or a table's header, stand for."""

    form: type[BaseModel]
    names: dict[str, str]  # for each of the form's fields that is present, the user's name
    scales: list[str]  # the readable fields that may hold the survey's codes
    unknown: list[str]
    faults: list[FieldError]

    def error(self, field: str, detail: str) -> FieldError:
        return field_error(detail, self.names.get(field, field))

    def missing(self, place: int) -> FieldError:
        return self.error((FIELDS if self.form is Person else COLUMNS)[place], _NEEDS_ALL)


def is_header(names: Sequence[str]) -> bool:
    return sum(key_of(name) in _PERSON_NAMES or key_of(name) == "age" for name in names) >= 2


@lru_cache(maxsize=256)
def layout_of(given: tuple[str, ...]) -> Layout:
    keys = [key_of(name) for name in given]
    # Most of the survey's columns, with its `Age`, are a survey record that lacks some.
    is_survey = "age" in keys and len(_SURVEY_NAMES.keys() & keys) > len(COLUMNS) / 2
    form, known = (SurveyRecord, _SURVEY_NAMES) if is_survey else (Person, _PERSON_NAMES)
    names: dict[str, str] = {}
    unknown, faults = [], []
    for name, key in zip(given, keys, strict=True):
        if key not in known:
            unknown.append(name)
        elif known[key] in names:
            faults.append(field_error(f"`{known[key]}` is given twice. Keep one.", name))
        else:
            names[known[key]] = name
    if "age" in keys and (not is_survey or len(names) < len(COLUMNS)):
        age = given[keys.index("age")]
        faults.append(field_error(_AGE_IS_A_BAND, age))
        unknown = [name for name in unknown if name != age]
    required = [name for name, info in form.model_fields.items() if info.is_required()]
    faults += [field_error("Field required", name) for name in required if name not in names]
    if not is_survey and "bmi" not in names and not {"height_cm", "weight_kg"} <= names.keys():
        faults.append(field_error(_NEEDS_BMI, "bmi"))
    scales = [] if is_survey else [f for f, name in names.items() if key_of(name) in _SURVEY_SCALES]
    return Layout(form, names, scales, unknown, faults)


def check_record(document: dict[str, Any], needs_all: bool) -> Record:
    layout = layout_of(tuple(document))
    if layout.faults or layout.unknown:
        raise bad_fields([*(_unknown(name, layout) for name in layout.unknown[:5]), *layout.faults])
    fields = dict(zip(layout.names, document.values(), strict=True))
    for field in layout.scales:
        fields[field] = _word_of_code(field, fields[field])
    try:
        values = layout.form.__pydantic_validator__.validate_python(fields).__dict__
    except ValidationError as error:
        raise bad_fields([_explained(e["loc"][0], e, layout) for e in error.errors()]) from None
    record = _person_codes(values, layout) if layout.form is Person else list(values.values())
    if needs_all and None in record:
        raise bad_fields([layout.missing(place) for place, v in enumerate(record) if v is None])
    return record


def encode_table(table: Table, needs_all: bool) -> Encoded:
    layout = layout_of(table.header)
    unread = [
        n for n in layout.unknown if not (is_bookkeeping(key_of(n)) or key_of(n) in LABEL_KEYS)
    ]
    _check_header(layout, unread, needs_all)
    faults: dict[int, list[FieldError]] = {}
    values = {
        field: _column_codes(table.columns[table.header.index(name)], field, layout, faults)
        for field, name in layout.names.items()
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
    refusals: dict[int, Refusal] = {row: bad_fields(errors) for row, errors in faults.items()}
    return Encoded(np.ascontiguousarray(features.T), refusals, ignored_columns_warning(unread))


def age_band(years: float) -> int:
    return min(max(int(years) // 5 - 3, 1), 13)


def body_mass_index(bmi: float | None, height_cm: float | None, weight_kg: float | None) -> float:
    """The BMI that was given, or else that of the height and weight. Raises ValueError."""
    if height_cm is None or weight_kg is None:
        if bmi is None:
            raise ValueError(_NEEDS_BMI)
        return bmi
    derived = weight_kg / (height_cm / 100) ** 2
    if bmi is not None:
        if abs(bmi - derived) > BMI_DISAGREEMENT:
            raise ValueError("`bmi` disagrees with `height_cm` and `weight_kg`. Check all three.")
        return bmi
    low, high = PLAUSIBLE_BMI
    if not low <= derived <= high:
        raise ValueError(
            f"`height_cm` and `weight_kg` give a BMI outside {low} to {high}. Check that they are "
            "in centimetres and kilograms; if they are right, give `bmi` too."
        )
    return derived


def _person_codes(values: Mapping[str, Any], layout: Layout) -> Record:
    record = [values[field] for field in FIELDS]
    for place, codes in _CODED_PLACES:
        record[place] = codes.get(record[place])
    record[AGE] = age_band(record[AGE])
    try:
        record[BMI] = body_mass_index(record[BMI], values["height_cm"], values["weight_kg"])
    except ValueError as error:
        raise bad_fields([_bmi_error(error, record[BMI], layout)]) from None
    return record


def _bmi_error(error: ValueError, bmi: float | None, layout: Layout) -> FieldError:
    is_derived = bmi is None and "weight_kg" in layout.names
    return layout.error("weight_kg" if is_derived else "bmi", str(error))


def _word_of_code(field: str, value: Any) -> Any:
    words = WORDS[field]
    is_code = type(value) in (int, float) and value in range(1, len(words) + 1)
    return words[int(value) - 1] if is_code else value


def _explained(field: Any, problem: Mapping[str, Any], layout: Layout) -> FieldError:
    detail = problem["msg"].removeprefix("Value error, ")
    if problem["input"] is None:
        detail = "A value is required"
    elif problem["type"].startswith("bool"):
        detail = "Input should be true or false, yes or no, or 1 or 0"
    return layout.error(field, f"{detail}. {_CURES.get(field, '')}".strip())


def _meant(name: str, layout: Layout) -> str | None:
    if layout.form is SurveyRecord:
        return meant_name(name, _SURVEY_NAMES)
    return meant_name(name, _PERSON_NAMES | _NEEDS_UNIT)


def _unknown(name: str, layout: Layout) -> FieldError:
    meant = _meant(name, layout)
    return field_error("Unknown field." + (f" Did you mean `{meant}`?" if meant else ""), name)


def _check_header(layout: Layout, unread: Sequence[str], needs_all: bool) -> None:
    """A column that looks like an absent field is a misspelling; other extra columns may stay."""
    misspelt = [name for name in unread if _meant(name, layout) not in (None, *layout.names)]
    faults = [_unknown(name, layout) for name in misspelt] + layout.faults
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
            valid = validate(_word_of_code(field, value) if field in layout.scales else value)
        except ValidationError as error:
            errors[index] = _explained(field, error.errors()[0], layout)
            continue
        if field in _CODES:
            valid = _CODES[field].get(valid)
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
    for measures in zip(*(np.where(np.isnan(v), None, v).tolist() for v in given), strict=True):
        try:
            indices.append(body_mass_index(*measures))
        except ValueError as error:
            faults.setdefault(len(indices), [_bmi_error(error, measures[0], layout)])
            indices.append(np.nan)
    return np.array(indices)
