"""Readback of signals from files: gathered, sorted by time, and folded."""

import os
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from datetime import datetime
from itertools import compress
from operator import attrgetter

import msgspec

from omega.judge import judge_run
from omega.run import Run
from reactor.corrections import Correction
from reactor.fold.fold import Judge
from reactor.policy.terms import Policy
from reactor.readback.batch import BadLine, Batch
from reactor.readback.cores import can_fork, cores, in_processes
from reactor.readback.dry_run import DryRun, Totals
from reactor.readback.findings import grades
from reactor.readback.report import Readback, joined
from reactor.readback.sorting import ExternalSort, LookAhead, Preview, chunks
from signalstream.signals import MAX_ORPHANS, Signal

_RUN = 4_000
# Small, so that a signal is folded before it has left the processor's cache.
_CHUNK = 500
_WORTH_SPLITTING = 50_000
# Long texts count for more, as judging them takes longer.
_SIGNAL_BYTES = 50


def read_back_files(
    batches: Iterable[Batch],
    *,
    as_of: datetime,
    policy: Policy,
    summary: bool = False,
    with_steps: bool = False,
    corrections: Sequence[Correction] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
    judge: Judge | None = None,
    in_memory: bool = False,
) -> Readback:
    """A `judge` of the caller's own may take notes, so it is not called in another process.

    `in_memory` is for a few signals, which are then neither spooled nor shared among cores. Their
    caller does `read_texts`, for several such readbacks at once.
    """
    can_split = not (judge or in_memory) and can_fork() and cores() > 1
    with closing(_Input(as_of, cores() if can_split else 1, in_memory)) as given:
        look_ahead = given.gather(batches)
        corrections = [each for each in corrections if look_ahead.has_thread(each.thread)]
        look_ahead.named.update(each.obligation for each in corrections)

        def fold(sorters: list[ExternalSort]) -> Totals:
            done, total = 0, sum(sorter.count for sorter in sorters)

            def on_chunk(count: int) -> None:
                nonlocal done
                if os.getpid() == own:
                    progress(done := done + count, total)

            run = DryRun(
                look_ahead,
                policy,
                summary=summary,
                with_steps=with_steps,
                judge=judge,
                in_memory=in_memory,
            )
            return run.run(chunks(sorters, _CHUNK), as_of, on_chunk, corrections)

        own, parts = os.getpid(), None
        count, size = (sum(map(attrgetter(name), given.sorters)) for name in ("count", "size"))
        is_large = count >= _WORTH_SPLITTING or size >= _WORTH_SPLITTING * _SIGNAL_BYTES
        needs_one_process = with_steps or corrections or look_ahead.parts_share_an_id
        if can_split and is_large and not needs_one_process:
            parts = _in_parts(fold, given.sorters)
        parts = parts or [fold(given.sorters)]
    readback, *others = (_readback_of(totals, as_of, summary) for totals in parts)
    readback = joined([readback, *others], as_of) if others else readback
    readback.rejected = given.bad_lines([each for totals in parts for each in totals.refused])
    readback.summary.rejected = len(readback.rejected)
    return readback


def load_judge() -> None:
    """It loads its patterns on first use, which each forked process would otherwise pay for."""
    judge_run("Fix the parser in a.py.", Run("I fixed a.py, and the 3 tests pass.", "finished", []))


def _readback_of(totals: Totals, as_of: datetime, is_summary: bool) -> Readback:
    return Readback(
        as_of=as_of,
        summary=totals.summary,
        obligations=msgspec.UNSET if is_summary else totals.obligations,
        rejected=[],
        evidence=grades(totals.evidence),
        pasts=totals.pasts,
        works=totals.works,
        corrected=totals.corrected,
        openings=totals.openings,
        next_deadline=totals.next_deadline,
    )


def _in_parts(
    fold: Callable[[list[ExternalSort]], Totals], sorters: list[ExternalSort]
) -> list[Totals] | None:
    """Threads affect each other only through ids and the orphan limit, so results can be joined.

    None if that limit may have been reached.
    """
    load_judge()
    others = range(1, len(sorters))
    with in_processes(lambda part: fold([sorters[part]]), others, len(others)) as results:
        parts = [fold(sorters[:1]), *(totals for _, totals in results)]
    return None if sum(part.most_orphans for part in parts) > MAX_ORPHANS else parts


class _Input:
    """The signals, spooled in `parts` that share no thread. A place is an index in the input."""

    def __init__(self, as_of: datetime, parts: int, in_memory: bool) -> None:
        self.sorters = [ExternalSort(as_of, in_memory=in_memory) for _ in range(parts)]
        self._as_of = as_of
        self._bad: list[BadLine] = []
        self._lines = array("I")
        self._files: list[tuple[int, str]] = []

    def close(self) -> None:
        for sorter in self.sorters:
            sorter.close()

    def gather(self, batches: Iterable[Batch]) -> LookAhead:
        previews = [Preview() for _ in self.sorters]
        signals: list[Signal] = []
        for batch in batches:
            self._files.append((len(self._lines), batch.file))
            self._lines.extend(batch.lines)
            self._bad += batch.bad
            signals += batch.signals
            if len(signals) >= _RUN:
                self._sorter(signals, previews)
                signals = []
        self._sorter(signals, previews)
        return LookAhead(previews)

    def bad_lines(self, refused: list[tuple[int, str]]) -> list[BadLine]:
        bad = list(self._bad)
        for place, reason in refused:
            _, file = self._files[bisect_right(self._files, place, key=lambda f: f[0]) - 1]
            bad.append(BadLine(file, self._lines[place], reason))
        order = {file: index for index, (_, file) in reversed(list(enumerate(self._files)))}
        return sorted(bad, key=lambda line: (order.get(line.file, 0), line.line or 0))

    def _sorter(self, signals: list[Signal], previews: list[Preview]) -> None:
        as_of, parts = self._as_of, len(self.sorters)
        times = [signal.at or signal.implied_at or as_of for signal in signals]
        first = len(self._lines) - len(signals)
        places: Sequence[int] = range(first, first + len(signals))
        if times != sorted(times) or (times and times[-1] > as_of):
            order = sorted(range(len(signals)), key=times.__getitem__)
            del order[bisect_right(order, as_of, key=times.__getitem__) :]
            times, signals = [times[i] for i in order], [signals[i] for i in order]
            places = [first + index for index in order]
        part_of = [hash(signal.thread) % parts for signal in signals]
        for part, (sorter, preview) in enumerate(zip(self.sorters, previews, strict=True)):
            own = list(map(part.__eq__, part_of))
            if own_signals := list(compress(signals, own)):
                own_times = list(compress(times, own))
                preview.add(own_times, own_signals)
                sorter.add(own_times, list(compress(places, own)), own_signals)
