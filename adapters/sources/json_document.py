"""JSON laid out freely: an array, read entry by entry, or objects that span lines."""

import re

from adapters.sources.records import HALF_WRITTEN, RecordReader
from reactor.readback.files import Batch
from reactor.readback.report import BadLine
from signalstream.errors import BadInput
from signalstream.limits import MAX_ENTRY_BYTES, MAX_READ_BYTES

_LARGEST_OBJECT = 64 << 20
# A string cannot span lines, so a lost quote spoils one entry and not all that follow.
_STRING = rb'"(?:[^"\\\n]++|\\.)*+'
_GAP = re.compile(rb"(?:[\s,;\0\x1a\x1e]++|\xef\xbb\xbf|(?:#|//|```)[^\n]*+\n)*+")
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|' + _STRING + rb'(?:"|\\?\n))*+')
_SCALAR = re.compile(rb'(?:[^",{\]\n]++|' + _STRING + rb'(?:"|\\?(?=\n)))*+(?=[,{\]\n])')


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
