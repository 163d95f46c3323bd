import csv
import os

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """The commands set thread counts for their process."""
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.fixture(scope="session")
def clinic():
    """Writes a generated clinic's table, in which diabetes is far commoner than in the survey."""

    def write(path, rows, seed=0):
        random = np.random.default_rng(seed)
        age, bmi = random.integers(20, 90, rows), random.uniform(18, 45, rows).round(1)
        ill = random.random(rows) < 1 / (1 + np.exp(-(age - 55) / 15 - (bmi - 30) / 6))
        sex = random.choice(["female", "male"], rows)
        with path.open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["id", "age_years", "sex", "bmi", "label"])
            labels = np.where(ill, "diabetes", "no_diabetes")
            table.writerows(zip(range(rows), age, sex, bmi, labels, strict=True))
        return path

    return write
