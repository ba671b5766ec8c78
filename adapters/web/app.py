"""Puts the web port together: the guard, then the API or the dashboard."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.web.access import Access
from adapters.web.api import HttpApi
from adapters.web.backend import Backend
from adapters.web.guard import API_PATHS, Guard
from adapters.web.responses import failure_of
from signalstream.errors import ReactorError
from signalstream.redaction import Redactor

if TYPE_CHECKING:
    from adapters.web.dashboard.app import Dashboard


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
