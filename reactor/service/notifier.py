"""Tells those who asked: a claimer its result, a loop its news, a waiter the ending.

The reactor only ever replies. It starts no agent, and hands work to no loop that has not asked.
"""

import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from reactor.fold.earlier_turns import Turns
from reactor.fold.ledger import Ledger
from reactor.fold.pauses import hold_on
from reactor.fold.records import Record, Result
from reactor.memory.planner import Planner
from reactor.protocol import EntryResult, Poll, Settled, Subjects
from reactor.replica.replica import Applied
from reactor.store_reader import grant_of
from signalstream.link import Link

T = TypeVar("T")

_SILENT_SECONDS = 5.0
SETTLED = frozenset({"completed", "suppressed", "blocked"})

_encode = msgspec.json.Encoder().encode


def granted(ledger: Ledger, results: Iterable[Result]) -> list[Record]:
    ids = (obligation for result in results if result.fences for obligation in result.fences)
    return [record for obligation in ids if (record := ledger.open.get(obligation))]


def entry_result(
    ledger: Ledger, planner: Planner, turns: Turns, entry_id: str, result: Result
) -> EntryResult:
    """A lease that has ended since it was granted is left out."""
    if result.fences is None:
        return EntryResult(entry_id, result)
    records = [(ledger.open.get(id_), fence) for id_, fence in result.fences.items()]
    held = [r for r, fence in records if r and r.fence == fence and r.state == "reviewing"]
    more = bool(held) and ledger.queues.head(held[0].agent) is not None
    grants = [grant_of(ledger, record) for record in held]
    for grant, record in zip(grants, held, strict=True):
        grant.earlier = turns.before(record)
    planner.add_plans(grants, held)
    return EntryResult(entry_id, result, grants, more)


class Notifier:
    """Clients repeat their polls and watches every second, so none of this needs to be stored."""

    def __init__(self, link: Link, subjects: Subjects, planner: Planner, turns: Turns) -> None:
        self._turns = turns
        self._link, self._subjects, self._planner = link, subjects, planner
        self._asking: dict[str, dict[str, tuple[Poll, str]]] = {}
        """By agent and holder: its poll, and where to answer it."""
        self._watchers: dict[str, dict[str, float]] = {}
        self._holders: dict[str, tuple[int, str, float]] = {}
        """By obligation: the fence, where to tell its holder, and when that last asked."""

    async def poll(self, ledger: Ledger, agent: str, poll: Poll, reply: str | None) -> None:
        asking = self._asking.setdefault(agent, {})
        asking.pop(poll.holder, None)
        if reply and poll.wants_work and not poll.leaving:
            asking[poll.holder] = poll, reply
        for obligation, fence in poll.leases if reply else ():
            record = ledger.find(obligation)
            if reply and record and record.agent == agent:
                self._holders[obligation] = fence, reply, time.monotonic()
                await self._tell_holder(record)
        await self._offer(ledger, agent)

    async def watch(self, records: Iterable[Record], reply: str) -> None:
        now, settled = time.monotonic(), []
        for record in records:
            if record.state in SETTLED:
                settled.append(record)
            else:
                self._watchers.setdefault(record.id, {})[reply] = now
        await self._settle(reply, settled)

    async def tell(self, ledger: Ledger, applied: Applied) -> None:
        answers: dict[str, list[EntryResult]] = {}
        for lane, entry, result in applied.results:
            subject = self._subjects.results(lane, entry.caller or "")
            answer = entry_result(ledger, self._planner, self._turns, entry.id, result)
            answers.setdefault(subject, []).append(answer)
        for subject, batch in answers.items():
            # A result that is too large for a message is left for its caller to ask for.
            for body, _ in self._fitted(batch):
                if body:
                    await self._link.publish(subject, body)
        if self._holders:
            for obligation in self._holders.keys() & applied.changes.obligations.keys():
                await self._tell_holder(applied.changes.obligations[obligation])
        if self._watchers:
            await self._tell_watchers(applied.changes.obligations.values())
        for agent in list(self._asking):
            await self._offer(ledger, agent)

    def forget_the_silent(self) -> None:
        now = time.monotonic()
        for obligation, replies in list(self._watchers.items()):
            for reply in [r for r, seen in replies.items() if now - seen > _SILENT_SECONDS]:
                del replies[reply]
            if not replies:
                del self._watchers[obligation]
        self._holders = {k: v for k, v in self._holders.items() if now - v[2] <= _SILENT_SECONDS}

    async def _tell_holder(self, record: Record) -> None:
        """A reactor that is behind has not seen the claim yet, and says nothing."""
        fence, reply, _ = self._holders.get(record.id, (0, "", 0))
        is_over = record.fence > fence or (record.fence == fence and record.state != "reviewing")
        if reply and is_over:
            del self._holders[record.id]
            await self._link.publish(reply, f"lost {record.id} {fence}".encode())

    async def _offer(self, ledger: Ledger, agent: str) -> None:
        if self._asking.get(agent) and not ledger.queues.head(agent):
            return
        for poll, reply in self._asking.pop(agent, {}).values():
            hold = hold_on(ledger, agent, poll.budget, datetime.now(UTC))
            body = f"{hold.refusal} {hold.reason}".encode() if hold else b"ready"
            await self._link.publish(reply, body)

    async def _tell_watchers(self, changed: Iterable[Record]) -> None:
        endings: dict[str, list[Record]] = {}
        for record in changed:
            if record.state in SETTLED:
                for reply in self._watchers.pop(record.id, ()):
                    endings.setdefault(reply, []).append(record)
        for reply, records in endings.items():
            await self._settle(reply, records)

    async def _settle(self, reply: str, records: list[Record]) -> None:
        for body, part in self._fitted(records):
            ending = (
                b'{"obligations":%b}' % body if body else _encode(Settled(too_large=[part[0].id]))
            )
            await self._link.publish(reply, ending)

    def _fitted(self, items: list[T]) -> Iterator[tuple[bytes | None, list[T]]]:
        """The items as JSON arrays that each fit in a message; None for one that cannot."""
        if not items:
            return
        body = _encode(items)
        if len(body) <= self._link.max_payload - 64:
            yield body, items
        elif len(items) == 1:
            yield None, items
        else:
            yield from self._fitted(items[: len(items) // 2])
            yield from self._fitted(items[len(items) // 2 :])
