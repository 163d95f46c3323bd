import pytest

from clinfer.catalog import SHIPPED_MODELS, load_predictor
from clinfer.errors import Refusal
from clinfer.tasks.mri.schema import MriOptions


@pytest.fixture(scope="session")
def predictors():
    return {name: load_predictor(SHIPPED_MODELS / "mri" / name) for name in ("default", "paper")}


@pytest.fixture(scope="session")
def ask(predictors):
    def ask(*files, model="default", **options):
        return predictors[model].predict(files, MriOptions(**options))

    return ask


@pytest.fixture(scope="session")
def refusal_of(ask):
    """The status and the cause."""

    def refusal_of(*files, **options):
        with pytest.raises(Refusal) as caught:
            ask(*files, **options)
        return caught.value.status, caught.value.cause

    return refusal_of
