import pytest

from service.execution import warm_up
from service.settings import Settings
from tests.server import running


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    warm_up(Settings())


@pytest.fixture(scope="session")
def server():
    with running() as server:
        yield server


@pytest.fixture
def client(server):
    return server.client
