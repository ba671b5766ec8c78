"""A service's output, where the manager keeps none: its newest lines, in two bounded files."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from signalstream.private_file import private_opener

LIMIT_BYTES = 5 << 20


def append_to_log(path: Path, line: bytes) -> None:
    """A full disk costs log lines, and nothing else."""
    with suppress(OSError):
        with open(path, "ab", opener=private_opener) as log:
            log.write(line)
            size = log.tell()
        if size > LIMIT_BYTES:
            path.replace(_older(path))


def read_log(path: Path, lines: int, follow: bool) -> Iterator[str]:
    older, newer = _from(_older(path), 0), _from(path, 0)
    position, rotation = len(newer), _stamp(_older(path))
    yield from _lines(older + newer)[-lines:]
    while follow:
        time.sleep(0.2)
        if rotation != (rotation := _stamp(_older(path))):
            yield from _lines(_from(_older(path), position))
            position = 0
        gained = _from(path, position)
        position += len(gained)
        yield from _lines(gained)


def _older(path: Path) -> Path:
    return path.with_suffix(".log.1")


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _from(path: Path, position: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as log:
        log.seek(position)
        return log.read()
    return b""


def _lines(data: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in data.splitlines()]
