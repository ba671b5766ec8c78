"""The reactor's main loop: read the log, fold it, tell the callers, commit."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import structlog

from omega.judge import SecondJudge
from reactor.fold.clock import JITTER
from reactor.memory.service import MemoryService
from reactor.protocol import Subjects
from reactor.replica.replica import Replica
from reactor.replica.turn_cache import TurnCache
from reactor.service.corrections import PendingCorrections
from reactor.service.judge import Judging, Originals
from reactor.service.notifier import Notifier, granted
from reactor.service.presence import Presence
from reactor.tasks import Tasks, heartbeat
from signalstream.entries import FORMAT_VERSION, Entry, Tick
from signalstream.erasures import is_closing
from signalstream.errors import Unavailable
from signalstream.log import Log, Message
from signalstream.reader import Reader
from signalstream.subjects import CONTROL, ERASURES
from signalstream.wire import write_entry
from signalstream.writer import Writer

logger = structlog.get_logger()

_STALLED_SECONDS = 3.0
_REJECTIONS_LOGGED = 5
_BUSY_RATE = 5_000


class TextErased(Exception):
    """The log was written again, so the store and the fold hold text that it does not."""


class Service:
    def __init__(
        self,
        log: Log,
        replica: Replica,
        tasks: Tasks,
        memory_service: MemoryService,
        corrections_file: Path,
        second_judge: SecondJudge | None = None,
        erased_up_to: int = 0,
    ) -> None:
        self._erased_up_to = erased_up_to
        self.log, self.replica, self.tasks = log, replica, tasks
        self.memory_service = memory_service
        self.subjects = Subjects(log.space)
        self.originals = Originals(memory_service.planner.redactor)
        self.cache = TurnCache(replica)
        self.still = asyncio.Lock()
        """Whoever holds it sees no entry folded, and no thread's turns forgotten."""
        self.notifier = Notifier(log.link, self.subjects, memory_service.planner, self.cache.turns)
        self.presence = Presence(replica.ledger, replica.database.path)
        self._writer = Writer(log)
        self._judging = Judging(self.originals, second_judge, tasks, self.append, self.reach)
        self._corrections = PendingCorrections(corrections_file, replica.ledger)
        self._entry_ids = map(f"{secrets.token_hex(6)}-{{}}".format, itertools.count())
        self._progress = asyncio.Event()
        self.is_caught_up = False
        self._committing: asyncio.Task[None] | None = None
        self._entries_seen = replica.ledger.counts.entries
        self._ticking: asyncio.Task[None] | None = None
        self._skew = timedelta()
        """How far the server's clock was ahead of this machine's at the last tick."""

    async def follow(self) -> None:
        """Runs until it is cancelled or the log cannot be trusted."""
        with heartbeat(self._beat), contextlib.closing(self._judging.workers):
            async with Reader(self.log, self.replica.position) as reader:
                while True:
                    if messages := await reader.read():
                        if any(map(self._is_new_erasure, messages)):
                            raise TextErased
                        await self._fold(messages)

    def _is_new_erasure(self, message: Message) -> bool:
        is_new = message.lane == ERASURES and message.position.sequence > self._erased_up_to
        return is_new and not is_closing(message)

    async def catch_up(self) -> None:
        """Until then it writes nothing: the verdicts and ticks it would write may lie ahead."""
        while not self.is_caught_up:
            try:
                await self.reach(await self.log.end())
                self.is_caught_up = True
            except Unavailable:
                await asyncio.sleep(0.2)
        async with self.still:
            await self._judge()

    async def reach(self, sequence: int) -> None:
        while self.replica.position.sequence < sequence:
            await self._progress.wait()

    async def see_all_writes(self) -> None:
        """Waits for all that was acknowledged before the call, and for the verdicts on it."""
        await self.reach(await self.log.end())
        await self.see_all_verdicts()

    async def see_all_verdicts(self) -> None:
        ledger = self.replica.ledger
        entry = ledger.counts.entries
        # If verdicts cannot be logged, a read still goes ahead, and shows them as awaited.
        with contextlib.suppress(TimeoutError):
            while not self._judging.is_done_up_to(ledger, entry):
                await asyncio.wait_for(self._progress.wait(), _STALLED_SECONDS)

    async def append(self, entries: Iterable[Entry]) -> int:
        """Keeps trying until the log has them; returns the last sequence."""
        bodies = []
        for entry in entries:
            entry.v, entry.id = FORMAT_VERSION, next(self._entry_ids)
            bodies.append((CONTROL, write_entry(entry)))
        while True:
            try:
                return max(await self._writer.write_all(bodies), default=0)
            except Unavailable as error:
                logger.warning("write_delayed", cause=str(error))

    async def _fold(self, messages: list[Message]) -> None:
        ledger = self.replica.ledger
        async with self.still:
            applied = self.replica.apply(messages)
            self.memory_service.planner.notice(applied.changes.obligations.values())
            self._corrections.notice(applied.changes.obligations)
            if applied.results:
                await self.cache.fetch(
                    granted(ledger, (result for _, _, result in applied.results))
                )
            await self.notifier.tell(ledger, applied)
            if self.is_caught_up:
                await self._judge()
            self.cache.make_room()
        if self.is_caught_up:
            for bad in applied.changes.rejections[:_REJECTIONS_LOGGED]:
                logger.warning("quarantined", sequence=bad.sequence, reason=bad.reason)
        progress, self._progress = self._progress, asyncio.Event()
        progress.set()
        await self.replica.commit_if_full()

    async def _judge(self) -> None:
        ledger = self.replica.ledger
        if ledger.unjudged:
            await self.cache.fetch([record for record in ledger.unjudged if record.answers])
            self._judging.judge_waiting_answers(ledger, self.cache.turns)

    def _beat(self) -> None:
        self.notifier.forget_the_silent()
        self._judging.workers.end_if_idle()
        self.presence.review(self.log.link.is_connected)
        # With this many entries a second, commits start by size, which costs less.
        entries, self._entries_seen = self._entries_seen, self.replica.ledger.counts.entries
        is_busy = self._entries_seen - entries > _BUSY_RATE
        if self.replica.is_dirty and _is_free(self._committing) and not is_busy:
            self._committing = self.tasks.spawn(self.replica.commit())
        if self.is_caught_up:
            self.memory_service.beat(self._entries_seen - entries)
            if due := self._corrections.take_due():
                self.tasks.spawn(self.append(due))
            if _is_free(self._ticking) and self._needs_tick():
                self._ticking = self.tasks.spawn(self.tick_if_needed())

    def _needs_tick(self) -> bool:
        """A deadline has passed, or log time is ahead of the server's clock."""
        ledger, now = self.replica.ledger, datetime.now(UTC) + self._skew
        lead = ledger.now - min(now, self.replica.position.stamp)
        return (lead > JITTER and ledger.rules > 1) or ledger.deadlines.has_passed(now)

    async def tick_if_needed(self) -> None:
        with contextlib.suppress(Unavailable):
            await self.reach(await self.log.end())
            if self._needs_tick():
                before, sequence = self.replica.ledger.now, await self.append([Tick()])
                now, stamp = datetime.now(UTC), await self.log.stamp_of(sequence)
                self._skew = stamp - now if stamp and abs(stamp - now) > JITTER / 2 else timedelta()
                await self.reach(sequence)
                if stamp and before - stamp > JITTER:
                    seconds = round((before - stamp).total_seconds())
                    logger.warning("log_time_turned_back", seconds=seconds)


def _is_free(task: asyncio.Task[None] | None) -> bool:
    return task is None or task.done()
