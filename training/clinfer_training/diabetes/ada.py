"""The American Diabetes Association's risk test, as far as the survey's columns allow."""

import numpy as np

from clinfer.arrays import Array
from clinfer.card import Measurement
from clinfer.tasks.diabetes.records import COLUMNS
from clinfer_training.assessment import measurement_of
from clinfer_training.metrics import auroc_of

HIGH_RISK = 5


def ada_score(records: Array) -> Array:
    """The survey lacks two of its items: family history and diabetes in pregnancy."""
    field = dict(zip(COLUMNS, records.T, strict=True))
    age = np.digitize(field["Age"], [5, 7, 9])  # the bands that start at 40, 50 and 60
    weight = np.digitize(field["BMI"], [25, 30, 40])
    flags = (field["Sex"] == 1, field["HighBP"] == 1, field["PhysActivity"] == 0)
    score: Array = age + weight + np.sum(flags, axis=0)
    return score


def measure_ada(records: Array, has_diabetes: Array, people: Array) -> Measurement:
    score = ada_score(records)
    ill, flagged, auroc = has_diabetes == 1, score >= HIGH_RISK, auroc_of(score, has_diabetes)
    return measurement_of(
        lambda weights: {
            "auroc": auroc(weights),
            "sensitivity": float(weights @ (ill & flagged) / (weights @ ill)),
            "specificity": float(weights @ (~ill & ~flagged) / (weights @ ~ill)),
        },
        people,
    )
