"""JSON Lines: one signal to a line."""

import codecs
from contextlib import suppress

from adapters.sources.records import HALF_WRITTEN, RecordReader, is_json, is_misread
from reactor.readback.files import Batch
from reactor.readback.report import BadLine
from signalstream.errors import BadInput
from signalstream.limits import MAX_ENTRY_BYTES, MAX_READ_BYTES
from signalstream.signal import Signal
from signalstream.wire import read_signal

COMMENTS = (b"#", b"//", b"```")


def trimmed(line: bytes) -> bytes:
    """Joined files leave a byte-order mark inside, and a truncated log leaves NULs."""
    return line.strip(b" \t\r\n\0\x1a\x1e").removeprefix(codecs.BOM_UTF8)


class JsonLinesReader(RecordReader):
    def feed(self, block: bytes) -> Batch:
        # Enough of an endless line is kept for it to be refused as too large.
        if len(self._rest) > MAX_READ_BYTES:
            if b"\n" not in block:
                return Batch(self._name)
            block = block[block.index(b"\n") :]
        lines = (self._rest + block).split(b"\n")
        self._rest = lines.pop().lstrip(b"\0")
        first = self._ended_lines + 1
        self._ended_lines += len(lines)
        if self._rest.rstrip().endswith((b"}", b"]")) and is_json(self._rest):
            lines.append(self._rest)
            self._rest = b""
        return self._read(lines, first)

    def finish(self) -> Batch:
        rest, line = trimmed(self._rest), self._ended_lines + 1
        batch = self._read([rest], line)
        if batch.bad and rest.startswith((b"{", b"[")) and len(rest) <= MAX_ENTRY_BYTES:
            batch.bad = [BadLine(self._name, line, f"not valid JSON, and {HALF_WRITTEN}")]
        return batch

    def _read(self, lines: list[bytes], first: int) -> Batch:
        """The hot path: a run of clean lines is decoded with no Python step between them."""
        batch, unread, number = Batch(self._name), iter(lines), first
        while number < first + len(lines):
            run: list[Signal] = []
            with suppress(BadInput):
                run.extend(map(read_signal, unread))
            if any(is_misread(signal) for signal in run if signal.unknown):
                for offset in range(len(run)):
                    self._add_json(batch, number + offset, lines[number - first + offset])
            else:
                batch.signals += run
                batch.lines += range(number, number + len(run))
            number += len(run)
            if number < first + len(lines):
                line = trimmed(lines[number - first]).rstrip(b",;")
                if line and not line.startswith(COMMENTS):
                    self._add_json(batch, number, line)
                number += 1
        return self._imply_times(batch)
