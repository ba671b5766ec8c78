"""Writes the journal and the digests from the store, on a thread and with little of the CPU."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import msgspec
import structlog

from reactor.memory.digest import digest_of
from reactor.memory.events import EVERY_RULE, read_events
from reactor.memory.journal import append_events
from reactor.replica.replica import Replica
from signalstream.errors import Halted
from signalstream.private_file import write_private
from signalstream.redaction import Redactor

logger = structlog.get_logger()

_BATCH_STEPS = 4000
_DIGEST_SECONDS = 60.0
# CPU seconds that a beat earns, in an idle reactor and in a working one, and the most to save up.
_IDLE_SHARE, _WORKING_SHARE, _MOST_SAVED = 0.003, 0.05, 0.05
_RETRY_SECONDS = 60.0


class _Written(msgspec.Struct):
    journal: int = 0
    """The last step that the journal has been through."""
    at: datetime | None = None
    """That step's time, which tells this log from another."""
    digest: int = 0


class JournalWriter:
    def __init__(self, replica: Replica, folder: Path, redactor: Redactor) -> None:
        self._replica, self._database = replica, replica.database
        self._folder, self._redactor = folder, redactor
        self._file = folder / "written.json"
        self._thread = ThreadPoolExecutor(1, "writer")
        self._credit = _MOST_SAVED
        self._done_at_entry = -1
        self._is_digest_owed = False
        self._next_digest = self._next_try = 0.0

    def is_due(self, *, is_idle: bool) -> bool:
        """Call it once a beat."""
        share, now = _IDLE_SHARE if is_idle else _WORKING_SHARE, time.monotonic()
        self._credit = min(self._credit + share, _MOST_SAVED)
        is_behind = self._done_at_entry != self._replica.ledger.counts.entries
        has_work = is_behind or (self._is_digest_owed and now >= self._next_digest)
        return has_work and self._credit > 0 and now >= self._next_try

    async def write(self, *, at_once: bool = False) -> bool:
        """One batch of the journal, and the digests if it is their time. True if more waits."""
        entries = self._replica.ledger.counts.entries
        await self._replica.commit()
        try:
            is_done = await asyncio.wrap_future(self._thread.submit(self._write, at_once))
        except (OSError, Halted) as error:
            # Closing work matters more than its notes, and the log keeps all that they need.
            self._next_try = time.monotonic() + _RETRY_SECONDS
            remedy = "Mend the cause; it is tried again each minute, and nothing is lost."
            logger.warning("memory_not_written", cause=str(error), remedy=remedy)
            return False
        if is_done:
            self._done_at_entry = entries
        return not is_done

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _write(self, at_once: bool) -> bool:
        began, written = time.process_time(), self._written()
        before, last = msgspec.structs.replace(written), self._database.rows("last_step")[0][0]
        if written.journal < last:
            end = min(written.journal + _BATCH_STEPS, last)
            span = {"after": written.journal, "last": end}
            steps = self._database.rows("events_between", rules=EVERY_RULE, **span)
            events = read_events(self._database, steps, self._redactor)
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            append_events(self._folder / "journal", events, self._redactor)
            written.journal, written.at = end, self._time_of(end)
        if written.digest < last and (at_once or time.monotonic() >= self._next_digest):
            self._write_digests(written.digest)
            written.digest = last
        self._is_digest_owed = written.digest < last
        if written != before:
            write_private(self._file, msgspec.json.encode(written))
        self._credit -= time.process_time() - began
        return bool(written.journal >= last)

    def _write_digests(self, after: int) -> None:
        for (day,) in self._database.rows("days_since", after=after, rules=EVERY_RULE):
            text = digest_of(self._database, day, self._redactor)
            write_private(self._folder / f"{day}.md", text.encode())
            self._next_digest = time.monotonic() + _DIGEST_SECONDS

    def _written(self) -> _Written:
        try:
            written = msgspec.json.decode(self._file.read_bytes(), type=_Written)
        except (FileNotFoundError, ValueError):
            return _Written()
        return written if written.at == self._time_of(written.journal) else _Written()

    def _time_of(self, step: int) -> datetime | None:
        return next((at for (at,) in self._database.rows("step_time", step=step)), None)
