"""A file's checksum: the hashes by which two states of a file are compared."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import msgspec
import webencodings

from omega.workspace.content import without_layout

CHUNK_BYTES = 4 * 1024 * 1024
_HASH_DIGITS = 32
_WHITESPACE = b" \t\r\n\f\v"
# A file that turns into a FIFO or a link between stat and open must not hang or mislead us.
_OPEN_FLAGS = sum(getattr(os, name, 0) for name in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"))

Keep = Callable[[str, str, bytes], None]
"""Is given the path, the content hash and the text of a file that was read."""


class Checksum(msgspec.Struct, frozen=True, array_like=True, gc=False):
    content: str
    """The start of the SHA-256 of the bytes."""
    text: str
    """The hash without layout; empty if the file is blank, or is no regular file."""
    code: str | None = None
    """The hash without comments either, which a baseline holds for a target; empty if nothing is
    left; None if not worked out."""


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:_HASH_DIGITS] if data else ""


@contextmanager
def _open_regular(location: str) -> Iterator[BinaryIO]:
    with open(location, "rb", opener=lambda path, mode: os.open(path, mode | _OPEN_FLAGS)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(0, "not a regular file", location)
        yield file


def as_text(data: bytes) -> bytes | None:
    """UTF-8 with Unix line ends, or None for binary data."""
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, "surrogateescape")[0]
        data = text.encode(errors="surrogateescape")
    except UnicodeError:
        return None
    return None if b"\0" in data else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def read_text(location: Path) -> bytes | None:
    """None if there is no text file of a moderate size there."""
    try:
        with _open_regular(os.path.realpath(location)) as file:
            data = file.read(CHUNK_BYTES + 1)
    except (OSError, ValueError):
        return None
    return as_text(data) if len(data) <= CHUNK_BYTES else None


def read_checksum(location: str, status: os.stat_result, keep: Keep | None = None) -> Checksum:
    """Of what `lstat` found at `location`."""
    if stat.S_ISLNK(status.st_mode):
        return Checksum(digest(b"link\0" + os.fsencode(Path(location).readlink())), "", "")
    if not stat.S_ISREG(status.st_mode):
        return Checksum(digest(b"special\0%d" % stat.S_IFMT(status.st_mode)), "", "")
    with _open_regular(location) as file:
        if status.st_size > CHUNK_BYTES:
            return _stream_checksum(file)
        data = file.read()
    content = sha256(data).hexdigest()[:_HASH_DIGITS]
    text = as_text(data)
    if text is None:
        return Checksum(content, content, content)
    name = location.replace(os.sep, "/")
    if keep:
        keep(name, content, text)
    return Checksum(content, digest(without_layout(name, text)))


def _stream_checksum(file: BinaryIO) -> Checksum:
    content, text = sha256(), sha256()
    binary, blank = False, True
    while chunk := file.read(CHUNK_BYTES):
        content.update(chunk)
        binary = binary or b"\0" in chunk
        words = chunk if binary else chunk.translate(None, _WHITESPACE)
        blank = blank and not words
        text.update(words)
    reduced = "" if blank else text.hexdigest()[:_HASH_DIGITS]
    return Checksum(content.hexdigest()[:_HASH_DIGITS], reduced, reduced)


def sample_checksum(location: str, size: int) -> Checksum:
    """Of a huge file, by its size and its ends. It can miss a change, but never invents one."""
    with _open_regular(location) as file:
        start = file.read(CHUNK_BYTES // 4)
        file.seek(-CHUNK_BYTES // 4, os.SEEK_END)
        sample = "sampled:" + digest(b"%d\0" % size + start + file.read(CHUNK_BYTES))
    return Checksum(sample, sample, sample)


def missing_texts(location: str, texts: Sequence[str]) -> list[str]:
    """Those of `texts` that the file does not hold. Line ends do not matter."""
    wanted = {text: text.replace("\r\n", "\n").encode(errors="replace") for text in texts}
    overlap = 2 * max(map(len, wanted.values()), default=0) + 1
    with _open_regular(location) as file:
        carried = b""
        while wanted and (chunk := file.read(CHUNK_BYTES)):
            window = carried + chunk
            carried = window[-overlap:]
            window = as_text(window) or window
            wanted = {text: needle for text, needle in wanted.items() if needle not in window}
    return list(wanted)
