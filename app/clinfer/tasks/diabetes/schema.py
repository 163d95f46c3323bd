"""The two forms of a diabetes record, and the answer."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from clinfer.tasks.answers import Prediction, Screening

# Each is in the order of the survey's codes.
Sex = Literal["female", "male"]
Health = Literal["excellent", "very_good", "good", "fair", "poor"]
Education = Literal[
    "none", "elementary", "some_high_school", "high_school", "some_college", "college_graduate"
]
Income = Literal[
    "under_10k",
    "10k_to_15k",
    "15k_to_20k",
    "20k_to_25k",
    "25k_to_35k",
    "35k_to_50k",
    "50k_to_75k",
    "75k_or_more",
]

_SHORT_FOR_SEX = {"f": "female", "woman": "female", "m": "male", "man": "male"}


def _as_word(value: Any) -> Any:
    return "_".join(value.lower().split()) if isinstance(value, str) else value


def _as_sex(value: Any) -> Any:
    return _SHORT_FOR_SEX.get(_as_word(value), _as_word(value)) if isinstance(value, str) else value


def _as_sex_code(value: Any) -> Any:
    return {"female": 0, "male": 1}.get(_as_sex(value), value) if isinstance(value, str) else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


_Word = BeforeValidator(_as_word)
_Number = BeforeValidator(_not_a_flag)
_Bmi = Annotated[float, Field(ge=10, le=100)]
_Days = Annotated[int, Field(ge=0, le=30), _Number]
_Flag = Annotated[bool, WithJsonSchema({"type": "integer", "enum": [0, 1]})]


def _optional(title: str, description: str) -> Any:
    return Field(default=None, title=title, description=description)


class Person(BaseModel):
    """An adult, in plain words. Give age, sex, and either BMI or height and weight. Leave out
    whatever is not known: nothing is guessed."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={
            "examples": [
                {
                    "age_years": 58,
                    "sex": "female",
                    "height_cm": 165,
                    "weight_kg": 88,
                    "high_blood_pressure": True,
                    "general_health": "fair",
                }
            ]
        },
    )

    age_years: float = Field(ge=18, le=120, title="Age", description="In years. Adults only.")
    sex: Annotated[Sex, BeforeValidator(_as_sex)] = Field(
        title="Sex", description="As the survey recorded it: female or male."
    )
    bmi: _Bmi | None = _optional("Body mass index", "In kg/m². Or give height and weight.")
    height_cm: Annotated[float, Field(ge=100, le=250)] | None = _optional(
        "Height", "In centimetres."
    )
    weight_kg: Annotated[float, Field(ge=25, le=400)] | None = _optional("Weight", "In kilograms.")
    high_blood_pressure: bool | None = _optional(
        "High blood pressure", "Ever told of it by a health professional."
    )
    high_cholesterol: bool | None = _optional(
        "High cholesterol", "Ever told of it by a health professional."
    )
    cholesterol_checked: bool | None = _optional("Cholesterol checked", "In the last five years.")
    general_health: Annotated[Health, _Word] | None = _optional(
        "General health", "As the person rates it."
    )
    heart_disease: bool | None = _optional(
        "Heart disease", "Coronary heart disease, or a heart attack at any time."
    )
    stroke: bool | None = _optional("Stroke", "Ever told of one.")
    difficulty_walking: bool | None = _optional(
        "Difficulty walking", "Serious difficulty walking or climbing stairs."
    )
    poor_physical_health_days: _Days | None = _optional(
        "Days of poor physical health", "In the last 30."
    )
    poor_mental_health_days: _Days | None = _optional(
        "Days of poor mental health", "In the last 30."
    )
    ever_smoked: bool | None = _optional("Ever smoked", "100 or more cigarettes in a lifetime.")
    heavy_drinking: bool | None = _optional(
        "Heavy drinking", "Over 14 drinks a week for a man, or 7 for a woman."
    )
    physically_active: bool | None = _optional(
        "Physically active", "Any exercise outside work in the last 30 days."
    )
    daily_fruit: bool | None = _optional("Daily fruit", "Eats fruit at least once a day.")
    daily_vegetables: bool | None = _optional(
        "Daily vegetables", "Eats vegetables at least once a day."
    )
    health_cover: bool | None = _optional("Health cover", "Has any health insurance or plan.")
    skipped_doctor_for_cost: bool | None = _optional(
        "Skipped a doctor for cost", "Needed a doctor in the last year, but could not afford one."
    )
    education: Annotated[Education, _Word] | None = _optional(
        "Education", "The highest level reached."
    )
    income: Annotated[Income, _Word] | None = _optional(
        "Household income", "Yearly, in US dollars of 2015."
    )


class SurveyRecord(BaseModel):
    """All 21 columns of the CDC's BRFSS 2015 health indicators, in the survey's own codes.
    Null is an unanswered question."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={
            "examples": [
                {
                    "HighBP": 1,
                    "HighChol": 0,
                    "CholCheck": 1,
                    "BMI": 32,
                    "Smoker": 0,
                    "Stroke": 0,
                    "HeartDiseaseorAttack": 0,
                    "PhysActivity": 1,
                    "Fruits": 0,
                    "Veggies": 1,
                    "HvyAlcoholConsump": 0,
                    "AnyHealthcare": 1,
                    "NoDocbcCost": 0,
                    "GenHlth": 4,
                    "MentHlth": 2,
                    "PhysHlth": 6,
                    "DiffWalk": 0,
                    "Sex": 0,
                    "Age": 8,
                    "Education": 5,
                    "Income": 6,
                }
            ]
        },
    )

    HighBP: _Flag | None
    HighChol: _Flag | None
    CholCheck: _Flag | None
    BMI: _Bmi
    Smoker: _Flag | None
    Stroke: _Flag | None
    HeartDiseaseorAttack: _Flag | None
    PhysActivity: _Flag | None
    Fruits: _Flag | None
    Veggies: _Flag | None
    HvyAlcoholConsump: _Flag | None
    AnyHealthcare: _Flag | None
    NoDocbcCost: _Flag | None
    GenHlth: Annotated[int, Field(ge=1, le=5), _Number] | None = Field(
        description="1 is excellent, 5 is poor."
    )
    MentHlth: _Days | None
    PhysHlth: _Days | None
    DiffWalk: _Flag | None
    Sex: Annotated[_Flag, BeforeValidator(_as_sex_code)] = Field(
        description="0 is female, 1 is male."
    )
    Age: Annotated[int, Field(ge=1, le=13), _Number] = Field(
        description="A band, not years: 1 is 18-24, then five years each, and 13 is 80 or over."
    )
    Education: Annotated[int, Field(ge=1, le=6), _Number] | None
    Income: Annotated[int, Field(ge=1, le=8), _Number] | None


class Contribution(BaseModel):
    field: str
    title: str
    contribution: float = Field(description="This field's share of the gap from `baseline`.")
    text: str


class DiabetesExplanation(BaseModel):
    baseline: float = Field(description="The probability of diabetes that the shares start from.")
    contributions: list[Contribution] = Field(description="Shapley values, the largest first.")
    note: str


class DiabetesPrediction(Prediction):
    screening: Screening
    most_useful_missing: list[str] = Field(
        description="Up to three fields that were not given, the most informative first."
    )
    explanation: DiabetesExplanation | None = None
