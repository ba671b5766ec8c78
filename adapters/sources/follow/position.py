"""How far a source has been followed. It lives in the home, never beside the source."""

import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from adapters.hosts.history import HistoryPosition
from reactor.home import Home
from signalstream.errors import BadInput
from signalstream.private_file import write_private


class SentStretch(msgspec.Struct, frozen=True, array_like=True):
    """A stretch that was sent. It is known by its content, so it may be renamed or compressed."""

    length: int
    head: int
    digest: int
    has_signals: bool
    is_settled: bool


class FollowPosition(msgspec.Struct):
    began: float
    version: int = 1
    log: datetime | None = None
    """The time of the log's first message, which tells it from any other log."""
    options: str = ""
    since_given: str | None = None
    since: datetime | None = None
    marks: list[SentStretch] = []
    sent: bytes = b""
    history: HistoryPosition | None = None


class Sent:
    """Digests of what was sent from sources that repeat themselves, oldest first."""

    def __init__(self, saved: bytes) -> None:
        self._digests = dict.fromkeys(array("Q", saved))

    def is_new(self, content: bytes) -> bool:
        digest, count = xxh3_64_intdigest(content), len(self._digests)
        self._digests[digest] = self._digests.pop(digest, None)
        return len(self._digests) > count

    def keep_latest(self, count: int) -> None:
        for digest in list(islice(self._digests, max(len(self._digests) - count, 0))):
            del self._digests[digest]

    def saved(self) -> bytes:
        return array("Q", self._digests).tobytes()


class PositionFile:
    def __init__(self, home: Home, space: str, source: Path) -> None:
        self._source = source
        name = xxh3_64_hexdigest(os.fsencode(source.parent.resolve() / source.name))
        self.path = home.path / "follow" / f"{space}-{name}.json"

    def load(self) -> FollowPosition | None:
        """Without one the source is sent again, and the fold drops the repeats."""
        try:
            position = msgspec.json.decode(self.path.read_bytes(), type=FollowPosition)
        except (FileNotFoundError, ValueError, msgspec.DecodeError):
            return None
        return position if position.version == 1 and not len(position.sent) % 8 else None

    def save(self, position: FollowPosition) -> None:
        write_private(self.path, msgspec.json.encode(position))

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(self.path.with_suffix(".lock"), timeout=0):
                yield
        except Timeout:
            raise BadInput(
                f"Another `reactor follow` is following {self._source}. Stop it first."
            ) from None
