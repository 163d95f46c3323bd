import pytest
from fastapi.testclient import TestClient

from clinfer.api.app import create_app
from clinfer.catalog import SHIPPED_MODELS, Catalog


@pytest.fixture(scope="session")
def catalog():
    return Catalog.load(SHIPPED_MODELS)


@pytest.fixture(scope="session")
def client(catalog):
    with TestClient(create_app(catalog)) as client:
        yield client
