"""Reads a history once: each conversation by itself, and on every core if there is much of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

from adapters.hosts.finding import FileHead
from adapters.hosts.history import HostHistory
from adapters.hosts.lines import stamp_of
from adapters.hosts.prompts import read_ahead
from adapters.hosts.registry import hosts
from adapters.terminal.output import shown
from reactor.readback.batch import Batch
from reactor.readback.cores import can_fork, cores, in_processes

# The bytes that repay a worker's start. One that is not forked imports the readers again.
_WORTH_A_FORK, _WORTH_A_START = 4 << 20, 32 << 20
# Enough for a batch of replies, which the judge reads more quickly together.
_TASK_BYTES = 12 << 20

Related = tuple[tuple[FileHead, Path], ...]
"""The files of a conversation, with its copies and forks, the oldest first."""


class _Named(Protocol):
    @property
    def names(self) -> Iterable[Hashable]:
        """Of the threads and prompts in its files."""


R = TypeVar("R", bound=_Named)


class ReadFiles(NamedTuple):
    batches: list[Batch]
    unknown: Counter[str]
    names: set[Hashable]


def read_related(groups: Sequence[Related]) -> list[ReadFiles]:
    """What it makes of each group depends on nothing but that group's files."""
    readings = []
    for history in read_ahead(map(_history_of, groups), _prompts_in):
        batches = [batch for batch in history.read() if batch.signals or batch.bad]
        readings.append(ReadFiles(batches, history.unknown, history.names))
    return readings


def _history_of(files: Related) -> HostHistory:
    (history := HostHistory([])).take_on(files)
    return history


def _prompts_in(history: HostHistory) -> list[str]:
    return [prompt for path in history.unread for prompt in history.prompts_in(path)]


@dataclass
class ConversationWork(Generic[R]):
    """Has `work` done on the files of each conversation, several conversations at a time."""

    work: Callable[[Sequence[Related]], list[R]]
    recall: Callable[[Related], R | None] = lambda files: None
    """What an earlier run made of them."""
    before_forking: Callable[[], None] = lambda: None
    results: dict[Related, R] = field(default_factory=dict)
    """Once all is read, the oldest conversation first."""

    def read(self, files: list[tuple[FileHead, Path]]) -> Iterator[tuple[int, int]]:
        """Gives the bytes that have been read, and those to read."""
        results, done = self.results, 0
        # Copies and most forks begin alike. Other forks are found by what they share, and read
        # again together.
        groups = _joined(
            (((head, path),), [head.began or path, head.first_record or path])
            for head, path in files
        )
        while new := [group for group in groups if group not in results]:
            results |= {group: known for group in new if (known := self.recall(group))}
            sizes = {group: _size_of(group) for group in new if group not in results}
            total = done + sum(sizes.values())
            for group, result in self._shared_out(sizes):
                results[group] = result
                yield (done := done + sizes[group]), total
            groups = _joined((group, results[group].names) for group in groups)
        self.results = {group: results[group] for group in groups}

    def _shared_out(self, sizes: dict[Related, int]) -> Iterator[tuple[Related, R]]:
        worth = _WORTH_A_FORK if can_fork() else _WORTH_A_START
        count = max(min(cores(), len(sizes), sum(sizes.values()) // worth), 1)
        if count > 1 and can_fork():
            self.before_forking()
        with in_processes(self.work, _tasks(sizes, count), count if count > 1 else 0) as results:
            for task, found in results:
                yield from zip(task, found, strict=True)


class WholeHistory:
    """Gives what the first `read` of that history would."""

    def __init__(self, history: HostHistory) -> None:
        self._history = history
        self.unknown: Counter[str] = Counter()
        self.progress = 0, 0

    def read(self) -> Iterator[Batch]:
        """The batches are empty until all is read."""
        history, conversations = self._history, ConversationWork(read_related)
        order = {shown(path): number for number, path in enumerate(history.unread)}
        for progress in conversations.read(history.hand_over()):
            self.progress = progress
            yield Batch("")
        rest, readings = [], conversations.results.values()
        for batch in history.read():
            self.progress = history.progress
            rest.append(batch)
            yield Batch(batch.file)
        apart = [batch for reading in readings for batch in reading.batches]
        self.unknown = sum((reading.unknown for reading in readings), history.unknown)
        bad = [batch for batch in chain(rest, apart) if batch.bad]
        yield from sorted(bad, key=lambda batch: order.get(batch.file, -1))
        apart.sort(key=lambda batch: order[batch.file])
        sources = list(hosts())
        found = [batch for batch in chain(rest, apart) if batch.signals]
        yield from sorted(found, key=lambda batch: sources.index(batch.signals[0].source))


def _size_of(files: Related) -> int:
    return sum((stamp_of(path) or (0, 0))[1] for _, path in files)


def _tasks(sizes: dict[Related, int], workers: int) -> list[list[Related]]:
    """The largest first. They shrink towards the end, so that all workers finish together."""
    tasks: list[list[Related]] = []
    left, room = sum(sizes.values()), 0
    for group in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if room <= 0:
            tasks.append([])
            room = min(_TASK_BYTES, left // (4 * workers))
        tasks[-1].append(group)
        left, room = left - sizes[group], room - sizes[group]
    return tasks


def _joined(groups: Iterable[tuple[Related, Iterable[Hashable]]]) -> list[Related]:
    """Each is given with its names. Those that share one, also by way of others, become one."""
    leaders: list[int] = []
    first_with: dict[Hashable, int] = {}
    given: list[Related] = []

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for number, (group, names) in enumerate(groups):
        given.append(group)
        leaders.append(number)
        for other in {first_with.setdefault(name, number) for name in names}:
            leaders[leader(number)] = leader(other)
    joined = defaultdict[int, list[tuple[FileHead, Path]]](list)
    for number, group in enumerate(given):
        joined[leader(number)] += group
    return sorted(tuple(sorted(files)) for files in joined.values())
