"""Waits for obligations to become final or blocked."""

import asyncio
import contextlib

import msgspec
from nats.aio.msg import Msg

from reactor.client.session import Session
from reactor.obligation import Obligation
from reactor.protocol import Settled, Watch
from reactor.reads import (
    GetObligation,
)
from signalstream.errors import NotFound, ReactorError

_IDS_A_MESSAGE = 2000
_NEAR_SECONDS = 2.0
_read_settled = msgspec.json.Decoder(Settled).decode


class Watcher:
    """Waits that begin together share one message. All are repeated each second, for failover."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inbox = f"{session.link.inbox}.settled"
        self._waiting: dict[str, list[asyncio.Future[Obligation]]] = {}
        self._unsent: list[str] = []
        self._deadlines: dict[asyncio.Future[Obligation], float] = {}
        self._is_listening = False
        session.link.on_denied(session.subjects.watch, self._fail)

    async def wait(self, obligation_id: str, timeout: float | None) -> Obligation:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Obligation] = loop.create_future()
        if timeout is not None:
            self._deadlines[future] = loop.time() + timeout
            if timeout < _NEAR_SECONDS:
                self._arm(future)
        futures = self._waiting.setdefault(obligation_id, [])
        futures.append(future)
        if not self._unsent:
            self._session.tasks.spawn(self._send_new())
        self._unsent.append(obligation_id)
        try:
            return await self._session.tasks.wait_for(future)
        finally:
            self._deadlines.pop(future, None)
            futures.remove(future)
            if not futures:
                del self._waiting[obligation_id]

    async def _send_new(self) -> None:
        if not self._is_listening:
            self._is_listening = True
            await self._session.link.subscribe(self._inbox, self._on_settled)
            self._session.tasks.spawn(self._repeat())
        ids, self._unsent = self._unsent, []
        await self._send(ids)

    async def _repeat(self) -> None:
        while True:
            await asyncio.sleep(1)
            near = asyncio.get_running_loop().time() + _NEAR_SECONDS
            for future in [f for f, deadline in self._deadlines.items() if deadline < near]:
                self._arm(future)
            await self._send(list(self._waiting))

    def _arm(self, future: asyncio.Future[Obligation]) -> None:
        """Most waits end long before their deadline, so only a near one gets a timer."""

        def time_out() -> None:
            if not future.done():
                future.set_exception(TimeoutError())

        future.get_loop().call_at(self._deadlines.pop(future), time_out)

    async def _send(self, ids: list[str]) -> None:
        session = self._session
        for start in range(0, len(ids), _IDS_A_MESSAGE):
            watch = Watch(ids[start : start + _IDS_A_MESSAGE], session.acknowledged)
            body = msgspec.json.encode(watch)
            await session.link.publish(session.subjects.watch, body, self._inbox)

    async def _on_settled(self, message: Msg) -> None:
        if not message.data:
            self._session.link.doubt()
            return
        settled = _read_settled(message.data)
        for obligation in settled.obligations:
            self._resolve(obligation)
        for obligation_id in settled.too_large:
            self._session.tasks.spawn(self._fetch(obligation_id))
        for obligation_id in settled.unknown:
            for future in self._waiting.get(obligation_id, ()):
                if not future.done():
                    future.set_exception(_not_found(obligation_id))

    def _fail(self, error: ReactorError) -> None:
        for futures in self._waiting.values():
            for future in futures:
                if not future.done():
                    future.set_exception(error)

    def _resolve(self, obligation: Obligation) -> None:
        for future in self._waiting.get(obligation.id, ()):
            if not future.done():
                future.set_result(obligation)

    async def _fetch(self, obligation_id: str) -> None:
        with contextlib.suppress(ReactorError):
            self._resolve(await self._session.read(GetObligation(obligation_id)))


def _not_found(obligation_id: str) -> NotFound:
    return NotFound(
        f"No obligation has the id {obligation_id!r}. A request to an agent who is not in the "
        "policy's `agents` list opens a reconciliation for ops instead; see `reactor queue`."
    )
