"""Folds signals that are already in time order, judging each answer inline."""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from operator import attrgetter, itemgetter

from omega.claims.calls import has_edit, may_use_git
from omega.judge import judge_run
from omega.replies import read_ahead
from omega.terms import read_terms_ahead
from reactor.corrections import Correction
from reactor.fold.earlier_turns import LazyTurns, Turns
from reactor.fold.fold import Fold, Judge
from reactor.fold.ledger import BEGINNING, Ledger, by_number
from reactor.fold.records import Record, Result, Step
from reactor.forecast.cases import Taken, WorkSteps, work_of
from reactor.obligation import WORK, Obligation
from reactor.policy.terms import Policy
from reactor.readback.report import PAST_RULES, PastEvents, Summary, follow, summarise
from reactor.readback.sorting import LookAhead, LookAheadHistory, Row
from signalstream.entries import Evidence
from signalstream.signals import Signal
from signalstream.subjects import CONTROL, fact_lane

_SWEEP_BYTES = 1 << 20


@dataclass
class Totals:
    summary: Summary
    evidence: Counter[Evidence | None]
    refused: list[tuple[int, str]]
    """Each signal's place in the input, with the reason."""
    most_orphans: int
    """Never fewer than waited at any one time."""
    obligations: list[Obligation] = field(default_factory=list)
    pasts: dict[str, PastEvents] = field(default_factory=dict)
    works: list[WorkSteps] = field(default_factory=list)
    openings: list[tuple[datetime, int]] = field(default_factory=list)
    next_deadline: datetime | None = None
    corrected: list[Result] = field(default_factory=list)


class DryRun:
    """A signal's place in the input stands in for a log sequence."""

    def __init__(
        self,
        look_ahead: LookAhead,
        policy: Policy,
        *,
        summary: bool,
        with_steps: bool = False,
        judge: Judge | None = None,
        in_memory: bool = False,
    ) -> None:
        self._history = LookAheadHistory(look_ahead)
        judge = judge or partial(judge_run, lists_unchecked=not summary)
        self._fold = Fold(self._history, policy=policy, judge=judge)
        self._look_ahead, self._turns = (
            look_ahead,
            (LazyTurns if in_memory else Turns)(self._fold.ledger),
        )
        self._fold.turns, self._sweep_at = self._turns, _SWEEP_BYTES
        self._policy, self._in_memory = policy, in_memory
        self._is_summary, self._fold.ledger.keeps_steps = summary, not summary
        self._evidence: Counter[Evidence | None] = Counter()
        self._refused: list[tuple[int, str]] = []
        self._most_orphans = 0
        self._results: list[Result] = []
        self._finals: list[Record] = []
        self._steps: list[Step] = []
        self._openings: dict[int, tuple[datetime, int]] = {}
        self._unbound: dict[str, datetime] = {}
        self._binds_at: datetime | None = None
        self._acks: dict[int | None, str] = {}
        self._taken: defaultdict[int, list[Taken]] | None = (
            defaultdict(list) if with_steps else None
        )

    def run(
        self,
        chunks: Iterable[list[Row]],
        as_of: datetime,
        on_chunk: Callable[[int], None],
        corrections: Sequence[Correction] = (),
    ) -> Totals:
        self._unbound = _binding_times(self._policy, as_of)
        self._bind_contracts(BEGINNING)
        waiting = deque(each for each in corrections if each.at <= as_of)
        for rows in chunks:
            on_chunk(len(rows))
            while waiting and waiting[0].at < rows[-1][0]:
                cut = bisect_right(rows, waiting[0].at, key=itemgetter(0))
                self._fold_rows(rows[:cut])
                self._correct(waiting.popleft())
                rows = rows[cut:]
            self._fold_rows(rows)
        for correction in waiting:
            self._correct(correction)
        self._fold.advance(as_of)
        ledger = self._fold.ledger
        summary = summarise(ledger, len(self._refused))
        totals = Totals(summary, self._evidence, self._refused, self._most_orphans)
        totals.corrected, totals.next_deadline = self._results, ledger.deadlines.soonest
        if not self._is_summary:
            records = sorted([*self._finals, *ledger.open.values()], key=by_number)
            totals.obligations = [record.public() for record in records]
            ids = {record.number: record.id for record in records}
            self._note_openings(self._fold.take_changes().steps, [])
            totals.openings = [self._openings[record.number] for record in records]
            totals.pasts = follow(
                (ids[number], rule, reason, self._acks.get(entry))
                for number, entry, _, rule, _, _, reason in self._steps
            )
            if (taken := self._taken) is not None:
                totals.works = [work_of(r, taken[r.number]) for r in records if r.kind in WORK]
        return totals

    def _correct(self, correction: Correction) -> None:
        self._fold.advance(correction.at)
        self._results.append(self._fold.enter(-1, CONTROL, correction.as_entry()) or Result())
        self._fold_rows([])

    def _fold_rows(self, rows: list[Row]) -> None:
        fold = self._fold
        ledger, enter = fold.ledger, fold.enter
        self._most_orphans = max(self._most_orphans, len(ledger.waiting.orphans) + len(rows))
        if not self._in_memory:
            signals = [signal for _, _, signal in rows]
            read_texts(signals, _requests_answered(ledger, signals))
        source = lane = ""
        for at, place, signal in rows:
            if at > ledger.now:
                fold.advance(at)
                if self._binds_at and at >= self._binds_at:
                    self._bind_contracts(at)
            if signal.source != source:
                source, lane = signal.source, fact_lane(signal.source)
            enter(place, lane, signal)
        changes, finals = fold.take_changes(), self._history.take_finals()
        self._refused += [(bad.sequence, bad.reason) for bad in changes.rejections]
        self._evidence.update(map(attrgetter("evidence"), finals))
        if not self._is_summary:
            self._finals += finals
            self._note_openings(changes.steps, rows)
            self._steps += [step for step in changes.steps if step[3] in PAST_RULES]
            if self._taken is not None:
                for obligation, _, at, rule, _, state, _ in changes.steps:
                    self._taken[obligation].append((rule, state, at.timestamp()))
            for number, (_, _, signal) in enumerate(rows, ledger.counts.entries - len(rows) + 1):
                if signal.kind == "ack_received" and signal.text:
                    self._acks[number] = signal.text
        self._history.forget_before(ledger.now)
        self._forget_turns()

    def _note_openings(self, steps: list[Step], rows: list[Row]) -> None:
        first = self._fold.ledger.counts.entries - len(rows) + 1
        for number, entry, at, *_ in steps:
            if number not in self._openings:
                place = rows[entry - first][1] if entry and entry >= first else -1
                self._openings[number] = at, place

    def _bind_contracts(self, now: datetime) -> None:
        """An import would only watch old work, so default contracts hold for recent work alone."""
        unbound = self._unbound = {agent: at for agent, at in self._unbound.items() if at > now}
        self._binds_at = min(unbound.values(), default=None)
        overrides = {
            agent: replace(terms, contract=None) if agent in unbound else terms
            for agent, terms in self._policy.overrides.items()
        }
        self._fold.ledger.policy = replace(self._policy, overrides=overrides)

    def _forget_turns(self) -> None:
        turns, ledger = self._turns, self._fold.ledger
        turns.trim()
        if turns.size >= self._sweep_at:
            going_on = self._look_ahead.still_to_come(list(turns.threads), ledger.now)
            quiet = (turns.threads.keys() & ledger.threads.keys()).difference(going_on)
            turns.keep_only([*going_on, *filter(turns.unjudged, quiet)])
            self._sweep_at = 2 * turns.size + _SWEEP_BYTES


def _requests_answered(ledger: Ledger, signals: Sequence[Signal]) -> Iterator[str | None]:
    """The open ones that these are likely to answer. They may have been read too long ago."""
    for signal in signals:
        if signal.kind == "answered" and (messages := ledger.threads.get(signal.thread)):
            works = messages.get(signal.message or next(reversed(messages)), ())
            yield from (work.text for work in works)


def read_texts(signals: Sequence[Signal], earlier_requests: Iterable[str | None] = ()) -> None:
    """Together, which makes their folding quicker and changes no verdict."""
    read_ahead(
        chain(earlier_requests, (signal.text for signal in signals if signal.kind == "received")),
        (signal.text for signal in signals if signal.kind == "answered"),
    )
    # A request's terms are seldom read unless its work changed a file, or went into git.
    acted = (s for s in signals if s.actions and (has_edit(s.actions) or may_use_git(s.actions)))
    edited = {(signal.thread, signal.message) for signal in acted}
    asked = (s for s in signals if s.kind == "received" and (s.thread, s.message) in edited)
    read_terms_ahead([signal.text or "" for signal in asked])


def _binding_times(policy: Policy, as_of: datetime) -> dict[str, datetime]:
    return {
        agent: as_of - terms.claim_within
        for agent, terms in policy.overrides.items()
        if terms.contract and terms.claim_within < as_of - BEGINNING
    }
