"""Mends the files of a home's own log. What they lost is taken from the store, if that has it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from reactor.home import Home
from reactor.store.database import Corrupt, Database
from reactor.store.snapshot import read_checkpoint
from signalstream.errors import BadInput
from signalstream.log import EPOCH, Position, stream_settings
from signalstream.private_file import write_private
from signalstream.server.blocks import BlockRecord, StoredStream, is_split_wrongly, streams_in
from signalstream.server.damage import (
    BlockSeal,
    drop_indexes,
    has_sound_settings,
    new_keep_folder,
    read_seals,
    seals_file,
)
from signalstream.server.store_lock import lock_store

LOST_LANE = "lost"
"""No entry belongs there, so the fold lists each lost message in the quarantine."""
_MICROSECOND = timedelta(microseconds=1)
_SHOWN_BYTES = 300


class Lost(msgspec.Struct):
    first: int
    last: int
    after: datetime | None
    before: datetime | None
    """The times of the sound messages around them."""
    remains: str
    """The start of what the damaged bytes still say."""


class Repair(msgspec.Struct):
    space: str
    recovered: int = 0
    """Messages that were written again from the store."""
    lost: list[Lost] = []
    files: list[str] = []
    """Those that were damaged."""
    kept: str | None = None


async def repair(home: Home) -> list[Repair]:
    """One for each space."""
    instance, streams = home.instance(), streams_in(home.server_folder)
    if not streams or (instance and not instance.own_server):
        raise BadInput(
            f"{home.path} holds no log of its own. For a log on your own server, delete the "
            "stream and run `reactor restore`; a cluster mends a node whose files are removed."
        )
    with home.locked():
        async with lock_store(home.server_folder):
            kept, repairs = new_keep_folder(home.server_folder), []
            for stream in streams:
                with _open(home.store_file(stream.space)) as store:
                    repairs.append(_Mender(stream, store, kept / stream.folder.name).mend())
            return repairs


@contextmanager
def _open(store_file: Path) -> Iterator[Database | None]:
    store = None
    with suppress(Corrupt):
        store = Database(store_file, read_only=True) if store_file.exists() else None
    try:
        yield store
    finally:
        if store:
            store.close()


class _Mender:
    def __init__(self, stream: StoredStream, store: Database | None, kept: Path) -> None:
        self._stream, self._store, self._kept = stream, store, kept
        self._report, self._seals = Repair(stream.space), read_seals(stream)
        self._folded = read_checkpoint(store).position if store else Position()
        self._last = BlockRecord(0, 0, 0, 0)
        self._junk = b""

    def mend(self) -> Repair:
        stream, seals = self._stream, self._seals
        blocks = {number: self._sound(number) for number in stream.block_numbers()}
        if not self._is_of_this_log([r for records in blocks.values() for r in records[-20:]]):
            self._store, self._folded = None, Position()
        end = max([self._folded.sequence, *(seal.last for seal in seals.values())])
        for number, records in (blocks or {1: []}).items():
            self._mend_block(number, records, end if number == max(blocks, default=1) else 0)
        if not has_sound_settings(stream):
            created = {"Created": datetime.now(UTC)}
            settings = msgspec.json.encode(created | stream_settings(stream.space, 1))
            self._replace(stream.folder / "meta.inf", settings)
            self._replace(stream.folder / "meta.sum", stream.settings_checksum(settings))
        drop_indexes(stream)
        seals_file(stream).unlink(missing_ok=True)
        return self._report

    def _read(self, number: int) -> bytes:
        file = self._stream.block_file(number)
        return file.read_bytes() if file.exists() else b""

    def _sound(self, number: int) -> list[BlockRecord]:
        data = self._read(number)
        records = self._stream.sound(number, data, list(self._stream.candidates(data)))
        if self._seals.get(number, BlockSeal()).holds(data):
            return records
        return [record for record in records if not is_split_wrongly(data, record)]

    def _is_of_this_log(self, records: list[BlockRecord]) -> bool:
        for record in reversed(records):
            if stored := self._stored(record.sequence, record.sequence):
                return stored[record.sequence][0] // 1000 == record.nanoseconds // 1000
        return True

    def _mend_block(self, number: int, records: list[BlockRecord], end: int) -> None:
        data, parts, at = self._read(number), [], 0
        for record in records:
            if record.sequence > self._last.sequence:
                self._junk += data[at : record.start][:_SHOWN_BYTES]
                parts += self._fill(number, record.sequence - 1, record)
                parts.append(data[record.start : record.end])
                self._last, at = record, record.end
        self._junk += data[at:][:_SHOWN_BYTES]
        if number == max(self._stream.block_numbers(), default=1):
            # Bytes after the last sound record were a message too, though nothing else knows it.
            parts += self._fill(number, max(end, self._last.sequence + bool(self._junk)), None)
        if (mended := b"".join(parts)) != data:
            self._replace(self._stream.block_file(number), mended)

    def _fill(self, number: int, last: int, following: BlockRecord | None) -> list[bytes]:
        """Records for the messages that are missing, up to `last`. Each keeps its sequence."""
        first, junk, self._junk = self._last.sequence + 1, self._junk, b""
        if first > last:
            return []
        stored, messages, lost = self._stored(first, last), [], self._report.lost
        nanoseconds = self._last.nanoseconds or (following.nanoseconds if following else 0)
        for sequence in range(first, last + 1):
            if sequence in stored:
                nanoseconds, lane, body = stored[sequence]
                self._report.recovered += 1
            elif sequence <= self._folded.sequence:  # It held only repeats, or nothing readable.
                lane, body = "control", b"[]"
                if sequence == self._folded.sequence:
                    nanoseconds = _nanoseconds(self._folded.stamp)
                self._report.recovered += 1
            else:
                lane, body = LOST_LANE, b"This message was lost to damage in the log's files."
                if lost and lost[-1].last == sequence - 1:
                    lost[-1].last = sequence
                else:
                    times = _time(self._last), following and _time(following)
                    lost.append(Lost(sequence, sequence, *times, _remains(junk)))
            messages.append((sequence, nanoseconds, lane, body))
        return self._stream.encode(number, messages)

    def _stored(self, first: int, last: int) -> dict[int, tuple[int, str, bytes]]:
        rows = self._store.rows("messages", first=first, last=last) if self._store else []
        return {
            sequence: (_nanoseconds(at), lane, b"[%s]" % b",".join(map(_as_logged, entries)))
            for sequence, lane, at, entries in rows
        }

    def _replace(self, file: Path, content: bytes) -> None:
        self._kept.parent.mkdir(mode=0o700, exist_ok=True)
        self._kept.mkdir(mode=0o700, exist_ok=True)
        if file.exists():
            shutil.copy2(file, self._kept)
        self._report.files.append(str(file))
        self._report.kept = str(self._kept)
        drop_indexes(self._stream)
        write_private(file, content) if content else file.unlink()


def _as_logged(stored: str) -> bytes:
    """The store keeps a signal's unknown fields apart."""
    if '"$unknown"' not in stored:
        return stored.encode()
    fields = msgspec.json.decode(stored)
    unknown = fields.pop("$unknown", {})
    return msgspec.json.encode(fields | unknown)


def _nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // _MICROSECOND * 1000


def _time(record: BlockRecord) -> datetime | None:
    return EPOCH + record.nanoseconds // 1000 * _MICROSECOND if record.sequence else None


def _remains(junk: bytes) -> str:
    text = junk[max(junk.find(b"signals."), 0) :][:_SHOWN_BYTES].decode(errors="ignore")
    return "".join(filter(str.isprintable, text))
