"""Readback of signals from files: sorted by time, and judged inline."""

import contextlib
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from operator import attrgetter

import msgspec

from omega.text import judge_text
from reactor.fold.fold import Fold
from reactor.fold.ledger import by_number
from reactor.fold.records import Record, Step
from reactor.policy.terms import Policy
from reactor.readback.foresight import ForesightHistory
from reactor.readback.report import BadLine, Readback, summarise
from reactor.readback.scores import grades
from reactor.readback.spool import Row, Spool
from reactor.readback.trails import TRAIL_RULES, follow
from signalstream.signal import Signal
from signalstream.subjects import fact_lane
from signalstream.verdict import Evidence

_RUN = 2_000
# Small, so that a signal is folded before it has left the processor's cache.
_CHUNK = 500


class Batch(msgspec.Struct):
    """Signals from one stretch of one file, with the line that each stood on."""

    file: str
    signals: list[Signal] = []
    lines: list[int] = []
    bad: list[BadLine] = []


def read_back_files(
    batches: Iterable[Batch],
    *,
    as_of: datetime,
    policy: Policy,
    summary: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Readback:
    with contextlib.closing(Spool(as_of)) as spool:
        run = _DryRun(spool, as_of, policy, keeps_finals=not summary)
        for batch in batches:
            run.gather(batch)
        run.end_gathering()
        done = 0
        for chunk in spool.chunks(_CHUNK):
            run.fold(chunk)
            progress(done := done + len(chunk), run.total)
        return run.report()


class _DryRun:
    """A signal's place is its index in the whole input. It stands in for a log sequence."""

    def __init__(self, spool: Spool, as_of: datetime, policy: Policy, keeps_finals: bool) -> None:
        self.total = 0
        self._spool, self._as_of = spool, as_of
        self._history = ForesightHistory()
        self._fold = Fold(self._history, policy=policy, judge=judge_text)
        self._finals: list[Record] | None = [] if keeps_finals else None
        self._evidence: Counter[Evidence | None] = Counter()
        self._acks: dict[int | None, str] = {}
        self._steps: list[Step] = []
        self._bad: list[BadLine] = []
        self._gathered: list[Signal] = []
        self._lines = array("I")
        self._files: list[tuple[int, str]] = []

    def gather(self, batch: Batch) -> None:
        self._files.append((len(self._lines), batch.file))
        self._lines.extend(batch.lines)
        self._gathered += batch.signals
        self._bad += batch.bad
        if len(self._gathered) >= _RUN:
            self._spool_gathered()

    def end_gathering(self) -> None:
        self._spool_gathered()
        self._history.end_preview()

    def fold(self, rows: list[Row]) -> None:
        fold = self._fold
        ledger, enter = fold.ledger, fold.enter
        for at, place, signal in rows:
            if at > ledger.now:
                fold.advance(at)
            enter(place, fact_lane(signal.source), signal)
        changes = fold.take_changes()
        for rejection in changes.rejections:
            place = rejection.sequence
            _, file = self._files[bisect_right(self._files, place, key=lambda f: f[0]) - 1]
            self._bad.append(BadLine(file, self._lines[place], rejection.reason))
        finals = self._history.take_finals()
        self._evidence.update(map(attrgetter("evidence"), finals))
        if self._finals is not None:
            self._finals += finals
            self._steps += [step for step in changes.steps if step[3] in TRAIL_RULES]
            for number, (_, _, signal) in enumerate(rows, ledger.counts.entries - len(rows) + 1):
                if signal.kind == "ack_received" and signal.text:
                    self._acks[number] = signal.text
        self._history.forget_before(ledger.now)

    def report(self) -> Readback:
        self._fold.advance(self._as_of)
        ledger = self._fold.ledger
        order = {file: place for place, file in reversed(self._files)}
        bad = sorted(self._bad, key=lambda line: (order[line.file], line.line or 0))
        readback = Readback(as_of=self._as_of, summary=summarise(ledger, len(bad)), rejected=bad)
        readback.evidence = grades(self._evidence)
        if self._finals is not None:
            records = sorted([*self._finals, *ledger.open.values()], key=by_number)
            readback.obligations = [record.public() for record in records]
            ids = {record.number: record.id for record in records}
            readback.trails = follow(
                (ids[number], rule, reason, self._acks.get(entry))
                for number, entry, _, rule, _, _, reason in self._steps
            )
        return readback

    def _spool_gathered(self) -> None:
        signals, as_of = self._gathered, self._as_of
        self._gathered = []
        times = [signal.at or signal.implied_at or as_of for signal in signals]
        first = len(self._lines) - len(signals)
        order = sorted(range(len(signals)), key=times.__getitem__)
        del order[bisect_right(order, as_of, key=times.__getitem__) :]
        if order:
            times, signals = [times[i] for i in order], [signals[i] for i in order]
            self._history.preview(times, signals)
            self._spool.add(times, [first + i for i in order], signals)
            self.total += len(order)
