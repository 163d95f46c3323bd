"""Checks a record in either form, and turns it into the survey's 21 codes.

An indicator that was not given is None, and then NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from clinfer.errors import FieldError
from clinfer.tasks.batch import (
    bad_fields,
    field_error,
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
CODES = {
    field: {word: code for code, word in enumerate(words, start=field != "sex")}
    for field, words in WORDS.items()
}
_CODED_PLACES = [(FIELDS.index(field), codes) for field, codes in CODES.items()]
_SURVEY_NAMES = {key_of(column): column for column in COLUMNS}
# A readable record may spell its fields as the survey does, but for `Age`.
PERSON_NAMES = (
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

    @cached_property
    def record_faults(self) -> list[FieldError]:
        """A table may have extra columns, but a record no extra fields."""
        return [*map(self.unknown_error, self.unknown[:5]), *self.faults]

    def error(self, field: str, detail: str) -> FieldError:
        return field_error(detail, self.names.get(field, field))

    def missing(self, place: int) -> FieldError:
        return self.error((FIELDS if self.form is Person else COLUMNS)[place], _NEEDS_ALL)

    def explained(self, field: Any, problem: Mapping[str, Any]) -> FieldError:
        detail = problem["msg"].removeprefix("Value error, ")
        if problem["input"] is None:
            detail = "A value is required"
        elif problem["type"].startswith("bool"):
            detail = "Input should be true or false, yes or no, or 1 or 0"
        return self.error(field, f"{detail}. {_CURES.get(field, '')}".strip())

    def bmi_error(self, error: ValueError, bmi: float | None) -> FieldError:
        is_derived = bmi is None and "weight_kg" in self.names
        return self.error("weight_kg" if is_derived else "bmi", str(error))

    def meant(self, name: str) -> str | None:
        if self.form is SurveyRecord:
            return meant_name(name, _SURVEY_NAMES)
        return meant_name(name, PERSON_NAMES | _NEEDS_UNIT)

    def unknown_error(self, name: str) -> FieldError:
        meant = self.meant(name)
        return field_error("Unknown field." + (f" Did you mean `{meant}`?" if meant else ""), name)


@lru_cache(maxsize=256)
def layout_of(given: tuple[str, ...]) -> Layout:
    keys = [key_of(name) for name in given]
    # Most of the survey's columns, with its `Age`, are a survey record that lacks some.
    is_survey = "age" in keys and len(_SURVEY_NAMES.keys() & keys) > len(COLUMNS) / 2
    form, known = (SurveyRecord, _SURVEY_NAMES) if is_survey else (Person, PERSON_NAMES)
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
        raise bad_fields(layout.record_faults)
    fields = dict(zip(layout.names, document.values(), strict=True))
    for field in layout.scales:
        fields[field] = word_of_code(field, fields[field])
    try:
        values = layout.form.__pydantic_validator__.validate_python(fields).__dict__
    except ValidationError as error:
        raise bad_fields([layout.explained(e["loc"][0], e) for e in error.errors()]) from None
    record = _person_codes(values, layout) if layout.form is Person else list(values.values())
    if needs_all and None in record:
        raise bad_fields([layout.missing(place) for place, v in enumerate(record) if v is None])
    return record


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
        raise bad_fields([layout.bmi_error(error, record[BMI])]) from None
    return record


def word_of_code(field: str, value: Any) -> Any:
    words = WORDS[field]
    is_code = type(value) in (int, float) and value in range(1, len(words) + 1)
    return words[int(value) - 1] if is_code else value
