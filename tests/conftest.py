import logging
import os

import pytest
import structlog
from hypothesis import settings

from reactor import connect
from reactor.home import Home
from tests.support.running import RunningReactor

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test, and every process that it starts, has a home of its own."""
    folder = tmp_path_factory.mktemp("user")
    for name in [name for name in os.environ if name.startswith("REACTOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("REACTOR_HOME", str(folder / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    (folder / "home").mkdir()
    return Home()


@pytest.fixture(autouse=True)
def default_logs():
    """A command that runs inside a test sets up logging, and the umask, for the whole process."""
    handlers, umask = logging.root.handlers[:], os.umask(0o022)
    yield
    os.umask(umask)
    structlog.reset_defaults()
    logging.root.handlers[:] = handlers


@pytest.fixture
def policy():
    """The text of reactor.toml. Override it, or parametrize it."""
    return '[policy]\nretry_backoff = "0s"\n'


@pytest.fixture
async def reactor(home, policy):
    """A reactor in this process, on a real server and a real store."""
    home.policy_file.write_text(policy)
    async with RunningReactor(home) as running:
        yield running


@pytest.fixture
async def client(reactor):
    async with connect() as client:
        yield client
