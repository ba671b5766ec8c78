"""What each attempt printed, in files beside the log: masked, and bounded in size and age.

An attempt's text is in numbered parts. The first and the last few are kept, so it can be read as
it grows, and still shows how it began and how it ended.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

from reactor.home import Home
from signalstream.entries import Erasure
from signalstream.private_file import private_opener

PART_BYTES = 256 * 1024
KEPT_LAST_PARTS = 3
KEPT_DAYS = 7
MAX_TOTAL_BYTES = 200 * 1024 * 1024
GAP = "[… some output was dropped here, to keep the log short …]"
_PART = re.compile(r"(\d+)-(\d+)\.log").fullmatch


def _folder(home: Home, obligation: str) -> Path:
    return home.path / "attempts" / obligation


class LogWriter:
    """A disk that is full or read-only costs the log, and never the attempt."""

    def __init__(self, home: Home, obligation: str, fence: int) -> None:
        self._home, self._folder, self._fence = home, _folder(home, obligation), fence
        self._part = self._size = 0

    def write(self, text: str) -> None:
        """Takes masked lines, each far shorter than a part."""
        data = text.encode(errors="replace")
        with suppress(OSError):
            if self._size + len(data) > PART_BYTES:
                self._part, self._size = self._part + 1, 0
                if self._part > KEPT_LAST_PARTS:
                    self._path(self._part - KEPT_LAST_PARTS).unlink(missing_ok=True)
            if not self._size:
                for folder in (self._home.path, self._folder.parent, self._folder):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path(self._part), "ab", opener=private_opener) as file:
                self._size += file.write(data)

    def _path(self, part: int) -> Path:
        return self._folder / f"{self._fence}-{part}.log"


class LogReader:
    """Each `read` gives what has been written since the last, of all of the work's attempts."""

    def __init__(self, home: Home, obligation: str) -> None:
        self._folder = _folder(home, obligation)
        self._offsets: dict[tuple[int, int], int] = {}

    def read(self) -> str:
        pieces = []
        for fence, part in sorted(self._parts()):
            with suppress(OSError), (self._folder / f"{fence}-{part}.log").open("rb") as file:
                offset = file.seek(self._offsets.get((fence, part), 0))
                data = file.read()
                data = data[: data.rfind(b"\n") + 1]
                if data and not offset and part and (fence, part - 1) not in self._offsets:
                    pieces.append(f"{GAP}\n")
                self._offsets[fence, part] = offset + len(data)
                pieces.append(data.decode(errors="replace"))
        return "".join(pieces)

    def _parts(self) -> list[tuple[int, int]]:
        found = (_PART(path.name) for path in self._folder.glob("*.log"))
        return [(int(each[1]), int(each[2])) for each in found if each]


def drop_erased_logs(home: Home, erasure: Erasure) -> None:
    attempts = home.path / "attempts"
    kept = {folder.name for folder in attempts.glob("*")}
    for name in kept if erasure.is_by_age else kept.intersection(erasure.obligations):
        for path in (attempts / name).glob("*.log"):
            with suppress(OSError):
                if path.stat().st_mtime <= erasure.before.timestamp():
                    path.unlink()
                    path.parent.rmdir()


def prune_logs(home: Home) -> None:
    """Drops what is too old, and then the oldest of what is too much."""
    files = []
    for path in (home.path / "attempts").glob("*/*.log"):
        with suppress(OSError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    room, oldest = MAX_TOTAL_BYTES, time.time() - KEPT_DAYS * 86_400
    for changed, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0 or changed < oldest:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()
