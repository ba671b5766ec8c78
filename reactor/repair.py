"""Mends the files of a home's own log. What they lost is taken from the store, if that has it."""

import shutil
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from reactor.erasure.forget import holds_the_log
from reactor.home import Home
from reactor.store.database import Corrupt, Database
from reactor.stored_log import StoredLog
from signalstream.errors import BadInput
from signalstream.log import EPOCH
from signalstream.private_file import write_private
from signalstream.server.blocks import (
    BlockRecord,
    StoredStream,
    is_split_wrongly,
    nanoseconds_of,
    new_stream,
    streams_in,
)
from signalstream.server.damage import (
    BlockSeal,
    drop_indexes,
    has_sound_settings,
    new_keep_folder,
    read_seals,
    seals_file,
)
from signalstream.server.store_lock import lock_store
from signalstream.wire import read_message, split_message

LOST_LANE = "lost"
"""No entry belongs there, so the fold lists each lost message in the quarantine."""
_LOST = b"This message was lost to damage in the log's files."
_MICROSECOND = timedelta(microseconds=1)
_SHOWN_BYTES = 300
_BLOCK_BYTES = 8 << 20  # The size of the server's own.

_Message = tuple[int, int, str, bytes]
"""Its sequence, nanoseconds, lane and body."""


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
    shortened: list[int] = []
    """Messages with a quarantined entry of which only the start came back."""
    unknown_after: datetime | None = None
    """Where the store ends, if nothing is left to tell whether the log went further."""
    files: list[str] = []
    """Those that were damaged."""
    kept: str | None = None


async def repair(home: Home) -> list[Repair]:
    """One for each space."""
    instance, streams = home.instance(), streams_in(home.server_folder)
    gone = sorted({*home.stored_spaces()} - {stream.space for stream in streams})
    streams += [new_stream(home.server_folder, space) for space in gone]
    if not streams or (instance and not instance.own_server):
        raise BadInput(
            f"{home.path} holds no log of its own. For a log on your own server, delete the "
            "stream and run `reactor restore`; a cluster mends a node whose files are removed."
        )
    if any(holds_the_log(home, space) for space in home.stored_spaces()):
        raise BadInput("An erasure was cut short, and holds the log. `reactor up` finishes it.")
    with home.locked():
        home.server_folder.mkdir(mode=0o700, exist_ok=True)
        async with lock_store(home.server_folder):
            kept, repairs = new_keep_folder(home.server_folder), []
            for stream in streams:
                with _open(home.store_file(stream.space)) as store:
                    if store is None and stream.space in gone:
                        raise BadInput(
                            f"The log of the space {stream.space} is gone, and its store "
                            f"{home.store_file(stream.space)} is damaged. Run `reactor restore`."
                        )
                    repairs.append(_Mender(stream, store, kept / stream.folder.name).mend())
            return repairs


@contextmanager
def _open(store_file: Path) -> Iterator[StoredLog | None]:
    store = None
    with suppress(Corrupt):
        store = Database(store_file, read_only=True) if store_file.exists() else None
    try:
        yield StoredLog(store) if store else None
    finally:
        if store:
            store.close()


class _Mender:
    def __init__(self, stream: StoredStream, store: StoredLog | None, kept: Path) -> None:
        self._stream, self._store, self._kept = stream, store, kept
        self._report, self._seals = Repair(stream.space), read_seals(stream)
        self._blocks = {number: self._sound(number) for number in stream.block_numbers()}
        self._last = BlockRecord(0, 0, 0, 0)
        self._entries = 0
        """How many the log holds, up to `_last`."""
        self._junk = b""

    def mend(self) -> Repair:
        stream, report, blocks = self._stream, self._report, self._blocks
        if not self._is_of_this_log([r for records in blocks.values() for r in records[-20:]]):
            self._store = None
        sealed = max((seal.last for seal in self._seals.values()), default=0)
        if self._store and not sealed and not any(blocks.values()) and self._folded:
            report.unknown_after = self._store.end.stamp
        for number, records in (blocks or {1: []}).items():
            is_last = number == max(blocks, default=1)
            self._mend_block(number, records, max(sealed, self._folded) if is_last else None)
        if not has_sound_settings(stream):
            for file, content in stream.new_settings():
                self._replace(file, content)
        drop_indexes(stream)
        seals_file(stream).unlink(missing_ok=True)
        report.shortened = sorted(self._store.shortened) if self._store else []
        return report

    @property
    def _folded(self) -> int:
        return self._store.end.sequence if self._store else 0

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
            if self._store and (at := self._store.time_of(record.sequence)):
                return at == _time(record)
        return True

    def _mend_block(self, number: int, records: list[BlockRecord], end: int | None) -> None:
        """`end` is the log's last sequence, if this is its last block."""
        data, parts, at = self._read(number), [], 0
        for record in records:
            if record.sequence > self._last.sequence:
                self._junk += data[at : record.start][:_SHOWN_BYTES]
                parts += self._stream.encode(number, list(self._fill(record.sequence - 1, record)))
                parts.append(data[record.start : record.end])
                self._entries += len(split_message(self._stream.message(data, record)[1]))
                self._last, at = record, record.end
        self._junk += data[at:][:_SHOWN_BYTES]
        if end is not None:
            # Bytes after the last sound record were a message too, though nothing else knows it.
            filling = self._fill(max(end, self._last.sequence + bool(self._junk)), None)
            for count, messages in enumerate(_in_blocks(filling)):
                if count:
                    self._replace(self._stream.block_file(number), b"".join(parts))
                    number, data, parts = number + 1, b"", []
                parts += self._stream.encode(number, messages)
        if (mended := b"".join(parts)) != data:
            self._replace(self._stream.block_file(number), mended)

    def _fill(self, last: int, following: BlockRecord | None) -> Iterator[_Message]:
        """The messages that are missing, up to `last`. Each keeps its sequence."""
        first, junk, self._junk = self._last.sequence + 1, self._junk, b""
        nanoseconds = self._last.nanoseconds or (following.nanoseconds if following else 0)
        if self._store and first <= (known := min(last, self._folded)):
            counts = self._entries, self._entries_up_to(known, self._store)
            for at, lane, entries in self._store.messages(first, known, *counts):
                nanoseconds = nanoseconds_of(at) if at else nanoseconds
                yield first, nanoseconds, lane, b"[%s]" % b",".join(entries)
                first += 1
                self._entries += len(entries)
                self._report.recovered += 1
        if first <= last:
            times = _time(self._last), following and _time(following)
            self._report.lost.append(Lost(first, last, *times, _remains(junk)))
        for sequence in range(first, last + 1):
            yield sequence, nanoseconds, LOST_LANE, _LOST

    def _entries_up_to(self, sequence: int, store: StoredLog) -> int:
        """Counted back from the next entry that the store has, over what is sound between."""
        landmark = store.landmark_after(sequence)
        # Only the block in hand and later ones are read, and those are not yet rewritten.
        count = landmark.number - 1
        for number, records in self._blocks.items():
            first, end = (
                bisect_right(records, limit, key=lambda record: record.sequence)
                for limit in (sequence, landmark.sequence)
            )
            data = self._read(number) if first < end else b""
            for record in records[first:end]:
                entries = read_message(*self._stream.message(data, record))
                holds_it = record.sequence == landmark.sequence
                count -= landmark.place_among(entries) if holds_it else len(entries)
        return count

    def _replace(self, file: Path, content: bytes) -> None:
        if file.exists():
            self._kept.parent.mkdir(mode=0o700, exist_ok=True)
            self._kept.mkdir(mode=0o700, exist_ok=True)
            shutil.copy2(file, self._kept)
            self._report.kept = str(self._kept)
        self._report.files.append(str(file))
        drop_indexes(self._stream)
        write_private(file, content) if content else file.unlink()


def _in_blocks(messages: Iterator[_Message]) -> Iterator[list[_Message]]:
    block: list[_Message] = []
    size = 0
    for message in messages:
        block.append(message)
        size += len(message[-1])
        if size >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def _time(record: BlockRecord) -> datetime | None:
    return EPOCH + record.nanoseconds // 1000 * _MICROSECOND if record.sequence else None


def _remains(junk: bytes) -> str:
    text = junk[max(junk.find(b"signals."), 0) :][:_SHOWN_BYTES].decode(errors="ignore")
    return "".join(filter(str.isprintable, text))
