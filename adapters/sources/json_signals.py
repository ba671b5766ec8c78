"""JSON: one signal to a line, an array of them, or objects that span lines."""

import codecs
import re
from contextlib import suppress

from adapters.sources.records import HALF_WRITTEN, RecordReader, is_json, is_misread
from reactor.readback.batch import BadLine, Batch
from signalstream.errors import BadInput
from signalstream.signals import MAX_ENTRY_BYTES, MAX_READ_BYTES, Signal
from signalstream.wire import read_signal

COMMENTS = (b"#", b"//", b"```")

_LARGEST_OBJECT = 64 << 20
# A string cannot span lines, so a lost quote spoils one entry and not all that follow.
_STRING = rb'"(?:[^"\\\n]++|\\.)*+'
_GAP = re.compile(rb"(?:[\s,;\0\x1a\x1e]++|\xef\xbb\xbf|(?:#|//|```)[^\n]*+\n)*+")
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|' + _STRING + rb'(?:"|\\?\n))*+')
_SCALAR = re.compile(rb'(?:[^",{\]\n]++|' + _STRING + rb'(?:"|\\?(?=\n)))*+(?=[,{\]\n])')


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


class JsonDocumentReader(RecordReader):
    _in_array = False
    # How far the unfinished value at the start of `_rest` has been scanned, and to what depth.
    _scanned = _depth = 0

    _held: tuple[bytes, ...] = ()

    def feed(self, block: bytes) -> Batch:
        """A large value is scanned only as it doubles, so that the cost stays in proportion."""
        if len(self._rest) > MAX_ENTRY_BYTES:
            if self._drops(block):
                return Batch(self._name)
            self._held += (block,)
            if sum(map(len, self._held)) < len(self._rest):
                return Batch(self._name)
            block = b""
        return self._scan(block)

    def _drops(self, block: bytes) -> bool:
        """More of a text that is too long already can change nothing."""
        rest, is_in_text = self._rest, self._rest.startswith(b'"', self._scanned)
        if self._held or len(rest) - self._scanned <= MAX_READ_BYTES or not is_in_text:
            return False
        escapes = (len(rest) - len(rest.rstrip(b"\\"))) % 2
        plain = (b"\\" * escapes + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        if b'"' in plain or b"\n" in plain:
            return False
        if escapes != block.endswith(b"\\") * plain.endswith(b"\\"):
            self._rest += b"\\"
        return True

    def settle(self) -> Batch:
        return self._scan(b"")

    def _scan(self, block: bytes) -> Batch:
        batch, text, at = Batch(self._name), b"".join([self._rest, *self._held, block]), 0
        self._held = ()
        while True:
            start = _end_of(_GAP, text, at)
            self._ended_lines += text.count(b"\n", at, start)
            at, mark = start, text[start : start + 1]
            if mark in (b"]", b"[") and (mark == b"]" or not self._in_array):
                self._in_array, at = mark == b"[", at + 1
                continue
            end = self._end_of_value(text, start)
            if end is None:
                break
            self._add_json(batch, self._ended_lines + 1, text[start:end])
            self._ended_lines += text.count(b"\n", start, end)
            at = end
        self._rest = text[at:]
        if len(self._rest) > _LARGEST_OBJECT:
            raise BadInput(
                f"{self._name}:{self._ended_lines + 1}: one JSON object is larger than "
                f"{_LARGEST_OBJECT >> 20} MB. Save its signals as an array, or as JSON Lines."
            )
        return self._imply_times(batch)

    def finish(self) -> Batch:
        batch = self._scan(b"\n")
        if self._rest or self._in_array:
            line = self._ended_lines + bool(self._rest)
            batch.bad.append(BadLine(self._name, line, f"not valid JSON, and {HALF_WRITTEN}"))
        return batch

    def _end_of_value(self, text: bytes, start: int) -> int | None:
        if not text.startswith((b"{", b"["), start):
            is_comment = text.startswith((b"#", b"/", b"`"), start) and text.find(b"\n", start) < 0
            scalar = None if is_comment else _SCALAR.match(text, start)
            return scalar.end() if scalar else None
        at, depth = start + self._scanned, self._depth
        while (at := _end_of(_TO_BRACKET, text, at)) < len(text) and text[at] != ord('"'):
            depth += 1 if text[at] in b"{[" else -1
            at += 1
            if not depth:
                self._scanned = self._depth = 0
                return at
        self._scanned, self._depth = at - start, depth
        return None


def _end_of(pattern: re.Pattern[bytes], text: bytes, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
