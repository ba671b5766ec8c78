"""The lines of a transcript that may still be growing, or may have been packed."""

import io
import time
from collections.abc import Iterator
from pathlib import Path

from adapters.hosts.records import Damaged, read_fields
from adapters.hosts.unpacking import as_lines, as_utf8, unpack

Stamp = tuple[int, int, int] | None

_BLOCK = 1 << 17
_TAIL = 64
# File times are coarse: a file this fresh may change again and keep its stamp.
_SETTLED_NS = 2_000_000_000


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def is_fresh(stamp: Stamp) -> bool:
    return stamp is not None and abs(time.time_ns() - stamp[0]) < _SETTLED_NS


class GrowingFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp: Stamp = None
        """Its stamp when it was last read to its end; None if it may have changed unseen."""
        self._inode = self._offset = self._line = 0
        self._tail = b""
        """The bytes before the offset, which tell a file that grew from one that was rewritten."""

    def has_changed(self) -> bool:
        return stamp_of(self.path) not in (None, self.stamp)

    def new_lines(self) -> Iterator[tuple[int, bytes]]:
        """Each with its number, which starts again at 1 if the file was rewritten."""
        stamp = stamp_of(self.path)
        is_settled = not is_fresh(stamp)
        with self.path.open("rb", buffering=0) as stream:
            stream.seek(self._offset - len(self._tail))
            if not stamp or stamp[2] != self._inode or stream.read(len(self._tail)) != self._tail:
                self._inode, self._tail = stamp[2] if stamp else 0, b""
                self._offset = self._line = stream.seek(0)
            block = stream.read(_BLOCK)
            while not self._offset and b"\n" not in block and (more := stream.read(len(block))):
                block += more
            if not (self._offset or _is_as_written(block)):
                # It is packed, or an editor saved it: the host no longer writes to it.
                text = as_lines(as_utf8(unpack(block + stream.read())))
                yield from enumerate(text.split(b"\n"), 1)
                block = b""
            unended: list[bytes] = []
            while block:
                # In memory, the end of a long line is found several times as quickly as in a file.
                lines = io.BytesIO(block).readlines()
                rest = [] if block.endswith(b"\n") else [lines.pop()]
                if lines:
                    lines[0], unended = b"".join([*unended, lines[0]]), []
                    yield from enumerate(lines, self._line + 1)
                    self._offset += sum(map(len, lines))
                    self._line, self._tail = self._line + len(lines), lines[-1][-_TAIL:]
                unended += rest
                block = stream.read(_BLOCK)
        # An unended line is read again next time. While it may grow, it is not called damaged.
        if (last := b"".join(unended)) and (is_settled or _is_whole(last)):
            yield self._line + 1, last
        self.stamp = stamp if is_settled else None


def _is_as_written(start: bytes) -> bool:
    return start.startswith(b"{") and b"\r{" not in start.partition(b"\n")[0]


def _is_whole(line: bytes) -> bool:
    try:
        return bool(read_fields(line))
    except Damaged:
        return False
