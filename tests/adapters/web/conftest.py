import httpx
import pytest

from adapters.web.app import create_app, listen, serving, url_of
from adapters.web.backend import Backend
from adapters.web.guard import Access, load_token
from reactor import connect
from signalstream.redaction import Redactor


@pytest.fixture
def token(home):
    return load_token(home)


@pytest.fixture
async def backend():
    backend = Backend(connect)
    yield backend
    await backend.close()


@pytest.fixture
async def port(backend, token):
    """The address of a web port on a real socket. No reactor is behind it yet."""
    app = create_app(backend, Access(token), Redactor(), ["Reactor.Example"])
    with listen(0) as listener:
        async with serving(app, listener):
            yield url_of(listener)


@pytest.fixture
def web(token, reactor, backend, port):
    backend.is_running = True
    return port


@pytest.fixture
async def stranger(port):
    async with httpx.AsyncClient(base_url=port, trust_env=False, verify=False) as http:
        yield http


@pytest.fixture
def http(web, stranger, token):
    stranger.headers["authorization"] = f"Bearer {token}"
    stranger.timeout = 60
    return stranger
