"""All of the hosts' history under a path, read as signals."""

import time
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from math import inf
from pathlib import Path

import msgspec

from adapters.hosts.dialogue import Owners
from adapters.hosts.finding import DATABASE_SUFFIXES, FileHead, candidates, head_of, source_of_store
from adapters.hosts.lines import Stamp, is_fresh, stamp_of
from adapters.hosts.prompts import read_ahead
from adapters.hosts.records import Damaged, bad_line
from adapters.hosts.registry import hosts
from adapters.hosts.transcripts import TranscriptReader
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine, Batch

# A search of the whole folder may take this share of the time. Between two, recent files are read.
_SEARCH_SHARE = 0.004
_RECENT_NS = 3600 * 10**9


class HistoryPosition(msgspec.Struct):
    """Enough to go on after a restart without reading the files that have not changed."""

    stamps: dict[str, Stamp] = {}
    owners: bytes = b""


class HostHistory:
    def __init__(
        self,
        paths: Sequence[Path],
        *,
        project: Path | None = None,
        position: HistoryPosition | None = None,
    ) -> None:
        """With `project`, only the conversations that were held in that folder, or below it."""
        self._paths, self._project = paths, project
        self._saved = position.stamps if position else {}
        pairs = array("Q", position.owners if position else b"")
        self._owners: Owners = dict(zip(pairs[::2], pairs[1::2], strict=True))
        self._readers: dict[str, TranscriptReader] = {}
        self._stores: dict[Path, str] = {}
        """Each with its source. A store has no one stamp, so its reader finds what has changed."""
        self._files: dict[Path, Stamp] = {}
        """Each with its stamp when it was last read; None if it may have changed unseen."""
        self._heads: dict[Path, FileHead] = {}
        self._foreign: dict[Path, Stamp] = {}
        self._next_search = 0.0
        self._recent: list[Path] = []
        self._bad: list[BadLine] = []
        self._changed = self._search()
        self.progress = 0, 0
        """The bytes that have been read, and those to read."""

    @property
    def paths(self) -> list[Path]:
        """The transcripts and the stores that it has found."""
        return [*self._stores, *self._files]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    @property
    def unknown(self) -> Counter[str]:
        return sum((reader.unknown for reader in self._readers.values()), Counter())

    @property
    def names(self) -> set[Hashable]:
        """Of the threads and prompts that it has met. Files with none of them read alike apart."""
        threads = (thread for reader in self._readers.values() for thread in reader.threads())
        return {*threads, *self._owners}

    @property
    def unread(self) -> list[Path]:
        """The files and stores of the first `read`, in its order."""
        return [*self._changed, *self._stores]

    def hand_over(self) -> list[tuple[FileHead, Path]]:
        """Leaves the files that can be read apart to another, which is to `take_on` them."""
        heads = [(self._heads[path], path) for path in self._changed if path in self._heads]
        apart = {path: head for head, path in heads if self._reader(head.source).reads_apart}
        self._changed = [path for path in self._changed if path not in apart]
        self._next_search, self._recent = inf, []
        return [(head, path) for path, head in apart.items()]

    def take_on(self, files: Iterable[tuple[FileHead, Path]]) -> None:
        for head, path in files:
            self._heads[path] = head
            self._changed.append(path)

    def position(self) -> HistoryPosition:
        waiting = set().union(*(reader.unsettled_files() for reader in self._readers.values()))
        stamps = {shown(path): stamp for path, stamp in self._files.items()}
        owners = array("Q", chain.from_iterable(self._owners.items())).tobytes()
        return HistoryPosition({k: v for k, v in stamps.items() if k not in waiting}, owners)

    def read(self, *, is_following: bool = False) -> Iterator[Batch]:
        """Everything on the first call; on each later one, only what is new."""
        changed, self._changed = self._changed, []
        if not changed and time.monotonic() >= self._next_search:
            changed = self._search()
        changed = changed or [path for path in self._recent if self._has_changed(path)]
        sizes = [(stamp_of(path) or (0, 0))[1] for path in changed]
        self.progress = 0, sum(sizes)
        for path, size in zip(read_ahead(changed, self.prompts_in), sizes, strict=True):
            self._read_file(path)
            self.progress = self.progress[0] + size, self.progress[1]
            yield Batch(shown(path))
        for path, source in self._stores.items():
            self._reader(source).read(path, self._bad)
        bad, self._bad = self._bad, []
        yield from (Batch(line.file, bad=[line]) for line in bad)
        now = datetime.now(UTC) if is_following else None
        for source in filter(self._readers.__contains__, hosts()):
            yield from self._readers[source].take(now)

    def prompts_in(self, path: Path) -> list[str]:
        """Those that a quick search finds in a file that is about to be read."""
        head = self._heads.get(path)
        return self._reader(head.source).prompts_in(path) if head else []

    def _read_file(self, path: Path) -> None:
        stamp, bad = stamp_of(path), list[BadLine]()
        is_settled = not is_fresh(stamp)
        try:
            if head := self._heads.get(path) or head_of(path):
                self._heads[path] = head
                self._reader(head.source).read(path, bad)
                self._files[path] = stamp if is_settled else None
        except FileNotFoundError:
            pass
        except (Damaged, OSError) as damage:
            self._files[path] = stamp_of(path)
            bad.append(bad_line(shown(path), None, getattr(damage, "strerror", damage)))
        # A document's end is checked before its records are read.
        self._bad += sorted(bad, key=lambda each: each.line or inf)

    def _reader(self, source: str) -> TranscriptReader:
        if source not in self._readers:
            self._readers[source] = hosts()[source].history.reader(self._owners)
            self._readers[source].heads = self._heads
        return self._readers[source]

    def _has_changed(self, path: Path) -> bool:
        return stamp_of(path) not in (None, self._files[path])

    def _search(self) -> list[Path]:
        """The files that are new or have changed, the oldest conversation first."""
        began, changed, self._recent = time.monotonic(), [], []
        lately = time.time_ns() - _RECENT_NS
        for path in chain.from_iterable(map(candidates, self._paths)):
            if (stamp := stamp_of(path)) and (path in self._files or self._admit(path, stamp)):
                changed += [path] if stamp != self._files[path] else []
                self._recent += [path] if stamp[0] > lately else []
        took = min(time.monotonic() - began, 0.1)
        self._next_search = time.monotonic() + took / _SEARCH_SHARE
        unknown = FileHead(b"", "", "")
        return sorted(changed, key=lambda path: (self._heads.get(path, unknown), path))

    def _admit(self, path: Path, stamp: Stamp) -> bool:
        if path in self._stores or self._foreign.get(path) == stamp:
            return False
        if (saved := self._saved.get(shown(path))) == stamp:
            self._files[path] = saved
            return True
        try:
            head = None if path.is_dir() else head_of(path)
        except OSError as error:
            head = None
            if path.suffix == ".jsonl" and path not in self._paths:
                self._bad.append(bad_line(shown(path), None, error.strerror))
        if head and self._project and not Path(head.project).is_relative_to(self._project):
            head = None
        if head:
            self._heads[path], self._files[path] = head, None
        elif source := self._source_of_store(path):
            self._stores[path] = source
        else:
            self._foreign[path] = stamp
        return head is not None

    def _source_of_store(self, path: Path) -> str | None:
        may_be = path.is_dir() or path in self._paths or path.suffix in DATABASE_SUFFIXES
        source = source_of_store(path) if may_be else None
        if source and self._project and not self._reader(source).keep_to(self._project, path):
            return None
        return source
