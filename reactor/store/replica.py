"""One fold with its store: it applies log messages, and commits them with their position."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from reactor.fold.fold import Fold
from reactor.fold.records import Changes, Result
from reactor.policy.terms import Policy
from reactor.store.database import Corrupt, Database
from reactor.store.history import LaneEntries, StoreHistory
from reactor.store.snapshot import Checkpoint, Commit, prepare_commit, read_checkpoint, restore
from signalstream.entries import Entry
from signalstream.errors import Halted
from signalstream.log import Message
from signalstream.signal import Signal
from signalstream.wire import read_message

# Large enough to spread a commit's fixed cost, and small enough to bound memory.
_COMMIT_ENTRIES = 50_000
_COMMIT_BYTES = 16 << 20


class Applied(msgspec.Struct):
    changes: Changes
    results: list[tuple[str, Entry, Result]]
    """Lane, entry and result, for each entry whose caller is listening."""


class Replica:
    def __init__(
        self, path: Path, *, read_only: bool = False, policy: Policy | None = None
    ) -> None:
        self.database = Database(path, read_only=read_only, patience=0 if read_only else 10)
        try:
            self._committed = read_checkpoint(self.database)
            self.history = StoreHistory(self.database)
            self.fold = Fold(self.history, policy=policy)
            restore(self.database, self._committed, self.fold.ledger)
        except BaseException as error:
            self.database.close()
            if isinstance(error, msgspec.DecodeError):
                raise Corrupt(f"The store {path} is damaged: {error}.") from error
            raise
        self.ledger = self.fold.ledger
        self.position = self._committed.position
        self._changes = Changes()
        self._pending_bytes = 0
        self._thread = ThreadPoolExecutor(1, "store")
        self._writing: asyncio.Task[None] | None = None

    def apply(self, messages: Sequence[Message]) -> Applied:
        batch: list[LaneEntries] = []
        results = []
        message = messages[0]
        try:
            for message in messages:
                batch.append((message.lane, read_message(message.lane, message.body)))
                self._pending_bytes += len(message.body)
            self.history.prefetch(batch)
            enter = self.fold.enter
            for message, (lane, entries) in zip(messages, batch, strict=True):
                sequence = message.position.sequence
                self.fold.advance(message.position.stamp)
                for entry in entries:
                    result = enter(sequence, lane, entry)
                    if type(entry) is not Signal and isinstance(entry, Entry) and entry.caller:
                        results.append((lane, entry, result or Result()))
        except Halted as error:
            if error.__cause__:
                raise
            raise Halted(
                f"Stopped at log message {message.position.sequence:,}: {error}."
            ) from None
        self.position = message.position
        return Applied(self.keep_changes(), results)

    def keep_changes(self) -> Changes:
        """Moves what the fold has changed into the next commit."""
        changes = self.fold.take_changes()
        self._changes.extend(changes)
        return changes

    @property
    def is_dirty(self) -> bool:
        return self.position != self._committed.position or bool(self._changes.steps)

    async def commit_if_full(self) -> None:
        """Starts a commit once enough has gathered. Waits for the one before: backpressure."""
        entries = self.ledger.counts.entries - self._committed.counts.entries
        if entries >= _COMMIT_ENTRIES or self._pending_bytes >= _COMMIT_BYTES:
            await self.start_commit()

    async def start_commit(self) -> None:
        await self._written()
        if not self.is_dirty:
            return
        ledger, before = self.ledger, self._committed
        # While catching up nobody takes these, and the log's own verdicts settle most of them.
        ledger.unjudged = [record for record in ledger.unjudged if record.answers]
        changes, self._changes, self._pending_bytes = self._changes, Changes(), 0
        self._committed = Checkpoint(
            self.position,
            ledger.now,
            before.steps + len(changes.steps),
            msgspec.structs.replace(ledger.counts),
            ledger.policy.as_tables(),
        )
        commit = prepare_commit(changes, self.history.begin_commit(), before, self._committed)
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

    async def _written(self) -> None:
        # A failed write stays here and fails every later commit: the file must not skip a batch.
        while self._writing:
            await asyncio.shield(self._writing)

    async def _write(self, commit: Commit) -> None:
        def write() -> None:
            self.database.commit(commit.statements)
            self.history.keys.add(commit.keys)

        await asyncio.get_running_loop().run_in_executor(self._thread, write)
        self.history.end_commit()
        self._writing = None
