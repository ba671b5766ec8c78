"""A NATS connection that comes back by itself, wherever the server now is."""

import asyncio
import contextlib
import itertools
import math
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from signalstream.endpoint import Endpoint
from signalstream.errors import BadInput, ReactorError, Unavailable
from signalstream.nats_patches import PatchedConnection
from signalstream.subjects import token

Handler = Callable[[Msg], Awaitable[None]]
INBOX_PREFIX = "_INBOX."
_CONNECTION_ERRORS = (OSError, TimeoutError, nats.errors.Error)
# A local server that has just restarted may refuse its old credential for a moment.
_REFUSED_LOGINS = 10
# Longer than a cluster takes to choose a leader.
_CUT_OFF_SECONDS = 12.0
# A server that refuses a login hangs up, and the reset can overtake its reason.
_TRIES_AFTER_RESET = 8
_RESET = "it hung up during the login, as it does on a wrong credential or TLS certificate"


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
        self._connection: PatchedConnection | None = None
        self._handlers: dict[str, tuple[Handler, str]] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._requests: dict[str, tuple[str, asyncio.Future[Msg]]] = {}
        self._numbers = itertools.count()
        self._reconnecting: asyncio.Task[None] | None = None
        self.closed = False
        self._last_error: Exception | None = None
        self._on_denied: list[tuple[str, Callable[[Denied], None]]] = []
        self._denial: Denied | None = None
        """Why nothing can work on this link: a refused login, or a subscription it needs."""
        self._url, self.is_clustered = "", False
        self._first_doubt = self._last_doubt = -math.inf
        self.inbox = ""
        self.max_payload = 0
        self.server_version = ""

    async def open(self) -> None:
        user = self._locate().login_name or "any"
        self.inbox = f"{INBOX_PREFIX}{token(user)}.{secrets.token_hex(8)}"
        self._handlers[f"{self.inbox}.reply.*"] = (self._on_reply, "")
        await self._connect()
        # Deaf to replies, a client would take a write that was stored for one that was refused.
        if connection := self._connection:
            with contextlib.suppress(*_CONNECTION_ERRORS):
                # Twice, because the first ping overtakes the subscription.
                await connection.flush()
                await connection.flush()
        if self._denial:
            await self.close()
            raise self._denial

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and not self._connection.is_closed

    def on_denied(self, subject: str, callback: Callable[[Denied], None]) -> contextlib.ExitStack:
        """Reports refusals of a subject that gets no reply, until the result is closed.

        A subject that ends in a dot stands for all below it.
        """
        self._on_denied.append((subject, callback))
        stack = contextlib.ExitStack()
        stack.callback(self._on_denied.remove, (subject, callback))
        return stack

    async def close(self) -> None:
        self.closed = True
        if self._reconnecting:
            self._reconnecting.cancel()
            await asyncio.wait([self._reconnecting])
        if self._connection:
            with contextlib.suppress(*_CONNECTION_ERRORS):
                await self._connection.close()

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
            # nats-py skips its callback when it fails to flush to a connection that has broken.
            if self._connection and self._connection.is_closed:
                self._on_lost()
            return False
        return True

    async def request(self, subject: str, body: bytes, timeout: float) -> Msg:
        if self._denial:
            raise self._denial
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

    def doubt(self) -> None:
        """Notes that the log or the reactors were out of reach. If that lasts, it moves on.

        A server that is cut off from its cluster still answers pings, and would keep its clients.
        """
        now = time.monotonic()
        if now - self._last_doubt > _CUT_OFF_SECONDS / 2:
            self._first_doubt = now
        self._last_doubt = now
        is_lasting = now - self._first_doubt > _CUT_OFF_SECONDS
        if is_lasting and self.is_clustered and self._connection:
            self._first_doubt = now
            self._on_lost(abandoned=self._connection)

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
        if "permissions violation" not in text:
            return
        denied = Denied(
            f"The NATS server refused this user: {text}. "
            "Connect as a user who may do that, or add the subject to this one's permissions."
        )
        self._fail_requests(denied, lambda subject: _names(text, subject))
        callbacks = [call for subject, call in self._on_denied if _names(text, subject)]
        for callback in callbacks:
            callback(denied)
        if not callbacks and "for subscription" in text:
            self._deny_all(denied)

    def _deny_all(self, denied: Denied) -> None:
        self._denial = denied
        self._fail_requests(denied, lambda _: True)
        for _, callback in self._on_denied:
            callback(denied)

    async def _connect(self) -> None:
        endpoint = self._locate()
        urls = list(endpoint.urls)
        secrets.SystemRandom().shuffle(urls)
        # The server that was just lost is the least likely to work.
        urls.sort(key=lambda url: url == self._url)
        self.is_clustered = len(urls) > 1
        causes = []
        for url in urls:
            for _ in range(_TRIES_AFTER_RESET):
                with contextlib.suppress(Unavailable):
                    return await self._connect_to(endpoint, url)
                if not isinstance(self._last_error, ConnectionResetError | BrokenPipeError):
                    cause = str(self._last_error).removeprefix("nats: ") or "no answer in time"
                    break
            else:
                cause = _RESET
            causes.append(cause)
        raise _connection_failure(endpoint, "; ".join(dict.fromkeys(causes)))

    async def _connect_to(self, endpoint: Endpoint, url: str) -> None:
        connection = PatchedConnection()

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
            if not connection.is_connected:
                raise ConnectionResetError
        except _CONNECTION_ERRORS as error:
            if not isinstance(error, nats.errors.NoServersError):
                self._last_error = error
            # nats-py leaves the socket of a failed handshake open.
            await _hang_up(connection)
            raise Unavailable(str(error)) from None
        self._connection, self._url, self._denial = connection, url, None
        self.max_payload = connection.max_payload
        version = connection.connected_server_version
        self.server_version = f"{version.major}.{version.minor}.{version.patch}"
        for subject, (handler, group) in list(self._handlers.items()):
            await self.subscribe(subject, handler, group)

    def _on_lost(self, abandoned: PatchedConnection | None = None) -> None:
        self._connection = None
        self._subscriptions.clear()
        self._fail_requests(Unavailable("the connection to the NATS server broke"), lambda _: True)
        if not self.closed:
            self._reconnecting = asyncio.create_task(self._reconnect(abandoned))

    async def _reconnect(self, abandoned: PatchedConnection | None) -> None:
        if abandoned:
            await _hang_up(abandoned)
        refusals = 0
        # Not left to cancellation alone, which a `wait_for` in the handshake can swallow.
        for failures in itertools.takewhile(lambda _: not self.closed, itertools.count()):
            await asyncio.sleep(min(0.02 * (failures + 1), 1.0))
            try:
                await self._connect()
                break
            except Denied as denied:
                refusals += 1
                if refusals >= _REFUSED_LOGINS:
                    self._deny_all(denied)
            except ReactorError:
                continue


async def _hang_up(connection: PatchedConnection) -> None:
    with contextlib.suppress(Exception):
        async with asyncio.timeout(1):
            await connection.close()


def _names(violation: str, subject: str) -> bool:
    return f'"{subject.lower()}' + ("" if subject.endswith(".") else '"') in violation


def _connection_failure(endpoint: Endpoint, cause: str) -> ReactorError:
    if "authorization" in cause.lower():
        return Denied(
            f"The NATS server at {endpoint.shown} refused these credentials. "
            "Check the user and password in the URL, or the file in REACTOR_NATS_CREDS."
        )
    if any(word in cause.lower() for word in ("ssl", "tls", "secure")):
        cause += ". Check its TLS against REACTOR_NATS_CA, REACTOR_NATS_CERT and REACTOR_NATS_KEY."
    return Unavailable(f"Cannot reach the NATS server at {endpoint.shown}: {cause}")
