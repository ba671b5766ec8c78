import threading

import pytest

from tests.openclaw_real.host import Host
from tests.openclaw_real.model import ScriptedModel


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def host(tmp_path_factory, model):
    """One gateway for all tests: it takes long to start."""
    host = Host(tmp_path_factory.mktemp("openclaw"), model)
    try:
        host.start()
        yield host
    finally:
        host.stop()


@pytest.fixture(autouse=True)
def token(host, monkeypatch):
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", host.token)
