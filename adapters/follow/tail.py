"""Reads on in one file, for as long as what it has read is still there."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_64, xxh3_64_intdigest

from adapters.follow.position import Mark
from adapters.formats.folder import head_of, shown
from adapters.formats.options import SourceOptions
from adapters.formats.recognition import AnyReader
from adapters.formats.records import without_place
from adapters.formats.unpacking import BLOCK_BYTES, Unpacker
from reactor.readback.files import Batch

_EDGE = 1024
_SMALL = 1 << 20


class Tail:
    """It passes over `start` in silence, which rebuilds a header, a line count and a time."""

    def __init__(self, path: Path, options: SourceOptions, start: Mark | None) -> None:
        self._start = start
        self.reasons: Counter[str] = Counter()
        self._unpacker, self._reader = Unpacker(shown(path)), AnyReader(shown(path), options)
        self._offset, self._raw, self._raw_head, self._raw_end = 0, xxh3_64(), b"", b""
        self._length, self._plain, self._head = 0, xxh3_64(), b""
        self.is_settled = self._has_signals = self._was_replaced = False

    @property
    def mark(self) -> Mark:
        digests = xxh3_64_intdigest(self._head), self._plain.intdigest()
        return self._start or Mark(self._length, *digests, self._has_signals, self.is_settled)

    @property
    def may_repeat(self) -> bool:
        """Whether it could be a snapshot, whose next version holds the same entries."""
        return self._reader.is_document or self._length <= _SMALL

    def is_intact(self, stream: BinaryIO, in_full: bool) -> bool:
        """A large log is checked at both ends of what was read, and anything else all through."""
        if self._was_replaced:
            return False
        stream.seek(0)
        if in_full and self.may_repeat:
            digest, left = xxh3_64(), self._offset
            while left and (block := stream.read(min(left, BLOCK_BYTES))):
                digest.update(block)
                left -= len(block)
            return digest.intdigest() == self._raw.intdigest()
        head = stream.read(len(self._raw_head))
        stream.seek(self._offset - len(self._raw_end))
        return (head, stream.read(len(self._raw_end))) == (self._raw_head, self._raw_end)

    def read_block(self, stream: BinaryIO) -> list[Batch] | None:
        """None at the end of the file."""
        stream.seek(self._offset)
        if not (block := stream.read(BLOCK_BYTES // 4)):
            return None
        self._offset += len(block)
        self._raw.update(block)
        self._raw_head += block[: _EDGE - len(self._raw_head)]
        self._raw_end = (self._raw_end + block)[-_EDGE:]
        return [self._read(plain) for plain in self._unpacker.feed(block)]

    def settle(self) -> Batch:
        self.is_settled = True
        return self._reader.settle()

    def _read(self, plain: bytes) -> Batch:
        if start := self._start:
            cut = start.length - self._length
            self.reasons.update(without_place(bad.reason) for bad in self._feed(plain[:cut]).bad)
            plain = plain[cut:]
            if self._length == start.length:
                # The file can have been rewritten since it was matched.
                self._was_replaced = self._plain.intdigest() != start.digest
                self._start = start if self._was_replaced else None
                if start.is_settled:
                    self.settle()
        return self._feed(b"" if self._was_replaced else plain)

    def _feed(self, plain: bytes) -> Batch:
        self._length += len(plain)
        self._plain.update(plain)
        self._head += plain[: _EDGE - len(self._head)]
        self.is_settled &= not plain
        batch = self._reader.feed(plain)
        self._has_signals |= bool(batch.signals)
        return batch


def longest_match(path: Path, marks: Iterable[Mark]) -> Mark | None:
    """The most that the file's content begins with, of all that was ever sent."""
    head = head_of(path)
    head_digest = cache(lambda length: xxh3_64_intdigest(head[:length]))
    likely = [m for m in marks if m.length and m.head == head_digest(min(m.length, _EDGE))]
    likely.sort(key=lambda mark: (mark.length, mark.is_settled), reverse=True)
    found, digest, length = None, xxh3_64(), 0
    for block in _plain_blocks(path) if likely else ():
        while likely and likely[-1].length <= length + len(block):
            mark, so_far = likely.pop(), digest.copy()
            so_far.update(block[: mark.length - length])
            found = mark if so_far.intdigest() == mark.digest else found
        if not likely:
            break
        digest.update(block)
        length += len(block)
    return found


def _plain_blocks(path: Path) -> Iterator[bytes]:
    unpacker = Unpacker(shown(path))
    with path.open("rb") as stream:
        for block in iter(partial(stream.read, BLOCK_BYTES), b""):
            yield from unpacker.feed(block)
