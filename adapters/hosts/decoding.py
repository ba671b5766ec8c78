"""From the JSON of a host's records to structs, one at a time, past those that are damaged."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from adapters.hosts.records import Damaged, bad_line, read_fields, with_sound_escapes
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine

R = TypeVar("R")
Lines = Iterable[tuple[int, bytes]]
"""Records that are still in JSON, each with the number of its first line."""


def records(
    decoder: msgspec.json.Decoder[R], path: Path, lines: Lines, bad: list[BadLine]
) -> Iterator[tuple[int, R]]:
    """Each is decoded only when it is wanted, so that it is still in the processor's cache."""
    decode = decoder.decode
    for line, raw in lines:
        try:
            record = decode(raw)
        except (ValueError, RecursionError):
            try:
                yield from ((line, each) for each in _odd_records(decoder, raw))
            except Damaged as damage:
                bad.append(bad_line(shown(path), line, damage))
        else:
            yield line, record


def _odd_records(decoder: msgspec.json.Decoder[R], raw: bytes) -> list[R]:
    # After a crash, a file may hold zeros, or two records on one line.
    if not (raw := raw.strip(b"\0 \t\r\n")):
        return []
    try:
        return decoder.decode_lines(raw := with_sound_escapes(raw))
    except (ValueError, RecursionError):
        try:
            return [decoder.decode(msgspec.json.encode(read_fields(raw)))]
        except (ValueError, RecursionError):
            raise Damaged("not a record of this transcript") from None
