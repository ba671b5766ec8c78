"""Writes each agent's journal and daily digests from the store, on a thread of its own."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from hashlib import blake2s
from pathlib import Path
from typing import BinaryIO

import msgspec
import structlog

from omega.memory.rules import RULE_FOR_ERROR
from reactor.memory.events import EVERY_RULE, OUTCOMES, SETBACKS, SUCCESSES, read_events
from reactor.memory.shapes import MemoryEvent
from reactor.replica.replica import Replica
from reactor.store.database import Database
from signalstream.errors import Halted
from signalstream.private_file import private_opener, write_private
from signalstream.redaction import Redactor

_PLAIN = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,63}")
_TAIL_BYTES = 1 << 17

_LISTED = 40
_TAUGHT = {str(error): constraint.name for error, constraint in RULE_FOR_ERROR.items()}

logger = structlog.get_logger()

_BATCH_STEPS = 4000
_DIGEST_SECONDS = 60.0
# CPU seconds that a beat earns, in an idle reactor and in a working one, and the most to save up.
_IDLE_SHARE, _WORKING_SHARE, _MOST_SAVED = 0.003, 0.05, 0.05
_RETRY_SECONDS = 60.0


class JournalPosition(msgspec.Struct, order=True):
    """Time comes first, so that a new log's steps follow those of the log before it."""

    at: datetime
    step: int


def file_name(agent: str, redactor: Redactor) -> str:
    """Safe on any file system, and different for names that differ only in case."""
    shown = redactor.text(agent)
    if _PLAIN.fullmatch(shown):
        return f"{shown}.jsonl"
    readable = re.sub(r"[^a-z0-9]+", "-", shown.lower()).strip("-")[:40]
    return f"_{readable}-{blake2s(agent.encode()).hexdigest()[:16]}.jsonl"


def append_events(folder: Path, events: Sequence[MemoryEvent], redactor: Redactor) -> None:
    """Events that a file already ends with are passed over, so a repeat after a crash is safe."""
    by_agent: dict[str, list[MemoryEvent]] = {}
    for event in events:
        by_agent.setdefault(event.agent, []).append(event)
    for agent, own in by_agent.items():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shown = redactor.text(agent)
        with open(folder / file_name(agent, redactor), "a+b", opener=private_opener) as file:
            last = _last_place(file)
            new = [
                msgspec.structs.replace(event, agent=shown)
                for event in own
                if last is None or JournalPosition(event.at, event.step) > last
            ]
            file.write(msgspec.json.Encoder().encode_lines(new))


def drop_since(folder: Path, began: datetime) -> None:
    """Removes what was written of the log that began then, so that it is written again."""
    for file in folder.glob("journal/*.jsonl"):
        kept = []
        for line in file.read_bytes().splitlines(keepends=True):
            with suppress(ValueError, TypeError):
                kept += [line] * (msgspec.json.decode(line, type=JournalPosition).at < began)
        write_private(file, b"".join(kept)) if kept else file.unlink()
    for file in folder.glob("????-??-??.md"):
        if file.stem >= f"{began:%Y-%m-%d}":
            file.unlink()
    (folder / "written.json").unlink(missing_ok=True)


def _last_place(file: BinaryIO) -> JournalPosition | None:
    """It also cuts off a line that a crash left unfinished."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _TAIL_BYTES, 0))
    *lines, unfinished = file.read().split(b"\n")
    if unfinished:
        file.truncate(size - len(unfinished))
    for line in reversed(lines):
        try:
            place = msgspec.json.decode(line, type=JournalPosition)
        except ValueError:
            continue
        if place.at.tzinfo:
            return place
    return None


def digest_of(database: Database, day: date, redactor: Redactor) -> str:
    start = datetime(day.year, day.month, day.day, tzinfo=UTC)
    span = {"start": start, "end": start + timedelta(days=1)}
    counts: dict[str, Counter[str]] = {}
    for agent, rule, count in database.rows("day_counts", rules=EVERY_RULE, **span):
        counts.setdefault(agent, Counter())[OUTCOMES[rule]] += count
    lines = [f"# {day} (UTC)", ""]
    for agent, outcomes in counts.items():
        told = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        lines.append(f"- {_literal(redactor.text(agent))}: {told}")
    for title, rules in (("Setbacks", SETBACKS), ("Accepted", SUCCESSES)):
        steps = database.rows("day_events", rules=rules, limit=_LISTED, **span)
        if steps:
            cut = f": the last {_LISTED}" if len(steps) == _LISTED else ""
            lines += ["", f"## {title}{cut}", ""]
        for event in read_events(database, steps[::-1], redactor):
            lines += _item(event, redactor)
    return "\n".join(lines) + "\n"


def _item(event: MemoryEvent, redactor: Redactor) -> Iterator[str]:
    agent, how = _literal(redactor.text(event.agent)), event.error or event.evidence
    outcome = f"{event.outcome} ({how})" if how else event.outcome
    yield f"- {event.at:%H:%M} {agent}, {event.obligation[:8]}, {outcome}: {_literal(event.task)}"
    if event.detail and event.outcome != "accepted":
        yield f"  - Why: {_literal(event.detail)}"
    if event.error and event.outcome == "rejected":
        yield f"  - Teaches: {_TAUGHT[event.error]}"
    if event.files:
        yield f"  - Changed: {', '.join(map(_literal, event.files))}"


def _literal(text: str) -> str:
    """A code span, in which nothing is a link, a tag or a terminal's control sequence."""
    text = "".join(c if c.isprintable() else " " for c in text).strip() or "(no text)"
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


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
