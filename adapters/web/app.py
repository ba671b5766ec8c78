"""Puts the web port together: the guard, then the API or the dashboard."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.web.api import HttpApi
from adapters.web.backend import Backend
from adapters.web.guard import API_PATHS, Access, Guard
from adapters.web.http import failure_of
from signalstream.errors import BadInput, ReactorError
from signalstream.redaction import Redactor

if TYPE_CHECKING:
    from adapters.web.dashboard.app import Dashboard

HOST = "127.0.0.1"
DEFAULT_PORT = 7326


def listen(port: int | None, host: str = HOST) -> socket.socket:
    """With no port given: the default one or, if that is taken, a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            raise BadInput(
                f"Cannot listen on {host}: {cause}. Give --host an address of this machine."
            ) from None
        if port is None:
            return listen(0, host)
        raise BadInput(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port, or 0 for a free one."
        ) from None


def url_of(listener: socket.socket) -> str:
    """Where a browser on this machine finds it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": HOST, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    """Leaves signals to the reactor, and waits without uvicorn's ten ticks a second."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = asyncio.Event()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self.stop.wait()


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    # Connections inherit it. Without uvloop, each response would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.stop.set()
        await task


def create_app(
    backend: Backend, access: Access, redactor: Redactor, names: Iterable[str] = ()
) -> ASGIApp:
    """`names` are the hosts that it answers to beside loopback's."""

    @cache
    def dashboard() -> "Dashboard":
        # Here, so that a reactor that nobody looks at never loads the templates.
        from adapters.web.dashboard.app import Dashboard

        return Dashboard(backend, access)

    async def sign_in(scope: Scope, receive: Receive, send: Send) -> None:
        await dashboard().sign_in(scope, receive, send)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (api if scope["path"].startswith(API_PATHS) else dashboard().app)(
            scope, receive, send
        )

    api = Starlette(
        routes=HttpApi(backend, redactor).routes,
        exception_handlers={
            ReactorError: failure_of,
            HTTPException: failure_of,
            ClientDisconnect: lambda *_: Response(status_code=400),
        },
    )
    return Guard(route, sign_in, access, names)
