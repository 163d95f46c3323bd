import csv

import numpy as np
import pytest

from clinfer.catalog import SHIPPED_MODELS, load_predictor
from clinfer.errors import Refusal
from clinfer.tasks.fmri.schema import FmriOptions


@pytest.fixture(scope="session")
def ask():
    """`ask(data, model, **options)` is a shipped model's answer."""
    predictors = {f.name: load_predictor(f) for f in (SHIPPED_MODELS / "fmri").glob("[!._]*/")}
    return lambda data, model="default", **options: predictors[model].predict(
        [data], FmriOptions(**options)
    )


@pytest.fixture(scope="session")
def risk(ask):
    return lambda data, **options: ask(data, **options).probabilities["autism"]


@pytest.fixture(scope="session")
def cause(ask):
    """Why an input is refused."""

    def refused(data, **options):
        with pytest.raises(Refusal) as refusal:
            ask(data, **options)
        return refusal.value.cause

    return refused


@pytest.fixture(scope="session")
def abide(shared_data):
    """Every 40th person's signals and TR."""
    with (shared_data / "fmri/subjects.csv").open() as file:
        trs = {int(row["sub_id"]): float(row["tr_s"]) for row in csv.DictReader(file)}
    people = []
    for shard in sorted(shared_data.glob("fmri/abide1_aal116_*.npz")):
        with np.load(shard) as arrays:
            series = np.split(arrays["data"], arrays["offsets"][1:-1])
            people += zip(series, arrays["scale"], arrays["sub_id"], strict=True)
    return [(series * scale, trs[person]) for series, scale, person in people[::40]]
