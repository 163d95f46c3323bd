"""Diabetes, from the answers to a health survey."""

import orjson

from clinfer.tasks.base import Example
from clinfer.tasks.diabetes.predictor import DiabetesPredictor
from clinfer.tasks.diabetes.schema import DiabetesPrediction, Person, SurveyRecord
from clinfer.tasks.records import RecordTask

_EXAMPLE = {
    "age_years": 58,
    "sex": "female",
    "height_cm": 165,
    "weight_kg": 88,
    "high_blood_pressure": True,
    "high_cholesterol": False,
    "cholesterol_checked": True,
    "general_health": "fair",
    "heart_disease": False,
    "stroke": False,
    "difficulty_walking": False,
    "poor_physical_health_days": 6,
    "poor_mental_health_days": 2,
    "ever_smoked": False,
    "heavy_drinking": False,
    "physically_active": True,
    "daily_fruit": False,
    "daily_vegetables": True,
    "health_cover": True,
    "skipped_doctor_for_cost": False,
    "education": "some_college",
    "income": "35k_to_50k",
}

TASK = RecordTask(
    name="diabetes",
    summary="Diabetes, from age, sex, BMI and any other health indicators",
    description=(
        "The probability that an adult with these answers has been diagnosed with diabetes. Send "
        "readable fields, or all 21 columns of the BRFSS survey. The default model needs only "
        "age, sex and BMI; `paper` needs every indicator. To screen, use `screening`, not `label`."
    ),
    request=Person | SurveyRecord,
    response=DiabetesPrediction,
    predictor=DiabetesPredictor,
    example=Example("diabetes.json", lambda: orjson.dumps(_EXAMPLE, option=orjson.OPT_INDENT_2)),
)
