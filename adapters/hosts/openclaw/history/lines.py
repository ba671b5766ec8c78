"""Stored bytes as events, with what is damaged set aside."""

import io
from collections.abc import Iterable, Iterator

import zstandard

from adapters.hosts.openclaw.events import TranscriptEvent, read_event
from adapters.hosts.records import Damaged, bad_line, read_fields
from reactor.readback.report import BadLine

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_UNPACKED = 1 << 29


def unpack(data: bytes) -> bytes:
    if not data.startswith(_ZSTD_MAGIC):
        return data
    unpacked = bytearray()
    reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True)
    try:
        while block := reader.read(1 << 16):
            unpacked += block
            if len(unpacked) > _MAX_UNPACKED:
                raise Damaged("unpacks to more than 512 MB")
    except zstandard.ZstdError as error:
        raise Damaged(f"broken compression ({error})") from None
    if not unpacked:
        raise Damaged("broken compression (cut short)")
    return bytes(unpacked)


def read_events(
    rows: Iterable[tuple[int, bytes]], file: str, bad: list[BadLine], within: str = ""
) -> Iterator[TranscriptEvent]:
    for line, raw in rows:
        try:
            if event := read_event(read_fields(unpack(raw)), file, line):
                yield event
        except Damaged as damage:
            if raw.strip():
                bad.append(bad_line(file, line, f"{within}{damage}"))
