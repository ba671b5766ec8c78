"""What every request must pass, and the headers that every response carries."""

import codecs
import contextlib
import hmac
import re
import secrets
import time
from collections.abc import Iterable
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapters.web.http import failure
from reactor.home import Home
from signalstream.errors import BadInput
from signalstream.private_file import write_private

_TOKEN = re.compile(rb"[\x21-\x7e]{16,512}")
TICKET_SECONDS = 600
BASES = "/d/"

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
PROBES = ("/healthz", "/readyz")
API_PATHS = ("/api/", "/v1/", "/metrics", *PROBES)
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; style-src 'self'"
)
_HEADERS = {
    "content-security-policy": CONTENT_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def load_token(home: Home) -> str:
    """The home's token, which is made on first use."""
    path = home.path / "token"
    try:
        if not path.is_file():
            with home.locked():
                write_private(path, f"{secrets.token_hex(32)}\n".encode())
        token = path.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
    except OSError as error:
        raise BadInput(f"Cannot use {path}: {error.strerror}. Delete it for a new one.") from None
    if not _TOKEN.fullmatch(token):
        raise BadInput(
            f"{path} must hold 16 to 512 ASCII characters and no space. Delete it for a new one."
        )
    # A container may mount the file read-only.
    with contextlib.suppress(OSError):
        path.chmod(0o600)
    return token.decode()


class Access:
    def __init__(self, token: str) -> None:
        self._token = token
        # A browser sends a host's cookies to all of its ports, but only for the cookie's path.
        # So the dashboard lives under a path that nobody else's server can learn.
        self.base = f"{BASES}{self._derived('path')[:32]}"
        self.cookie_name = "reactor"
        self.cookie = self._derived("cookie for the path")
        self._ticket, self._ticket_until = "", 0.0

    def new_ticket(self) -> str:
        """Stands in for the token in a link that may be logged: it works once, and not for long."""
        self._ticket = secrets.token_hex(16)
        self._ticket_until = time.monotonic() + TICKET_SECONDS
        return self._ticket

    def is_token(self, given: str) -> bool:
        return _same(given, self._token)

    def logs_in(self, given: str) -> bool:
        if time.monotonic() < self._ticket_until and _same(given, self._ticket):
            self._ticket_until = 0.0
            return True
        return self.is_token(given)

    def _derived(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), "sha256").hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def host_name(host: str) -> str | None:
    """The name in a Host header, without its port."""
    found = _HOST.fullmatch(host.lower())
    return found[1] or found[2] if found else None


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is over {limit:,} bytes. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


class Guard:
    """Passes a request on to `app`, or to `sign_in` if it is a browser's and has no login yet."""

    def __init__(
        self, app: ASGIApp, sign_in: ASGIApp, access: Access, names: Iterable[str]
    ) -> None:
        self._app, self._sign_in, self._access = app, sign_in, access
        self._names = {*LOOPBACK_NAMES, *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        path, base = scope["path"], self._access.base
        if _same(path[: len(base)], base) and path[len(base) :][:1] in ("", "/"):
            scope = {**scope, "path": path[len(base) :] or "/", "base": base}
        await self._choose(HTTPConnection(scope))(scope, receive, send_guarded)

    def _choose(self, request: HTTPConnection) -> ASGIApp:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        refuse = partial(failure, request)
        if host_name(host) not in self._names:
            return refuse(403, "This Host is refused. Allow its name: reactor up --allow-host NAME")
        # With the port, since a page on another port of this machine is another's page.
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refuse(403, "This Origin is refused. Only the dashboard's own pages may call.")
        if path in PROBES:
            return self._app
        if path == "/login" or ("token" in request.query_params and not path.startswith(API_PATHS)):
            return self._sign_in
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._access.is_token(given.strip()):
            return self._app
        cookie = request.cookies.get(self._access.cookie_name, "")
        if "base" in request.scope and _same(cookie, self._access.cookie):
            if origin is None and request.scope["method"] not in ("GET", "HEAD"):
                return refuse(403, "A write by cookie needs an Origin. Send the bearer token.")
            return self._app
        if "text/html" in headers.get("accept", "") and not path.startswith(API_PATHS):
            return self._sign_in
        return refuse(
            401,
            "Send the token in REACTOR_HOME/token as the header `Authorization: Bearer TOKEN`.",
            {"www-authenticate": "Bearer"},
        )
