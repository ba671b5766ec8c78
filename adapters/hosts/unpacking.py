"""From a file's bytes to UTF-8, a block at a time or whole: compression, then the encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader

import webencodings
import zstandard

from adapters.hosts.records import Damaged
from signalstream.errors import BadInput
from signalstream.wire import split_message

BLOCK_BYTES = 1 << 18
_ZSTD_MAGIC, _GZIP_MAGIC = b"\x28\xb5\x2f\xfd", b"\x1f\x8b"
_MAX_UNPACKED = 1 << 29
_IS_ARRAY = re.compile(rb"\s*\[\s*\{").match
# An array that is cut short is slow to take apart.
_START_OF_ARRAY = 1 << 18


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


def unpack(data: bytes, most: int | None = None) -> bytes:
    """With `most`, about that much of its start, which may be all that `data` holds."""
    if not data.startswith((_ZSTD_MAGIC, _GZIP_MAGIC)):
        return data
    unpacked, packed = bytearray(), io.BytesIO(data)
    reader: gzip.GzipFile | zstandard.ZstdDecompressionReader = (
        zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        if data.startswith(_ZSTD_MAGIC)
        else gzip.GzipFile(fileobj=packed)
    )
    try:
        while (most is None or len(unpacked) < most) and (block := reader.read(1 << 16)):
            unpacked += block
            if len(unpacked) > _MAX_UNPACKED:
                raise Damaged("unpacks to more than 512 MB")
    except (zstandard.ZstdError, zlib.error, OSError, EOFError) as error:
        if most is None or not unpacked:
            raise Damaged(f"broken compression ({error})") from None
    if not unpacked:
        raise Damaged("broken compression (cut short)")
    return bytes(unpacked)


def as_utf8(data: bytes) -> bytes:
    text: str = webencodings.decode(data, webencodings.UTF8)[0]
    return text.encode()


def as_lines(text: bytes) -> bytes:
    """JSON Lines again, if its records were saved as one array, or with only CR between them."""
    if not _IS_ARRAY(text):
        return text.replace(b"\r{", b"\n{") if b"\r" in text else text
    items = split_message(text.rstrip().removesuffix(b"]") + b"]")
    return b"\n".join(bytes(item).translate(None, b"\r\n") for item in items)


def start_in(raw: bytes) -> bytes:
    """The text in a file's first bytes. What a host wrote itself needs no decoding."""
    text = raw if raw.startswith((b'{"', b"{\n")) else as_utf8(unpack(raw, 8 * len(raw))).lstrip()
    return as_lines(text[:_START_OF_ARRAY] if text.startswith(b"[") else text)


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
