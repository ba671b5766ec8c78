import pytest

from tests.support.model_server import KEY, StandIn


@pytest.fixture(autouse=True)
def key(monkeypatch):
    # Not named like a secret, so that only the model's own masking can hide it.
    monkeypatch.setenv("MODEL_PASS", KEY)


@pytest.fixture
async def server():
    async with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
async def other():
    async with StandIn() as stand_in:
        yield stand_in
