"""One fold with its store: it applies log messages, and commits them with their position."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import msgspec
import numpy as np

from reactor.fold.fold import Fold
from reactor.fold.records import Changes, Result
from reactor.policy.terms import Policy
from reactor.store.database import Corrupt, Database
from reactor.store.pages import PAGE_ROWS
from reactor.store.snapshot import Checkpoint, Commit, read_checkpoint, restore
from reactor.store.store_history import LaneEntries, StoreHistory
from signalstream.entries import Entry
from signalstream.errors import Halted
from signalstream.log import Log, Message
from signalstream.reader import read_up_to
from signalstream.wire import read_message

# DuckDB writes a full row group (122,880 rows) once, and anything smaller twice.
_COMMIT_ENTRIES = 125_000
_COMMIT_BYTES = 32 << 20
_BATCH_BYTES = 200_000
_PAGE_BYTES = 1 << 20

Progress = Callable[[int, int], None]
"""Called with how much is done, and the total."""


class Applied(msgspec.Struct):
    changes: Changes = msgspec.field(default_factory=Changes)
    """The obligations that changed, and the rejections."""
    results: list[tuple[str, Entry, Result]] = []
    """Lane, entry and result, for each entry whose caller is listening."""


class Replica:
    def __init__(
        self, path: Path, *, read_only: bool = False, policy: Policy | None = None
    ) -> None:
        self.database = Database(path, read_only=read_only, patience=0 if read_only else 10)
        try:
            checkpoint = read_checkpoint(self.database)
            self.history = StoreHistory(self.database)
            self.fold = Fold(self.history, policy=policy)
            restore(self.database, checkpoint, self.fold.ledger)
        except BaseException as error:
            self.database.close()
            if isinstance(error, msgspec.DecodeError):
                raise Corrupt(f"The store {path} is damaged: {error}.") from error
            raise
        self.ledger = self.fold.ledger
        self.position = checkpoint.position
        self._commit = Commit(checkpoint)
        self._unsealed = Changes()
        self._sealed_entries = checkpoint.counts.entries
        self._unsealed_bytes = self._sealed_bytes = 0
        self._thread = ThreadPoolExecutor(1, "store")
        self._writing: asyncio.Task[None] | None = None

    def apply(self, messages: Sequence[Message]) -> Applied:
        applied = Applied()
        for batch in _batches(messages):
            self._fold_batch(batch, applied.results)
            changes = self.keep_changes()
            applied.changes.obligations |= changes.obligations
            applied.changes.rejections += changes.rejections
            unsealed = self.ledger.counts.entries - self._sealed_entries
            if unsealed >= PAGE_ROWS or self._unsealed_bytes >= _PAGE_BYTES:
                self._seal()
        return applied

    def keep_changes(self) -> Changes:
        """Moves what the fold has changed into the next commit."""
        changes = self.fold.take_changes()
        self._unsealed.extend(changes)
        return changes

    @property
    def steps(self) -> int:
        """How many the fold has taken. They are numbered from 1."""
        return self._commit.steps + len(self._unsealed.steps)

    @property
    def is_dirty(self) -> bool:
        return self.position != self._commit.before.position or bool(self._unsealed.steps)

    async def commit_if_full(self) -> None:
        """Starts a commit once enough has gathered. Waits for the one before: backpressure."""
        entries = self.ledger.counts.entries - self._commit.before.counts.entries
        if entries >= _COMMIT_ENTRIES or self._sealed_bytes >= _COMMIT_BYTES:
            await self.start_commit()

    async def start_commit(self) -> None:
        # A failed write stays here and fails every later commit: the file must not skip a batch.
        while self._writing:
            await asyncio.shield(self._writing)
        if not self.is_dirty:
            return
        self._seal()
        ledger, commit = self.ledger, self._commit
        # While catching up nobody takes these, and the log's own verdicts settle most of them.
        ledger.unjudged = [record for record in ledger.unjudged if record.answers]
        counts = msgspec.structs.replace(ledger.counts)
        after = Checkpoint(
            self.position,
            ledger.now,
            commit.steps,
            counts,
            ledger.policy.as_tables(),
            ledger.limits,
            experience=ledger.experience,
            goals=ledger.goals,
            rules=ledger.rules,
            scheduled_since=ledger.scheduled_since,
        )
        commit.finish(after)
        self._commit, self._sealed_bytes = Commit(after), 0
        self._writing = asyncio.create_task(self._write(commit))

    async def commit(self) -> None:
        """Returns once all that was applied before the call is in the file."""
        await self.start_commit()
        if self._writing:
            await asyncio.shield(self._writing)

    async def close(self) -> None:
        """Leaves what is not committed to the next start, which folds it again."""
        if self._writing:
            await asyncio.gather(self._writing, return_exceptions=True)
        self._thread.shutdown()
        self.database.close()

    def _fold_batch(
        self, messages: list[Message], results: list[tuple[str, Entry, Result]]
    ) -> None:
        batch: list[LaneEntries] = []
        message, enter = messages[0], self.fold.enter
        try:
            for message in messages:
                batch.append((message.lane, read_message(message.lane, message.body)))
                self._unsealed_bytes += len(message.body)
            self.history.prefetch(batch, self.ledger.open)
            for message, (lane, entries) in zip(messages, batch, strict=True):
                sequence, is_fact = message.position.sequence, lane.startswith("fact.")
                self.fold.advance(message.position.stamp)
                for entry in entries:
                    result = enter(sequence, lane, entry)
                    if not is_fact and getattr(entry, "caller", None) and isinstance(entry, Entry):
                        results.append((lane, entry, result or Result()))
        except Halted as error:
            if error.__cause__:
                raise
            raise Halted(
                f"Stopped at log message {message.position.sequence:,}: {error}."
            ) from None
        self.position = message.position

    def _seal(self) -> None:
        changes, self._unsealed = self._unsealed, Changes()
        self._commit.add(changes, self.history.seal())
        self._sealed_entries = self.ledger.counts.entries
        self._sealed_bytes, self._unsealed_bytes = self._sealed_bytes + self._unsealed_bytes, 0

    async def _write(self, commit: Commit) -> None:
        def write() -> None:
            self.database.commit(commit.statements)
            if commit.pages:
                self.history.committed_keys.add(np.concatenate([p.keys for p in commit.pages]))

        await asyncio.get_running_loop().run_in_executor(self._thread, write)
        self.history.drop_pages(len(commit.pages))
        self._writing = None


def _batches(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """Small enough that a batch is folded before it has left the processor's cache."""
    batch: list[Message] = []
    size = 0
    for message in messages:
        batch.append(message)
        size += len(message.body)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


async def replay(
    log: Log, replica: Replica, last: int, progress: Progress, until: datetime | None = None
) -> None:
    """Applies the messages up to sequence `last`, stopping early at one later than `until`."""
    async with aclosing(read_up_to(log, replica.position, last)) as batches:
        async for arrived in batches:
            wanted = list(takewhile(lambda m: not until or m.position.stamp <= until, arrived))
            if wanted:
                replica.apply(wanted)
                await replica.commit_if_full()
                progress(replica.position.sequence, last)
            if len(wanted) < len(arrived):
                return
