"""Puts the web port together: the guard, then the API or the dashboard."""

from collections.abc import Iterable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.web.access import Access
from adapters.web.api import Api
from adapters.web.backend import Backend
from adapters.web.guard import Guard
from adapters.web.responses import failure, failure_of
from reactor.redaction import Redactor
from signalstream.errors import ReactorError


def create_app(
    backend: Backend, access: Access, redactor: Redactor, names: Iterable[str] = ()
) -> ASGIApp:
    """`names` are the hosts that it answers to beside loopback's."""

    async def sign_in(scope: Scope, receive: Receive, send: Send) -> None:
        await failure(401, "Send the token.")(scope, receive, send)

    api = Starlette(
        routes=Api(backend, redactor).routes,
        exception_handlers={
            ReactorError: failure_of,
            HTTPException: failure_of,
            ClientDisconnect: lambda *_: Response(status_code=400),
        },
    )
    return Guard(api, sign_in, access, names)
