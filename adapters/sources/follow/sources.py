"""What is new in a file, a folder or a host's history since the last look."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from adapters.hosts.history import HostHistory
from adapters.sources.files import history_of_project, is_hosts_own, note_skipped, unreadable
from adapters.sources.folder import by_age, is_foreign, rotated_from, signal_files, walk
from adapters.sources.follow.position import FollowPosition, Sent, SentStretch
from adapters.sources.follow.tail import Tail, longest_match
from adapters.sources.options import SourceOptions
from adapters.sources.records import without_place
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine, Batch
from signalstream.errors import BadInput

SETTLE_SECONDS = 60.0
_TICK_SECONDS = 2.0
_SEARCH_SECONDS = 60.0
_ROUND = 20_000
_MOST_SENT = 100_000
_SPARE_MARKS = 64
_EARLIEST = datetime.min.replace(tzinfo=UTC)
_encode = msgspec.json.Encoder(order="sorted").encode


class Source(ABC):
    """Its position covers all that `look` has given, so save it only once that is logged."""

    def __init__(self, path: Path, options: SourceOptions, position: FollowPosition) -> None:
        self._path, self._options, self._position = path, options, position
        self._sent = Sent(position.sent)
        self.is_behind = False

    @abstractmethod
    def look(self) -> list[Batch]: ...

    def position(self) -> FollowPosition:
        return msgspec.structs.replace(self._position, sent=self._sent.saved())

    def share(self, sent: Sent) -> None:
        self._sent = sent

    def _unsent(self, batch: Batch) -> Batch:
        fresh = Batch(batch.file, bad=batch.bad)
        for line, signal in zip(batch.lines, batch.signals, strict=True):
            if self._sent.is_new(_encode(msgspec.structs.replace(signal, implied_at=None))):
                fresh.signals.append(signal)
                fresh.lines.append(line)
        return fresh


def open_source(path: Path, options: SourceOptions, position: FollowPosition) -> Source:
    history = HostHistory([path], position=position.history)
    if not (history.paths or path.is_dir()):
        return FileSource(path, options, position)
    is_plain = path.is_dir() and not is_hosts_own(path)
    if is_plain and not history.paths and not signal_files(path, options)[0]:
        history = history_of_project(path, position.history) or history
    return HostSource(path, options, position, history, is_plain)


class HostSource(Source):
    """A host's history, or a plain folder, which may hold both transcripts and signals."""

    def __init__(
        self,
        path: Path,
        options: SourceOptions,
        position: FollowPosition,
        history: HostHistory,
        is_plain: bool,
    ) -> None:
        super().__init__(path, options, position)
        self._history = history
        self._files: FileSource | None = None
        self._next_search = 0.0 if is_plain else math.inf

    def position(self) -> FollowPosition:
        position = self._files.position() if self._files else super().position()
        return msgspec.structs.replace(position, history=self._history.position())

    def look(self) -> list[Batch]:
        batches = [self._unsent(batch) for batch in self._history.read(is_following=True)]
        for batch in batches:
            batch.bad = [bad for bad in batch.bad if self._sent.is_new(_encode(bad))]
        batches = [batch for batch in batches if batch.signals or batch.bad]
        if files := self._files or self._search_for_signals():
            batches += files.look()
            self.is_behind = files.is_behind
        return batches

    def _search_for_signals(self) -> "FileSource | None":
        """Watching every file of a large folder of transcripts would keep a core busy."""
        if time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + _SEARCH_SECONDS
            known = set(self._history.paths)
            if not known or signal_files(self._path, self._options, known)[0]:
                self._files = FileSource(self._path, self._options, self._position, self._history)
                self._files.share(self._sent)
        return self._files


class FileSource(Source):
    """A folder, or one file with its rotated copies."""

    def __init__(
        self,
        path: Path,
        options: SourceOptions,
        position: FollowPosition,
        without: Container[Path] = (),
    ) -> None:
        super().__init__(path, options, position)
        self._without = without
        self._is_folder = path.is_dir()
        self._tails: dict[Path, Tail] = {}
        self._retired: list[SentStretch] = list(position.marks)
        self._read_at: dict[Path, tuple[int, ...]] = {}
        self._reached: dict[Path, datetime] = {}
        self._skipped: set[Path] = set()

    def look(self) -> list[Batch]:
        """Reads where time has advanced least, so that several files come out in step."""
        states = dict(self._states())
        for path in (self._read_at.keys() | self._tails.keys()) - states.keys():
            self._retire(path)
        changed = [path for path in states if states[path] != self._read_at.get(path)]
        readers = {path: self._read(path, states[path]) for path in sorted(changed, key=by_age)}
        batches, count = [], 0
        while readers and count < _ROUND:
            path = min(readers, key=lambda path: self._reached.get(path, _EARLIEST))
            if (found := next(readers[path], None)) is None:
                del readers[path]
                # A second write within one tick of the file system's clock would leave no trace.
                is_recent = 0 <= time.time() - states[path][0] / 1e9 < _TICK_SECONDS
                self._read_at[path] = () if is_recent else states[path]
            batches += found or []
            count += sum(len(batch.signals) + len(batch.bad) for batch in found or ())
        self.is_behind = bool(readers)
        for path, tail in self._tails.items():
            is_still = time.time() - states[path][0] / 1e9 > SETTLE_SECONDS
            if is_still and path not in readers and not tail.is_settled:
                batches.append(self._fresh(tail, tail.settle()))
        return batches

    def position(self) -> FollowPosition:
        if not self.is_behind:
            del self._retired[:-_SPARE_MARKS]
            self._sent.keep_latest(_MOST_SENT)
        return msgspec.structs.replace(super().position(), marks=self._marks())

    def _marks(self) -> list[SentStretch]:
        return list(dict.fromkeys([*self._retired, *(t.mark for t in self._tails.values())]))

    def _states(self) -> Iterator[tuple[Path, tuple[int, ...]]]:
        with suppress(FileNotFoundError):
            for path in self._in_folder() if self._is_folder else self._with_copies():
                with suppress(FileNotFoundError):
                    status = path.stat()
                    if path.is_file():
                        times = (status.st_mtime_ns, status.st_ctime_ns)
                        yield path, (*times, status.st_size, status.st_ino)

    def _in_folder(self) -> list[Path]:
        found = [each for each in walk(self._path) if each[0] not in self._without]
        self._skip([path for path, is_possible in found if not is_possible and not self._read_at])
        return [path for path, is_possible in found if is_possible]

    def _with_copies(self) -> list[Path]:
        path = self._path
        with suppress(PermissionError):
            return [near for near in path.parent.iterdir() if near.name.startswith(path.stem)]
        return [path]

    def _skip(self, paths: list[Path]) -> None:
        note_skipped(self._path, [path for path in paths if path not in self._skipped])
        self._skipped.update(paths)

    def _retire(self, path: Path) -> None:
        self._read_at.pop(path, None)
        self._reached.pop(path, None)
        if tail := self._tails.pop(path, None):
            self._retired.append(tail.mark)

    def _read(self, path: Path, state: tuple[int, ...]) -> Iterator[list[Batch]]:
        """The file is opened for each block, so that a large folder holds no descriptors."""
        try:
            in_full = True
            while (batches := self._read_block(path, state, in_full)) is not None:
                in_full = False
                yield batches
        except FileNotFoundError:
            return
        except (OSError, BadInput) as error:
            self._retire(path)
            problem = unreadable(shown(path), error) if isinstance(error, OSError) else error
            bad = BadLine(shown(path), None, str(problem))
            yield [Batch(bad.file, bad=[bad])] if self._sent.is_new(_encode(bad)) else []

    def _read_block(self, path: Path, state: tuple[int, ...], in_full: bool) -> list[Batch] | None:
        with path.open("rb") as stream:
            tail = self._tails.get(path)
            if tail is None or not tail.is_intact(stream, in_full):
                self._retire(path)
                start = longest_match(path, self._marks())
                if not self._is_wanted(path, state, start):
                    return None
                tail = self._tails[path] = Tail(path, self._options, start)
            batches = tail.read_block(stream)
        if batches is None:
            return None
        for batch in batches:
            if batch.signals and (at := batch.signals[-1].at or batch.signals[-1].implied_at):
                self._reached[path] = at
        return [self._fresh(tail, batch) for batch in batches]

    def _is_wanted(self, path: Path, state: tuple[int, ...], start: SentStretch | None) -> bool:
        if self._is_folder:
            if is_foreign(path, self._options):
                self._skip([path])
                return False
            return True
        if path == self._path:
            return True
        if rotated_from(path.name) == self._path.name:
            return start is not None or state[0] / 1e9 >= self._position.began
        # Under another name, only signals prove it a copy: a header row is anybody's.
        is_draft = path.suffix in (".tmp", ".part", ".swp")
        return start is not None and start.has_signals and not is_draft

    def _fresh(self, tail: Tail, batch: Batch) -> Batch:
        """A bad entry that a snapshot repeats may move to another line, so it is counted."""
        if tail.may_repeat:
            batch, bad_lines = self._unsent(batch), []
            for bad in batch.bad:
                tail.reasons[reason := without_place(bad.reason)] += 1
                if self._sent.is_new(_encode([bad.file, reason, tail.reasons[reason]])):
                    bad_lines.append(bad)
            batch.bad = bad_lines
        return batch
