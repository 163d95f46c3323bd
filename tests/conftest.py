from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import clinfer  # noqa: F401  (turns ONNX Runtime's telemetry off before a test can import it)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_make_parametrize_id(val, argname):
    """Bytes make a poor name, and gzip's hold the time, on which parallel runs disagree."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def shared_data():
    """The real data sets, which are not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def serve():
    """`serve(task)` is an HTTP client for its shipped models; `serve(task, root)` for others."""
    from fastapi.testclient import TestClient

    from clinfer.api.app import create_app
    from clinfer.catalog import SHIPPED_MODELS, Catalog, find_models, load_predictor

    with ExitStack() as stack:

        def client(task, root=SHIPPED_MODELS):
            folders = [folder for (t, _), folder in find_models(root).items() if t == task]
            app = create_app(Catalog(map(load_predictor, folders)))
            return stack.enter_context(TestClient(app))

        yield client
