"""`connect()` and the client that it gives."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from omega.forecast.outlook import Outlook
from reactor.attempt_logs import LogReader
from reactor.changes import Change, ChangePage, Topic
from reactor.client.session import PATIENCE_SECONDS, Session, Watcher
from reactor.explain import Explanation
from reactor.fold.records import id_conflict
from reactor.fold.transitions import Refused
from reactor.health import Health
from reactor.home import Home, given_endpoint
from reactor.obligation import WORK, Obligation, request_id
from reactor.protocol import Table
from reactor.reads import (
    GetAgents,
    GetChanges,
    GetExplanation,
    GetHealth,
    GetObligation,
    GetOutlook,
    GetPolicy,
    GetQueue,
    GetRejections,
    GetTable,
    Read,
)
from reactor.sql import PAGES
from reactor.tasks import Tasks
from signalstream.entries import (
    FORMAT_VERSION,
    ActionName,
    Entry,
    OperatorAction,
    Pause,
    answer_digest,
)
from signalstream.errors import BadInput, Unavailable
from signalstream.link import Denied, Link
from signalstream.log import Log
from signalstream.signals import DEFAULT_SOURCE, Contract, Signal
from signalstream.subjects import CONTROL, fact_lane
from signalstream.wire import read_signal, write_entry

T = TypeVar("T")
_ID_LENGTH = len(request_id("", "", ""))
_LOOK_SECONDS = 0.5
_LOG_SECONDS, _LAST_LOOKS = 0.2, 8


class ReadSource(Protocol):
    async def read(self, read: Read[T]) -> T: ...


class Client:
    """Get one from `connect()`. It is safe to share among the tasks of one event loop.

    A read sees every write that was acknowledged before it. An id may be a unique prefix.
    """

    def __init__(self, home: Home, source: ReadSource) -> None:
        self.home, self._source = home, source

    @cached_property
    def session(self) -> Session:
        """For the other parts of Signal Reactor. A client of a stopped reactor's store has none."""
        if not isinstance(self._source, Session):
            raise self.home.no_reactor()
        return self._source

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher(self.session)

    async def ask(
        self,
        agent: str,
        text: str,
        *,
        contract: Contract | None = None,
        sender: str = "user",
        thread: str | None = None,
        priority: int = 0,
        due: datetime | None = None,
        source: str = DEFAULT_SOURCE,
        after: Iterable[str] = (),
        key: str | None = None,
        expects_reply: bool = True,
    ) -> str:
        """Opens one request, and returns its obligation's id once the log holds it.

        It waits for the obligations in `after` to complete. An id may be a unique prefix.
        With a `key` it is safe to repeat: the same request gives the same obligation.
        """
        if key == "":
            raise BadInput("The key is empty, so it would tell no request from another.")
        if not agent:
            raise BadInput("A request needs the name of the agent who is to do it.")
        message = self.session.new_id() if key is None else key
        signal = Signal(
            v=FORMAT_VERSION,
            id=message,
            source=source,
            kind="received",
            thread=thread or message,
            sender=sender,
            to=agent,
            text=text,
            contract=contract,
            priority=priority,
            due=due,
            expects_reply=expects_reply,
        )
        if after:
            causes = [after] if isinstance(after, str) else after
            signal.after_obligations = [await self._whole_id(cause) for cause in causes]
        if key is not None and not list(await self.session.forgotten.without([signal])):
            return request_id(signal.thread, message, agent)
        signals, is_new = self.session.with_parent([signal]), not thread and key is None
        body = write_entry(*self.session.masking.signals(signals, is_new_thread=is_new))
        sequence = await self.session.append(fact_lane(read_signal(body).source), body)
        if key is not None:
            await self._refuse_conflict(key, sequence)
        return request_id(signal.thread, message, agent)

    async def _refuse_conflict(self, key: str, sequence: int) -> None:
        with suppress(Unavailable, Denied):
            for rejection in await self.read(GetRejections(sequence, sequence)):
                if rejection.reason == id_conflict(key):
                    raise BadInput(
                        f"The key {key!r} was used for a different request, so this one was not "
                        "opened. Give it a key of its own."
                    )

    async def reply(
        self,
        obligation_id: str,
        text: str,
        *,
        by: str | None = None,
        seen: str | None = None,
        revision: int | None = None,
    ) -> str:
        """Answers the question that blocks the work, or its delegate, and returns that one's id.

        `seen` and `revision` are as for `act`. With a `revision`, name the obligation that asks.
        """
        if not text.strip():
            raise BadInput("The reply is empty. Say what the agent needs to know.")
        work = await (self.at_work if revision is None else self.obligation)(obligation_id)
        return await self.act("reply", work.id, reason=text, by=by, seen=seen, revision=revision)

    async def logs(self, obligation_id: str, *, follow: bool = False) -> AsyncIterator[str]:
        """What its attempts printed in this home. With `follow`, more until the work rests."""
        work = await self.at_work(obligation_id)
        reader, last_looks = LogReader(self.home, work.id), _LAST_LOOKS
        is_live = follow and _may_run(work)
        while True:
            if text := await asyncio.to_thread(reader.read):
                yield text
            # An agent that was stopped takes a moment to end.
            last_looks -= not _may_run(work)
            if not is_live or last_looks < 0 or work.state == "completed":
                return
            await asyncio.sleep(_LOG_SECONDS)
            with suppress(Unavailable):
                work = await self.obligation(work.id)

    async def watch(
        self, agent: str | None = None, *, only: Iterable[Topic] = (), after: int | None = None
    ) -> AsyncIterator[Change]:
        """Each change from now on, or since the one whose `cursor` is `after`, for ever."""
        async for page in self.pages_of_changes(GetChanges(after, agent, list(only))):
            for change in page.changes:
                yield change

    async def wait(self, obligation_id: str, timeout: float | None = None) -> Obligation:
        """The obligation, once it is final or blocked. Raises TimeoutError after `timeout` s.

        For a message that continued earlier work, it is that work.
        """
        if len(obligation_id) == _ID_LENGTH:
            work = await self._watcher.wait(obligation_id, timeout)
        else:
            async with asyncio.timeout(timeout):
                work = await self._watcher.wait((await self.obligation(obligation_id)).id, None)
        return await self.wait(work.continues, timeout) if work.continues else work

    async def emit(self, signals: Iterable[Mapping[str, Any]]) -> None:
        """Publishes signals in order. If one is not valid, it raises BadInput and sends none."""
        checked = []
        for number, fields in enumerate(signals, start=1):
            try:
                signal = read_signal(msgspec.json.encode(fields))
                write_entry(signal)
                checked.append(signal)
            except (BadInput, TypeError, ValueError, RecursionError) as error:
                raise BadInput(f"Signal {number}: {error}") from None
        await self.session.append_signals(checked)

    async def act(
        self,
        action: ActionName,
        obligation_id: str,
        *,
        reason: str,
        to: str | None = None,
        by: str | None = None,
        seen: str | None = None,
        revision: int | None = None,
    ) -> str:
        """Records an operator's action, or raises Refused.

        Returns the id of the obligation that it opened (delegate, reopen), else of the one named.
        `seen` is the agent's reply as you read it. If a newer one has come, this is refused.
        `revision` is the obligation's as you read it. If it has changed since, this is refused.
        """
        if not reason.strip():
            raise BadInput(f"To {action} an obligation, give a reason: it goes on record.")
        obligation_id = await self._whole_id(obligation_id)
        entry = OperatorAction(action=action, obligation=obligation_id, reason=reason, to=to, by=by)
        entry.answer = None if seen is None else answer_digest(seen)
        entry.revision = revision
        opened = await self.control(entry)
        if action == "accept":
            # Imported here, as no other command has use for git.
            from omega.workspace.branches.landing import land_attested

            await land_attested(self.home.path, obligation_id)
        return opened or obligation_id

    async def pause(
        self, agent: str, *, reason: str, by: str | None = None, revision: int | None = None
    ) -> None:
        """Stops the agent's claims, on every host. Attempts under way go on to their end."""
        await self.control(Pause(agent=agent, paused=True, reason=reason, by=by, revision=revision))

    async def resume(
        self, agent: str, *, reason: str = "", by: str | None = None, revision: int | None = None
    ) -> None:
        await self.control(
            Pause(agent=agent, paused=False, reason=reason, by=by, revision=revision)
        )

    async def queue(
        self, agent: str | None = None, *, ended: bool = False, limit: int | None = None
    ) -> list[Obligation]:
        """Open obligations in the order they are served; with `ended`, the final ones too."""
        return await self.read(GetQueue(agent, ended, limit))

    async def obligation(self, obligation_id: str) -> Obligation:
        return await self.read(GetObligation(obligation_id))

    async def explain(self, obligation_id: str) -> Explanation:
        return await self.read(GetExplanation(obligation_id))

    async def health(self) -> Health:
        return await self.read(GetHealth())

    async def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of one read-only statement, or of the health query with that name.

        Times come as ISO text, intervals as seconds.
        """
        return (await self.read(GetTable(query))).as_objects()

    async def policy(self) -> dict[str, Any]:
        """The policy in force, in the shape of `reactor.toml`."""
        return await self.read(GetPolicy())

    # What follows is for the other parts of Signal Reactor, and may change in any release.

    async def read(self, read: Read[T]) -> T:
        return await self._source.read(read)

    async def control(self, entry: Entry) -> str | None:
        """Logs an operator's entry, and returns the obligation that it opened, if any."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                result = (await self.session.submit(CONTROL, [entry]))[0].result
        except TimeoutError:
            raise Unavailable(
                "No reactor answered. If the entry reached the log, it takes effect when one "
                "runs: start it with `reactor up`, then check with `reactor explain`."
            ) from None
        if result.refusal:
            raise Refused(result.refusal)
        return result.obligation

    async def query(self, name: str, **values: str | int | None) -> Table:
        """One of the statements in `reactor/sql/pages.sql`."""
        return await self.read(GetTable(PAGES[name], dict(values)))

    async def outlook(self, ids: list[str] | None) -> Outlook | None:
        """Of these obligations, or of all. None with no model, or if this user may not ask."""
        with suppress(Denied):
            return await self.read(GetOutlook(ids))
        return None

    async def until_it_rests(self, obligation_id: str) -> Obligation:
        """Unverifiable work and a blocked delegate do not end `wait`, yet both need a person."""
        while True:
            with suppress(TimeoutError):
                return await self.wait(obligation_id, _LOOK_SECONDS)
            with suppress(Unavailable):
                work = await self.at_work(obligation_id)
                is_unverifiable = (work.state, work.reason) == ("answered", "unverifiable")
                if work.state == "blocked" or is_unverifiable:
                    return work

    async def at_work(self, obligation_id: str) -> Obligation:
        """The obligation that holds the work now: this, the one it continues, or a delegate."""
        work = await self.obligation(obligation_id)
        if work.continues:
            work = await self.obligation(work.continues)
        return await self._furthest_delegate(work)

    async def last_logged(self, obligation_id: str, lines: int) -> str:
        text = "".join([piece async for piece in self.logs(obligation_id)])
        return "\n".join(text.splitlines()[-lines:])

    async def pages_of_changes(self, read: GetChanges) -> AsyncIterator[ChangePage]:
        """Once the first has come, it outlasts a reactor that is down."""
        page = await self.read(read)
        while True:
            yield page
            await asyncio.sleep(0 if page.more else _LOOK_SECONDS)
            read.after, page = page.cursor, ChangePage([], page.cursor, False)
            with suppress(Unavailable):
                page = await self.read(read)

    async def doubt_about(self, agent: str) -> str | None:
        """Says so if no agent is known by that name, and suggests one."""
        with suppress(Denied):
            if agent not in (known := await self.read(GetAgents())):
                hint = f" Did you mean {near!r}?" if (near := similar_name(agent, known)) else ""
                return f"No agent called {agent!r} has had work or a duty loop.{hint}"
        return None

    async def _furthest_delegate(self, obligation: Obligation) -> Obligation:
        if obligation.state == "delegated":
            for child in await self.queue(obligation.delegated_to):
                if child.parent == obligation.id and child.kind in WORK:
                    return await self._furthest_delegate(child)
        return obligation

    async def _whole_id(self, prefix: str) -> str:
        return prefix.lower() if len(prefix) == _ID_LENGTH else (await self.obligation(prefix)).id


def _may_run(work: Obligation) -> bool:
    return work.state == "reviewing" or (work.state == "queued" and work.claimable)


def similar_name(name: str, known: Sequence[str]) -> str | None:
    from difflib import get_close_matches

    by_case = {each.casefold(): each for each in known}
    return next((by_case[n] for n in get_close_matches(name.strip().casefold(), by_case, 1)), None)


@asynccontextmanager
async def connect(
    nats: str | None = None, *, home: str | Path | None = None, space: str | None = None
) -> AsyncIterator[Client]:
    """Connects to the reactor of `home` (default: `REACTOR_HOME`), or to the server at `nats`."""
    place, endpoint = Home(home), given_endpoint(nats)
    link = Link((lambda: endpoint) if endpoint else place.endpoint)

    def is_starting() -> bool:
        instance = None if endpoint else place.instance()
        return bool(instance and instance.space == place.space(space) and place.is_occupied())

    await _open(link, None if endpoint else place)
    try:
        async with Tasks() as tasks:
            session = Session(Log(link, place.space(space)), tasks, place, is_starting)
            try:
                yield Client(place, session)
            finally:
                await asyncio.gather(*(leave() for leave in list(session.before_close)))
                await session.writer.close()
    finally:
        await link.close()


async def _open(link: Link, home: Home | None) -> None:
    """Waits for a reactor that is still starting in the home."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await link.open()
        except Unavailable:
            if os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED"):
                raise Unavailable(
                    "Cannot connect to the reactor: Codex's sandbox has no network, not even "
                    "loopback. Use the tools of `reactor mcp`, which runs outside it."
                ) from None
            instance = home.instance() if home else None
            if home is None or (instance and not instance.own_server and not home.is_occupied()):
                raise
            if not home.is_occupied():
                raise home.no_reactor() from None
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"The reactor in {home.path} is still starting. See what `reactor up` prints."
                ) from None
            await asyncio.sleep(0.05)
