"""A NATS connection that comes back by itself, wherever the server now is."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

import nats.errors
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from signalstream.endpoint import Endpoint
from signalstream.errors import BadInput, ReactorError, Unavailable
from signalstream.subjects import token

Handler = Callable[[Msg], Awaitable[None]]
INBOX_PREFIX = "_INBOX."
_CONNECTION_ERRORS = (OSError, TimeoutError, nats.errors.Error)


class NoResponders(Unavailable):
    """The server is there, and nobody listens on the subject."""


class Denied(BadInput):
    """The server's permissions forbid this user what it tried."""


class Link:
    """Reconnects itself, because a restarted local server may have moved to another port.

    Nothing is buffered across a break: a request in flight fails, and its caller retries.
    """

    def __init__(self, locate: Callable[[], Endpoint]) -> None:
        self._locate = locate
        self._connection: Connection | None = None
        self._handlers: dict[str, tuple[Handler, str]] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._requests: dict[str, tuple[str, asyncio.Future[Msg]]] = {}
        self._numbers = itertools.count()
        self._reconnecting: asyncio.Task[None] | None = None
        self._closed = False
        self._last_error: Exception | None = None
        self.inbox = ""
        self.max_payload = 0
        self.server_version = ""

    async def open(self) -> None:
        self.inbox = f"{INBOX_PREFIX}{token(self._locate().user or 'any')}.{secrets.token_hex(8)}"
        self._handlers[f"{self.inbox}.reply.*"] = (self._on_reply, "")
        await self._connect()

    async def close(self) -> None:
        self._closed = True
        if self._reconnecting:
            self._reconnecting.cancel()
            await asyncio.wait([self._reconnecting])
        if self._connection:
            with contextlib.suppress(*_CONNECTION_ERRORS):
                await self._connection.close()

    @property
    def closed(self) -> bool:
        return self._closed

    async def subscribe(self, subject: str, handler: Handler, group: str = "") -> None:
        self._handlers[subject] = (handler, group)
        if self._connection:
            with contextlib.suppress(*_CONNECTION_ERRORS):
                self._subscriptions[subject] = await self._connection.subscribe(
                    subject, group, handler
                )

    async def unsubscribe(self, subject: str) -> None:
        self._handlers.pop(subject, None)
        if subscription := self._subscriptions.pop(subject, None):
            with contextlib.suppress(*_CONNECTION_ERRORS):
                await subscription.unsubscribe()

    async def publish(self, subject: str, body: bytes, reply: str = "") -> bool:
        """False if there is no connection to send it on."""
        if len(body) > self.max_payload:
            raise BadInput(
                f"A message of {len(body):,} bytes is over the NATS server's max_payload of "
                f"{self.max_payload:,}. Raise that setting to 1MB or more."
            )
        if not self._connection:
            return False
        try:
            await self._connection.publish(subject, body, reply)
        except _CONNECTION_ERRORS:
            return False
        return True

    async def request(self, subject: str, body: bytes, timeout: float) -> Msg:
        loop = asyncio.get_running_loop()
        reply = f"{self.inbox}.reply.{next(self._numbers)}"
        future: asyncio.Future[Msg] = loop.create_future()
        self._requests[reply] = (subject, future)
        timer = loop.call_later(timeout, self._time_out, reply)
        try:
            if not await self.publish(subject, body, reply):
                future.cancel()
                raise Unavailable("the connection to the NATS server is down")
            return await future
        finally:
            timer.cancel()
            del self._requests[reply]

    def _time_out(self, reply: str) -> None:
        subject, future = self._requests[reply]
        if not future.done():
            future.set_exception(Unavailable(f"no reply in time on {subject}"))

    async def _on_reply(self, message: Msg) -> None:
        subject, future = self._requests.get(message.subject, ("", None))
        if future is None or future.done():
            return
        if message.headers and message.headers.get("Status") == "503":
            future.set_exception(NoResponders(f"nobody listens on {subject}"))
        else:
            future.set_result(message)

    def _fail_requests(self, error: ReactorError, only: Callable[[str], bool]) -> None:
        for subject, future in self._requests.values():
            if not future.done() and only(subject):
                future.set_exception(error)

    async def _on_error(self, error: Exception) -> None:
        self._last_error = error
        # A refused publish is reported only here; unreported, it would look like a time-out.
        text = str(error).lower().removeprefix("nats: ")
        if "permissions violation" in text:
            denied = Denied(f"The NATS server refused this user: {text}. Check its permissions.")
            self._fail_requests(denied, lambda subject: f'"{subject.lower()}"' in text)

    async def _connect(self) -> None:
        endpoint = self._locate()
        urls = list(endpoint.urls)
        secrets.SystemRandom().shuffle(urls)
        for url in urls:
            with contextlib.suppress(Unavailable):
                return await self._connect_to(endpoint, url)
        cause = str(self._last_error).removeprefix("nats: ") or "no answer in time"
        if "authorization" in cause.lower():
            raise Denied(f"The NATS server at {endpoint.shown} refused these credentials.")
        raise Unavailable(f"Cannot reach the NATS server at {endpoint.shown}: {cause}")

    async def _connect_to(self, endpoint: Endpoint, url: str) -> None:
        connection = Connection()

        async def on_closed() -> None:
            if self._connection is connection:
                self._on_lost()

        options: dict[str, Any] = endpoint.options() | {"servers": [url]}
        try:
            await connection.connect(
                **options,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=2,
                ping_interval=5,
                error_cb=self._on_error,
                closed_cb=on_closed,
            )
        except _CONNECTION_ERRORS as error:
            if not isinstance(error, nats.errors.NoServersError):
                self._last_error = error
            raise Unavailable(str(error)) from None
        self._connection = connection
        self.max_payload = connection.max_payload
        version = connection.connected_server_version
        self.server_version = f"{version.major}.{version.minor}.{version.patch}"
        for subject, (handler, group) in list(self._handlers.items()):
            await self.subscribe(subject, handler, group)

    def _on_lost(self) -> None:
        self._connection = None
        self._subscriptions.clear()
        self._fail_requests(Unavailable("the connection to the NATS server broke"), lambda _: True)
        if not self._closed:
            self._reconnecting = asyncio.create_task(self._reconnect())

    async def _reconnect(self) -> None:
        for failures in itertools.count():
            await asyncio.sleep(min(0.02 * (failures + 1), 1.0))
            with contextlib.suppress(ReactorError):
                await self._connect()
                return
