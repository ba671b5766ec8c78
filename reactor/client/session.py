"""One client's conversation with the log and the reactors: appends, results and reads."""

import asyncio
import contextlib
import itertools
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from nats.aio.msg import Msg

from reactor.client.forgotten import Forgotten
from reactor.client.masking import Masking
from reactor.home import Home
from reactor.obligation import Obligation
from reactor.protocol import EntryResult, Settled, Subjects, Watch
from reactor.reads import (
    GetObligation,
    GetResults,
    Read,
)
from reactor.tasks import Tasks
from signalstream import errors
from signalstream.entries import FORMAT_VERSION, Entry, Report
from signalstream.errors import BadInput, NotFound, ReactorError, Unavailable
from signalstream.link import Denied, NoResponders
from signalstream.log import Log
from signalstream.signals import HOST_SOURCES, WITHIN, Signal
from signalstream.subjects import fact_lane
from signalstream.wire import read_entry, write_entry
from signalstream.writer import Writer

T = TypeVar("T")

current_obligation: ContextVar[str | None] = ContextVar("current_obligation", default=None)
"""Set while a handler runs. A program has `REACTOR_OBLIGATION` instead."""

PATIENCE_SECONDS = 30.0
_HOP_SECONDS = 10.0
_ABSENT_SECONDS = 0.5
_read_results = msgspec.json.Decoder(list[EntryResult]).decode

_IDS_A_MESSAGE = 2000
_NEAR_SECONDS = 2.0
_read_settled = msgspec.json.Decoder(Settled).decode


class _Submission:
    """Entries that were submitted together, and what has been heard of them."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        self.answers: asyncio.Future[list[EntryResult]] = asyncio.get_running_loop().create_future()
        self._heard: dict[str, EntryResult] = {}

    def hear(self, result: EntryResult) -> None:
        self._heard[result.id] = result
        if len(self._heard) == len(self.ids) and not self.answers.done():
            self.answers.set_result([self._heard[entry_id] for entry_id in self.ids])


class Session:
    def __init__(self, log: Log, tasks: Tasks, home: Home, is_starting: Callable[[], bool]) -> None:
        self.log, self.link, self.tasks = log, log.link, tasks
        self.subjects = Subjects(log.space)
        log.is_being_replaced = lambda: (
            home.erasing_folder(log.space).exists() and home.is_occupied()
        )
        self.writer = Writer(log)
        self.masking = Masking(home, log.link, self.subjects)
        self.forgotten = Forgotten(log, self.read)
        self.acknowledged = 0
        """The last log message of this client's that JetStream has acknowledged."""
        self.before_close: set[Callable[[], Awaitable[None]]] = set()
        """Duty loops put their hand-back here, so that it runs while the link is still open."""
        self._is_starting = is_starting
        self._within = os.environ.get("REACTOR_OBLIGATION")
        self._caller = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._unanswered: dict[str, dict[str, _Submission]] = {}

    def new_id(self) -> str:
        return f"{self._caller}-{next(self._numbers)}"

    def with_parent(self, signals: Iterable[Signal]) -> Iterable[Signal]:
        """Marks the requests that are made from inside an attempt. A host's history holds none."""
        within = current_obligation.get() or self._within
        if not within:
            return signals
        return (
            replace(signal, unknown={WITHIN: within} | (signal.unknown or {}))
            if signal.kind == "received" and signal.source not in HOST_SOURCES
            else signal
            for signal in signals
        )

    async def append(self, lane: str, *bodies: bytes) -> int:
        sequence = await self.writer.write(lane, *bodies)
        if sequence > self.acknowledged:
            self.acknowledged = sequence
        return sequence

    async def append_signals(self, signals: Iterable[Signal]) -> list[int]:
        """In their order, masked. A repeat of one that was erased is left out."""
        masked = self.masking.signals(self.with_parent(await self.forgotten.without(signals)))
        entries = [(fact_lane(signal.source), write_entry(signal)) for signal in masked]
        await self.masking.hand_over()
        sequences = await self.writer.write_all(entries)
        self.acknowledged = max([self.acknowledged, *sequences])
        return sequences

    async def submit(
        self, lane: str, entries: Sequence[Entry], on_logged: Callable[[], None] | None = None
    ) -> list[EntryResult]:
        """Logs entries and waits for the fold's answers, for as long as that takes.

        An entry that is submitted again keeps its id, and so gets its first answer.
        """
        for entry in entries:
            entry.v, entry.id, entry.caller = (
                FORMAT_VERSION,
                entry.id or self.new_id(),
                self._caller,
            )
            self.masking.entry(entry)
        bodies = list(map(write_entry, entries))
        for entry, body in zip(entries, bodies, strict=True):
            # The fold would quarantine a bad entry, and then never answer. A plain report is
            # the hot path, and has no field that a user could make invalid.
            if type(entry) is not Report or entry.to or (entry.verdict and entry.verdict.receipt):
                read_entry(lane, body)
        if lane not in self._unanswered:
            await self._listen(lane)
        unanswered, submission = (
            self._unanswered[lane],
            _Submission([entry.id for entry in entries]),
        )
        unanswered |= dict.fromkeys(submission.ids, submission)
        try:
            await self.append(lane, *bodies)
            if on_logged:
                on_logged()
            return await self.tasks.wait_for(submission.answers)
        finally:
            for entry_id in submission.ids:
                del unanswered[entry_id]

    async def read(self, read: Read[T]) -> T:
        return await self.request(self.subjects.read(read.name), read.returns(), read)

    async def request(self, subject: str, shape: type[T], arguments: object) -> T:
        try:
            body = msgspec.json.encode(arguments)
        except UnicodeError:
            raise BadInput("An argument is not valid Unicode text. Check its encoding.") from None
        began = time.monotonic()
        while True:
            try:
                return msgspec.json.decode(await self._exchange(subject, body), type=shape)
            except Unavailable as error:
                waited = time.monotonic() - began
                is_absent = isinstance(error, NoResponders) and waited > _ABSENT_SECONDS
                if is_absent and not self._is_starting():
                    raise Unavailable(
                        f"No reactor is running for the space {self.log.space!r}. "
                        "Start one with `reactor up`."
                    ) from None
                if waited > PATIENCE_SECONDS or self.link.closed:
                    raise Unavailable(
                        f"The reactor did not answer: {error}. See what `reactor up` prints."
                    ) from None
                await asyncio.sleep(0.05)

    async def _exchange(self, subject: str, body: bytes) -> bytes:
        parts = []
        while True:
            reply = await self.link.request(subject, body, _HOP_SECONDS)
            head, _, part = reply.data.partition(b"\n")
            status, _, detail = head.decode().partition(" ")
            if status == "error":
                raise getattr(errors, detail, ReactorError)(part.decode())
            parts.append(part)
            if status == "done":
                return b"".join(parts)
            subject, body = detail, b""

    async def _listen(self, lane: str) -> None:
        unanswered: dict[str, _Submission] = {}
        self._unanswered[lane] = unanswered

        async def on_results(message: Msg) -> None:
            _deliver(unanswered, _read_results(message.data))

        subject = self.subjects.results(lane, self._caller)
        # A user who may not hear the results is refused the write too, or asks for them below.
        self.link.on_denied(subject, lambda _: None)
        await self.link.subscribe(subject, on_results)
        self.tasks.spawn(self._ask_for_missed(lane, unanswered))

    async def _ask_for_missed(self, lane: str, unanswered: dict[str, _Submission]) -> None:
        """A result is pushed once, and is missed if the reactor or the connection was down."""
        while True:
            earlier = list(unanswered)
            await asyncio.sleep(0.5)
            if missed := [entry_id for entry_id in earlier if entry_id in unanswered][:5000]:
                try:
                    _deliver(unanswered, await self.read(GetResults(lane, missed)))
                except Denied as denied:
                    _fail((submission.answers for submission in unanswered.values()), denied)
                except ReactorError:
                    continue


def _deliver(unanswered: dict[str, _Submission], results: list[EntryResult]) -> None:
    for result in results:
        if submission := unanswered.get(result.id):
            submission.hear(result)


def _fail(futures: Iterable[asyncio.Future[T]], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)


class Watcher:
    """Waits that begin together share one message. All are repeated each second, for failover."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inbox = f"{session.link.inbox}.settled"
        self._waiting: dict[str, list[asyncio.Future[Obligation]]] = {}
        self._unsent: list[str] = []
        self._deadlines: dict[asyncio.Future[Obligation], float] = {}
        self._is_listening = False
        session.link.on_denied(session.subjects.watch, self._on_denied)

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

        future.get_loop().call_at(self._deadlines.pop(future), _fail, [future], TimeoutError())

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
            _fail(self._waiting.get(obligation_id, ()), _not_found(obligation_id))

    def _on_denied(self, error: Denied) -> None:
        _fail(itertools.chain.from_iterable(self._waiting.values()), error)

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
