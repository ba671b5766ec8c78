"""Opens the sources that a command names, and reads each in batches."""

import os
import stat
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.hosts.openclaw import is_openclaw
from adapters.present.words import counted
from adapters.sources.folder import signal_files
from adapters.sources.options import SourceOptions
from adapters.sources.recognition import read_blocks
from adapters.sources.records import HALF_WRITTEN
from adapters.sources.unpacking import unpacked
from adapters.terminal.output import note, one_line, shown
from reactor.readback.files import Batch
from reactor.readback.report import BadLine
from signalstream.errors import BadInput

STDIN = "-"
_LARGEST_SNAPSHOT = 8 << 20
_REWRITE_SECONDS = 1.0
_HOST_BATCH = 2_000


class SignalFile:
    def __init__(self, path: str, options: SourceOptions | None = None) -> None:
        self.path, self._options = path, options or SourceOptions()
        self.name = "<stdin>" if path == STDIN else shown(path)
        try:
            status = os.stat(0 if path == STDIN else path)  # noqa: PTH116
        except OSError as error:
            raise unreadable(self.name, error) from None
        is_regular = stat.S_ISREG(status.st_mode)
        self.size = status.st_size if is_regular else None
        """None for a pipe or a host's folder."""
        self.may_wait = not is_regular and not stat.S_ISDIR(status.st_mode)
        self.can_reread = not self.may_wait and path != STDIN
        self.position = 0

    def batches(self) -> Iterator[Batch]:
        try:
            yield from self._read()
        except OSError as error:
            raise unreadable(self.name, error) from None

    def _read(self) -> Iterator[Batch]:
        is_small = self.can_reread and (self.size or 0) <= _LARGEST_SNAPSHOT
        if is_small and self.name.lower().endswith(".json"):
            return iter(self._whole_snapshot())
        return read_blocks(self.blocks(), self.name, self._options)

    def blocks(self) -> Iterator[bytes]:
        # Not sys.stdin: a thread that still waits in that would hold up the interpreter's exit.
        is_stdin, self.position = self.path == STDIN, 0
        with open(0 if is_stdin else self.path, "rb", closefd=not is_stdin) as stream:
            for block in unpacked(stream, self.name):
                self.position = stream.tell() if self.size else self.position + len(block)
                yield block

    def _whole_snapshot(self) -> list[Batch]:
        """Gives a producer that is rewriting the file a moment to finish."""
        deadline = time.monotonic() + _REWRITE_SECONDS
        while True:
            before = Path(self.path).stat().st_mtime_ns
            batches = list(read_blocks(self.blocks(), self.name, self._options))
            changed = Path(self.path).stat().st_mtime_ns
            is_cut = not self.position or any(HALF_WRITTEN in bad.reason for bad in batches[-1].bad)
            is_fresh = time.time() - changed / 1e9 < _REWRITE_SECONDS
            if (before == changed and not (is_cut and is_fresh)) or time.monotonic() > deadline:
                return batches
            time.sleep(0.02)


class _FolderMember(SignalFile):
    def _read(self) -> Iterator[Batch]:
        """One file that cannot be read does not cost the others."""
        try:
            yield from super()._read()
        except (BadInput, OSError) as error:
            problem = unreadable(self.name, error) if isinstance(error, OSError) else error
            yield Batch(self.name, bad=[BadLine(self.name, None, str(problem))])


class _OpenClaw(SignalFile):
    def _read(self) -> Iterator[Batch]:
        from adapters.hosts.openclaw.history.reader import OpenClawHistory

        # A host keeps a file for each session, and the log needs them in one order.
        batches = list(OpenClawHistory(Path(self.path)).read())
        yield Batch(self.name, bad=[bad for batch in batches for bad in batch.bad])
        found = [pair for batch in batches for pair in zip(batch.signals, batch.lines, strict=True)]
        found.sort(key=lambda pair: pair[0].at.timestamp() if pair[0].at else time.time())
        for start in range(0, len(found), _HOST_BATCH):
            signals, lines = zip(*found[start : start + _HOST_BATCH], strict=True)
            yield Batch(self.name, list(signals), list(lines))


def open_sources(paths: Sequence[str], arguments: Namespace) -> list[SignalFile]:
    options = SourceOptions.of(arguments)
    sources: list[SignalFile] = []
    for path in paths:
        try:
            if path != STDIN and is_openclaw(Path(path)):
                sources.append(_OpenClaw(path, options))
            elif path != STDIN and Path(path).is_dir():
                members = _members(Path(path), options)
                sources += [_FolderMember(str(file), options) for file in members]
            else:
                sources.append(SignalFile(path, options))
        except OSError as error:
            raise unreadable(shown(path), error) from None
    return sources


def unreadable(name: str, error: OSError) -> BadInput:
    return BadInput(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.")


def note_skipped(folder: Path, skipped: Sequence[Path]) -> None:
    if skipped:
        names = ", ".join(shown(path.relative_to(folder)) for path in skipped[:5])
        what = f"{counted(len(skipped), 'file')} in {shown(folder)}, hidden or without signals"
        note((one_line(f"Skipped {what}: {names}{', …' if skipped[5:] else ''}"), "dim"))


def _members(folder: Path, options: SourceOptions) -> list[Path]:
    kept, skipped = signal_files(folder, options)
    note_skipped(folder, skipped)
    if not kept:
        raise BadInput(
            f"{shown(folder)} holds no file of signals, and is not an OpenClaw folder. "
            "Name a folder of JSON Lines, JSON or CSV files."
        )
    return kept
