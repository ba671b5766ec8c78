"""From a file's bytes to UTF-8, a block at a time: gzip, then the text's encoding."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader

import webencodings

from signalstream.errors import BadInput

BLOCK_BYTES = 1 << 18


def is_gzip(stream: BufferedReader) -> bool:
    """By its first byte, which starts no text, and is all that a pipe is sure to have."""
    return stream.peek(1)[:1] == b"\x1f"


def unpacked(stream: BufferedReader, name: str) -> Iterator[bytes]:
    """Each block as soon as it has arrived. Raises EOFError if gzip is cut short."""
    with gzip_faults(name):
        plain = gzip.GzipFile(fileobj=stream) if is_gzip(stream) else stream
        while block := plain.read1(BLOCK_BYTES):
            yield block


@contextmanager
def gzip_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error) as error:
        raise BadInput(f"{name} is damaged gzip ({error}). Copy it again.") from None


class Transcoder:
    """A byte-order mark outranks `encoding`, so that one flag can serve a mixed folder.

    A byte that does not fit the encoding is passed on, so that only its line is refused.
    """

    def __init__(self, name: str, encoding: str | None) -> None:
        given = webencodings.Encoding(encoding, codecs.lookup(encoding or "utf-8"))
        self._name, self._decoder = name, webencodings.IncrementalDecoder(given, "surrogateescape")

    def feed(self, block: bytes, is_last: bool = False) -> bytes:
        try:
            text: str = self._decoder.decode(block, is_last)
            return text.encode(errors="surrogateescape")
        except UnicodeError as error:
            raise BadInput(
                f"{self._name} is damaged or half-written text ({error}). Save it again, as UTF-8."
            ) from None
