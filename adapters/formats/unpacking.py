"""From a file's bytes to UTF-8, a block at a time: gzip, then the text's encoding."""

import codecs
import zlib
from collections.abc import Iterator

from signalstream.errors import BadInput

BLOCK_BYTES = 1 << 18
_GZIP = b"\x1f\x8b"
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_ZEROS = {b"\1\0\1\0": "utf-16-le", b"\0\1\0\1": "utf-16-be"}

# Leaves a byte that is not UTF-8, so that its line is refused and the others are kept.
codecs.register_error("spoil", lambda error: ("\udcff", getattr(error, "end", 0)))


class Unpacker:
    """Passes on what is not gzip."""

    def __init__(self, name: str) -> None:
        self._name, self._head = name, b""
        self._is_gzip: bool | None = None
        self._member = zlib.decompressobj(_GZIP_WINDOW)

    @property
    def is_cut(self) -> bool:
        return bool(self._head or (self._is_gzip and not self._member.eof))

    def feed(self, block: bytes) -> Iterator[bytes]:
        if self._is_gzip is None:
            block, self._head = self._head + block, b""
            if block in (b"", _GZIP[:1]):
                self._head = block
                return
            self._is_gzip = block.startswith(_GZIP)
        try:
            yield from self._inflate(block) if self._is_gzip else [block]
        except zlib.error as error:
            raise BadInput(f"{self._name} is damaged gzip ({error}). Copy it again.") from None

    def _inflate(self, block: bytes) -> Iterator[bytes]:
        while True:
            if self._member.eof:
                if not (block := block.lstrip(b"\0")):
                    return
                self._member = zlib.decompressobj(_GZIP_WINDOW)
            plain = self._member.decompress(block, BLOCK_BYTES)
            block = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            if plain:
                yield plain
            elif not block:
                return


class Transcoder:
    """A byte-order mark outranks `encoding`, so that one flag can serve a mixed folder."""

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._head: bytes | None = b""
        self._decoder: codecs.IncrementalDecoder | None = None

    def feed(self, block: bytes, is_last: bool = False) -> bytes:
        if self._head is not None:
            self._head += block
            if len(self._head) < 4 and not is_last:
                return b""
            block, self._head = self._start(self._head), None
        if self._decoder is None:
            return block
        return self._decoder.decode(block, is_last).encode(errors="surrogateescape")

    def _start(self, head: bytes) -> bytes:
        mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
        unmarked = _ZEROS.get(bytes(map(bool, head[:4])))
        encoding = _MARKS.get(mark) or unmarked or self._encoding or "utf-8"
        if encoding != "utf-8":
            self._decoder = codecs.getincrementaldecoder(encoding)("spoil")
        return head[len(mark) :]
