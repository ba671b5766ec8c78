"""From the JSON of a host's records to structs, one at a time, past those that are damaged."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from adapters.hosts.records import Damaged, bad_line, read_fields, with_sound_escapes
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine
from signalstream.anchors import search_for

R = TypeVar("R")
Lines = Iterable[tuple[int, bytes]]
"""Records that are still in JSON, each with the number of its first line."""
_BLOCK, _CLOSELY = 1 << 18, 80
_AROUND_A_LINE, _AROUND_A_MESSAGE = (b"\n", b"\n"), (b"\n    {", b"\n    }")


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


def marked_records(path: Path, mark: str, unless: bytes | None) -> Lines:
    """Most of those that hold the mark, `unless` that follows it closely. None of a packed file.

    It is quick since it splits no lines, so their numbers are all 0.
    """
    search = search_for((mark,), are_few=True)
    with suppress(OSError), path.open("rb", buffering=0) as stream:
        while block := stream.read(_BLOCK):
            done = 0
            for _, at, _ in search(block, False):
                if at < done or (unless and block.find(unless, at, at + _CLOSELY) > 0):
                    continue
                is_indented = block.startswith(b" ", block.rfind(b"\n", 0, at) + 1)
                opening, closing = _AROUND_A_MESSAGE if is_indented else _AROUND_A_LINE
                if (end := block.find(closing, at)) < 0:
                    break
                yield 0, block[max(block.rfind(opening, done, at), done) : end + len(closing)]
                done = end + len(closing)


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
