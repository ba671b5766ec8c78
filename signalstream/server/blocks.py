"""The server's files for one stream: numbered blocks of records, each with a checksum.

A record is its length, sequence, time and subject's length; the subject; the headers, with their
length, if the length's top bit is set; the body; and the checksum.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from signalstream.log import EPOCH, STREAM_PREFIX, stream_settings

_HEAD = struct.Struct("<IQqH")
_SUM_BYTES = 8
_HAS_HEADERS = 1 << 31
_SUBJECT = re.compile(rb"[!-Z^-z~]++(?=[\[{])").match


class BlockRecord(NamedTuple):
    start: int
    end: int
    sequence: int
    nanoseconds: int


class StoredStream:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.space = folder.name.removeprefix(STREAM_PREFIX)
        self._prefix = f"signals.{self.space}.".encode()

    def block_file(self, number: int) -> Path:
        return self.folder / "msgs" / f"{number}.blk"

    def block_numbers(self) -> list[int]:
        return sorted(int(f.stem) for f in self.folder.glob("msgs/*.blk") if f.stem.isdigit())

    def candidates(self, data: bytes, start: int = 0) -> Iterator[BlockRecord]:
        """Whatever is shaped like a record. Found by its subject, so that no damage hides one."""
        for found in re.compile(re.escape(self._prefix)).finditer(data, start + _HEAD.size):
            at = found.start() - _HEAD.size
            length, sequence, nanoseconds, subject = _HEAD.unpack_from(data, at)
            length &= ~_HAS_HEADERS
            if _HEAD.size + subject + _SUM_BYTES <= length <= len(data) - at:
                yield BlockRecord(at, at + length, sequence, nanoseconds)

    def sound(
        self, number: int, data: bytes, candidates: Sequence[BlockRecord]
    ) -> list[BlockRecord]:
        """Those that their checksums vouch for, in order."""
        texts = [_signed(data[record.start : record.end - _SUM_BYTES]) for record in candidates]
        records: list[BlockRecord] = []
        for record, wanted in zip(candidates, self._checksums(number, texts), strict=True):
            last = records[-1] if records else BlockRecord(0, 0, 0, 0)
            follows = last.end <= record.start and last.sequence < record.sequence
            if follows and data[record.end - _SUM_BYTES : record.end] == wanted:
                records.append(record)
        return records

    def encode(self, number: int, messages: Sequence[tuple[int, int, str, bytes]]) -> list[bytes]:
        """Records for that block, from each message's sequence, nanoseconds, lane and body."""
        bare = []
        for sequence, nanoseconds, lane, body in messages:
            subject = self._prefix + lane.encode()
            length = _HEAD.size + len(subject) + len(body) + _SUM_BYTES
            bare.append(_HEAD.pack(length, sequence, nanoseconds, len(subject)) + subject + body)
        sums = self._checksums(number, list(map(_signed, bare)))
        return [record + checksum for record, checksum in zip(bare, sums, strict=True)]

    def message(self, data: bytes, record: BlockRecord) -> tuple[str, bytes]:
        """Its lane and its body."""
        length, _, _, subject = _HEAD.unpack_from(data, record.start)
        at = record.start + _HEAD.size + subject
        lane = data[at - subject : at].removeprefix(self._prefix).decode(errors="replace")
        if length & _HAS_HEADERS:
            at += 4 + int.from_bytes(data[at : at + 4], "little")
        return lane, data[at : record.end - _SUM_BYTES]

    def new_settings(self) -> Iterator[tuple[Path, bytes]]:
        """The files that describe the stream, each with its content."""
        created = {"Created": datetime.now(UTC)}
        settings = msgspec.json.encode(created | stream_settings(self.space, 1))
        yield self.folder / "meta.inf", settings
        yield self.folder / "meta.sum", self.settings_checksum(settings)

    def settings_checksum(self, settings: bytes) -> bytes:
        return self._checksums(None, [settings])[0].hex().encode()

    def _checksums(self, number: int | None, texts: Sequence[bytes]) -> list[bytes]:
        from signalstream.server.checksum import checksums  # numpy is slow to import.

        name = self.folder.name if number is None else f"{self.folder.name}-{number}"
        return checksums(name, texts) if texts else []


def nanoseconds_of(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def streams_in(server_folder: Path) -> list[StoredStream]:
    return list(
        map(StoredStream, sorted(server_folder.glob(f"jetstream/*/streams/{STREAM_PREFIX}*")))
    )


def new_stream(server_folder: Path, space: str) -> StoredStream:
    """Where the home's own server, which has only the default account, would keep it."""
    return StoredStream(server_folder / "jetstream" / "$G" / "streams" / (STREAM_PREFIX + space))


def is_unfinished(tail: bytes) -> bool:
    """Whether these last bytes are what a write that was cut short leaves."""
    written = tail.rstrip(b"\0")
    return len(written) < 4 or int.from_bytes(tail[:4], "little") & ~_HAS_HEADERS > len(tail)


def is_split_wrongly(data: bytes, record: BlockRecord) -> bool:
    """The checksum does not cover where the subject ends. Ask only of a block that has changed."""
    length, _, _, subject = _HEAD.unpack_from(data, record.start)
    found = _SUBJECT(data, record.start + _HEAD.size, record.end)
    return not length & _HAS_HEADERS and found is not None and len(found[0]) != subject


def _signed(record: bytes) -> bytes:
    length, _, _, subject = _HEAD.unpack_from(record)
    if length & _HAS_HEADERS:
        end = _HEAD.size + subject
        return record[4:20] + record[_HEAD.size : end] + record[end + 4 :]
    return record[4:20] + record[_HEAD.size :]
