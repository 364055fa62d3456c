import pytest

from service.execution import warm_up
from service.settings import Settings
from tests.server import running, wait_for


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    warm_up(Settings())


@pytest.fixture(scope="session")
def server():
    with running() as server:
        yield server


@pytest.fixture(scope="session")
def guarded():
    """With keys, an allowed origin, two workers and a small direct limit."""
    settings = {"API_KEYS": "first-key, second-key", "CORS_ORIGINS": "https://board.example", "WORK_STEPS": "200000000"}
    with running("--workers", "2", **{f"URNSTAT_{name}": value for name, value in settings.items()}) as server:
        wait_for(lambda: server.log.read_text().count("Ready after") == 2)
        server.client.headers["Authorization"] = "Bearer first-key"
        yield server


@pytest.fixture
def client(server):
    return server.client
