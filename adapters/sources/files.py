"""Opens the sources that a command names, and reads each in batches."""

import os
import stat
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.hosts.finding import history_folders, homes, source_of_store
from adapters.hosts.history import HistoryPosition, HostHistory
from adapters.hosts.unpacking import unpacked
from adapters.hosts.whole_history import WholeHistory
from adapters.present.words import counted
from adapters.sources.folder import head_of, signal_files
from adapters.sources.options import SourceOptions
from adapters.sources.recognition import read_blocks
from adapters.sources.records import HALF_WRITTEN
from adapters.terminal.output import note, one_line, shown
from reactor.readback.batch import BadLine, Batch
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
        self.position, self.label = 0, Path(self.name).name

    @property
    def parts(self) -> Sequence["SignalFile"]:
        """The files that its lines stand in."""
        return [self]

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


class HostFiles(SignalFile):
    def __init__(self, path: str, history: HostHistory) -> None:
        super().__init__(path)
        self.history, self.can_reread, self.label = history, False, "transcripts"

    def _read(self) -> Iterator[Batch]:
        # A host keeps a file for each session, and the log needs them in one order.
        batches, whole = [], WholeHistory(self.history)
        for batch in whole.read():
            self.position, self.size = whole.progress
            batches.append(batch)
            yield Batch(self.name, bad=batch.bad)
        note_unknown(whole.unknown)
        found = [pair for batch in batches for pair in zip(batch.signals, batch.lines, strict=True)]
        found.sort(key=lambda pair: pair[0].at.timestamp() if pair[0].at else time.time())
        for start in range(0, len(found), _HOST_BATCH):
            signals, lines = zip(*found[start : start + _HOST_BATCH], strict=True)
            yield Batch(self.name, list(signals), list(lines))


def open_sources(paths: Sequence[str], options: SourceOptions) -> list[SignalFile]:
    """All transcripts are read as one history, so that copies and forks count once."""
    sources = list[SignalFile]()
    named = [Path(path) for path in paths if path != STDIN and _is_stored(Path(path))]
    history = HostHistory(named)
    transcripts = set(history.paths)
    for path in paths:
        try:
            if Path(path) in transcripts or (path != STDIN and is_hosts_own(Path(path))):
                continue
            if path != STDIN and Path(path).is_dir():
                sources += _in_folder(Path(path), options, transcripts)
            else:
                sources.append(SignalFile(path, options))
        except OSError as error:
            raise unreadable(shown(path), error) from None
    return [*sources, HostFiles(str(history.paths[0]), history)] if transcripts else sources


def found_hosts() -> list[Path]:
    paths, (*variables, last) = [home.path for home in homes()], [home.variable for home in homes()]
    if found := [path for path in paths if path.is_dir() and is_hosts_own(path)]:
        return found
    raise BadInput(
        f"No host keeps a history in {', '.join(map(shown, paths))}. If yours is elsewhere, name "
        f"its folder, or set {', '.join(variables)} or {last}."
    )


def is_hosts_own(path: Path) -> bool:
    return bool(source_of_store(path) or history_folders(path))


def history_of_project(folder: Path, position: HistoryPosition | None = None) -> HostHistory | None:
    """The conversations that were held in a folder of source code, if there are any."""
    paths = [home.path for home in homes() if history_folders(home.path)]
    history = HostHistory(paths, project=folder.resolve(), position=position)
    return history if history.paths else None


def note_unknown(unknown: Counter[str]) -> None:
    if unknown:
        kinds = ", ".join(f"{kind!r} ({count:,})" for kind, count in unknown.most_common(5))
        note(
            (
                one_line(f"Skipped {counted(unknown.total(), 'record')} of unknown types: {kinds}"),
                "dim",
            )
        )


def _is_stored(path: Path) -> bool:
    """A pipe cannot be looked into twice."""
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113


def unreadable(name: str, error: OSError) -> BadInput:
    return BadInput(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.")


def note_skipped(folder: Path, skipped: Sequence[Path]) -> None:
    if skipped:
        names = ", ".join(shown(path.relative_to(folder)) for path in skipped[:5])
        what = f"{counted(len(skipped), 'file')} in {shown(folder)}, hidden or without signals"
        note((one_line(f"Skipped {what}: {names}{', …' if skipped[5:] else ''}"), "dim"))


def _in_folder(folder: Path, options: SourceOptions, transcripts: set[Path]) -> list[SignalFile]:
    holders = {above for own in {p.parent for p in transcripts} for above in (own, *own.parents)}
    has_transcripts = folder in holders
    kept, skipped = signal_files(folder, options, without=transcripts)
    kept = [path for path in kept if not has_transcripts or head_of(path).strip(b"[] \r\n")]
    if not (kept or has_transcripts) and (history := history_of_project(folder)):
        return [HostFiles(str(folder), history)]
    note_skipped(folder, [path for path in skipped if path not in holders])
    if not (kept or has_transcripts):
        raise BadInput(
            f"{shown(folder)} holds no file of signals and no host's transcript, and no "
            "conversation was held in it. Name a folder of JSON Lines, JSON or CSV files, or try "
            "`reactor readback --hosts`."
        )
    return [_FolderMember(str(file), options) for file in kept]
