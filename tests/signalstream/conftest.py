import pytest

from signalstream.link import Link
from signalstream.log import Log
from signalstream.server import LocalServer


@pytest.fixture
async def nats_server(tmp_path):
    async with LocalServer(tmp_path / "nats") as server:
        yield server


@pytest.fixture
async def log(nats_server):
    link = Link(lambda: nats_server.endpoint)
    await link.open()
    log = Log(link, "main")
    await log.ensure()
    yield log
    await link.close()
