"""The fold: entries in, changes out. Live runs, readback and rebuild all call this."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from omega.run import Earlier, Run
from reactor.fold import (
    actions,
    attempts,
    clock,
    continuation,
    dependencies,
    goals,
    learning,
    lifecycle,
    on_progress,
    on_request,
    on_trouble,
    pauses,
    queue_wait,
    verdicts,
    watching,
)
from reactor.fold.earlier_turns import Turns, turn_of_receipt
from reactor.fold.ended_work import History
from reactor.fold.indexes import Deadline
from reactor.fold.ledger import BEGINNING, Ledger
from reactor.fold.records import Changes, Fact, Logged, Record, Rejection, Result, id_conflict
from reactor.fold.transitions import Refused
from reactor.policy.terms import RULES_VERSION, Policy, read_policy
from signalstream.entries import (
    Baseline,
    Claim,
    Entry,
    GoalAction,
    GoalFinding,
    Judgement,
    NewGoal,
    OperatorAction,
    Pause,
    PolicyChange,
    Renewal,
    Report,
    RuleChange,
    Tick,
    Verdict,
)
from signalstream.errors import BadInput, Halted
from signalstream.signals import MAX_ORPHANS, Contract, Signal, SignalKind
from signalstream.wire import QUARANTINED_LENGTH, Malformed, same_content

REACTIONS: dict[SignalKind, Callable[[Ledger, Fact], None]] = {
    "received": on_request.received,
    "queued": on_progress.queued,
    "delivered": on_progress.delivered,
    "ack_received": on_progress.ack_received,
    "answered": on_progress.answered,
    "closed": on_progress.closed,
    "stale": on_trouble.stale,
    "semantic_debt": on_trouble.semantic_debt,
    "delivery_failed": on_trouble.delivery_failed,
    "semantic_debt_reopened": on_trouble.semantic_debt_reopened,
}

_TIMESTAMPS: frozenset[SignalKind] = frozenset({"queued", "delivered", "ack_received"})
_ORPHAN_LIMIT = (
    f"orphan_limit: over {MAX_ORPHANS:,} signals wait for a `received`, and this one "
    "waited longest; send its `received`, then send it again under a new id"
)

Judge = Callable[[str | None, Run, Contract | None, Earlier | None], Verdict]

_RULES: dict[type[Entry], Callable[[Ledger, Any], Result | None]] = {
    Claim: attempts.claim,
    Renewal: attempts.renew,
    Baseline: attempts.baseline,
    Report: attempts.report,
    Judgement: actions.judgement,
    OperatorAction: actions.action,
    Pause: pauses.pause,
    NewGoal: goals.add,
    GoalAction: goals.act,
    GoalFinding: goals.finding,
    RuleChange: learning.change_rule,
}


def depends_on_verdict(ledger: Ledger, fact: Fact) -> bool:
    """Whether the fact's effect could change with a verdict that is not logged yet."""
    signal = continuation.redirected(ledger, fact).entry
    if signal.thread not in ledger.awaiting_verdict or signal.kind in _TIMESTAMPS:
        return False
    # A plain close touches only a queued request, which a verdict leaves only after a follow-up.
    if (
        signal.kind == "closed"
        and signal.reason != "cancelled"
        and len(ledger.without_follow_up.get(signal.thread, ()))
        == len(ledger.awaiting_verdict[signal.thread])
    ):
        return False
    if signal.kind == "received" and continuation.hangs_on_a_verdict(ledger, signal):
        return True
    message = signal.message or (signal.id if signal.kind == "received" else None)
    if message is None:
        return True
    return any(
        r.state == "answered" and r.answers for r in ledger.on_message(signal.thread, message)
    )


def _ack_grace_passed(ledger: Ledger, work: Record) -> None:
    if lifecycle.is_attended(work):
        return
    standing = work.reason
    lifecycle.become_debt(ledger, work, "ack_without_answer")
    if work.state == "blocked":
        work.reason = standing
    ledger.note(work, "ack_grace_passed")
    watching.doubt_if_cut_off(ledger, work)


def _backoff_passed(ledger: Ledger, record: Record) -> None:
    record.retry_at = None
    ledger.queues.offer(record)
    ledger.note(record, "backoff_passed")


def _due_passed(ledger: Ledger, work: Record) -> None:
    # A review that nobody takes up must not hide the work for ever.
    is_left = work.is_in_review or not lifecycle.is_attended(work)
    if is_left and not queue_wait.waits_in_queue(ledger, work):
        watching.doubt_if_cut_off(ledger, work)
        lifecycle.go_stale(ledger, work, ledger.now)


# A deadline that passes while its work is attended stays set; `lifecycle.resume` takes it up.
ON_DEADLINE: dict[Deadline, Callable[[Ledger, Record], None]] = {
    "debt_at": _ack_grace_passed,
    "lease_until": attempts.expire,
    "retry_at": _backoff_passed,
    "stale_at": _due_passed,
}


class Fold:
    """With a `judge`, answers are judged as they come; without, their verdicts are entries.

    With a `policy`, that one holds throughout, and the logged ones are passed over.
    """

    def __init__(
        self, history: History, *, policy: Policy | None = None, judge: Judge | None = None
    ) -> None:
        first = policy or read_policy({}, None if judge else 1)
        self.ledger = Ledger(history, first, judges_inline=judge is not None)
        self._policy_is_fixed = policy is not None
        self._judge = judge
        self._stamp = BEGINNING
        self.turns = Turns(self.ledger) if judge else None
        """Kept only where something is judged. Whoever feeds the fold bounds them."""

    def advance(self, moment: datetime) -> None:
        """Moves log time on, firing passed deadlines in (deadline, id) order."""
        ledger, self._stamp = self.ledger, moment
        if moment <= ledger.now:
            return
        while ledger.deadlines.has_passed(moment):
            ledger.now, obligation, name = ledger.deadlines.pop()
            ledger.cause = None
            ON_DEADLINE[name](ledger, ledger.open[obligation])
            if ledger.moved:
                self._settle()
        ledger.now = moment

    def enter(self, sequence: int, lane: str, entry: Signal | Entry | Malformed) -> Result | None:
        """Applies one entry at the present log time."""
        ledger = self.ledger
        counts, now = ledger.counts, ledger.now
        ledger.cause = counts.entries = number = counts.entries + 1
        logged: Logged[Any] = Logged(number, sequence, lane, now, now, entry)
        if type(entry) is Malformed:
            self._quarantine(logged, entry.reason, entry.text)
            return None
        if first := ledger.history.remember(logged):
            return self._repeat(first, logged)
        if type(entry) is Signal:
            counts.signals += 1
            at = entry.at or entry.implied_at
            if at is not None and at < now:
                logged.at = at
            thread = entry.thread
            is_turn = entry.actions or entry.kind == "received"
            if is_turn and self.turns:
                self.turns.add_signal(number, entry)
            if thread in ledger.waiting.held or (
                thread in ledger.awaiting_verdict and depends_on_verdict(ledger, logged)
            ):
                ledger.waiting.hold(logged)
            else:
                fact = continuation.redirected(ledger, logged) if ledger.continued else logged
                REACTIONS[entry.kind](ledger, fact)
        elif self.turns and type(entry) is Report and entry.verdict and entry.verdict.receipt:
            record = ledger.open.get(entry.obligation)
            logged.result = self._apply(logged)
            if record and record.state == "completed" and record.verdict is entry.verdict:
                turn = turn_of_receipt(number, record.message, entry.agent, entry.verdict.receipt)
                self.turns.add(record.thread, turn)
        else:
            logged.result = self._apply(logged)
        if ledger.threads_to_resume or (ledger.unjudged and self._judge):
            self._settle()
        while len(ledger.waiting.orphans) > MAX_ORPHANS:
            self._quarantine(ledger.waiting.drop_oldest_orphan(), _ORPHAN_LIMIT)
        return logged.result

    def judge_waiting_answers(self, judge: Judge) -> None:
        """For a dry run over a log whose last answers have no verdict yet."""
        self._judge, self.ledger.cause = judge, None
        self._settle()

    def take_changes(self) -> Changes:
        ledger = self.ledger
        changes, ledger.changes = ledger.changes, Changes()
        changes.waiting, ledger.waiting.changes = ledger.waiting.changes, {}
        return changes

    def _apply(self, logged: Logged[Entry]) -> Result | None:
        entry = logged.entry
        if type(entry) is PolicyChange:
            return self._change_policy(logged, entry)
        if type(entry) is Tick and self.ledger.rules > 1:
            if self.ledger.now - self._stamp > clock.JITTER:
                clock.turn_back(self.ledger, self._stamp)
            return None
        rule = _RULES.get(type(entry))
        try:
            return rule(self.ledger, entry) if rule else None
        except Refused as refused:
            record = self.ledger.open.get(getattr(entry, "obligation", None) or "")
            if record and isinstance(entry, Report):
                self.ledger.note(record, "report_refused")
            return Result(refusal=refused.name)

    def _change_policy(self, logged: Logged[Entry], entry: PolicyChange) -> Result | None:
        if not 1 <= entry.rules <= RULES_VERSION:
            raise Halted(
                f"its policy is for version {entry.rules} of the fold's rules, and this release "
                f"has version {RULES_VERSION}; upgrade signal-reactor"
            )
        try:
            policy = read_policy(entry.policy, max(self.ledger.rules, entry.rules))
        except BadInput as error:
            self._quarantine(logged, f"invalid policy: {error}")
            return None
        self.ledger.counts.policies += 1
        self.ledger.rules = max(self.ledger.rules, entry.rules)
        if not self._policy_is_fixed:
            actions.change_policy(self.ledger, policy)
        return Result()

    def _repeat(self, first: Logged[Any], logged: Logged[Any]) -> Result | None:
        entry = logged.entry
        if same_content(first.entry, entry):
            self.ledger.counts.duplicates += isinstance(entry, Signal)
            return first.result
        self._quarantine(logged, id_conflict(entry.id))
        return Result(refusal="id_conflict")

    def _quarantine(self, logged: Logged[Any], reason: str, text: str | None = None) -> None:
        if text is None:
            text = msgspec.json.encode(logged.entry).decode()[:QUARANTINED_LENGTH]
        self.ledger.counts.rejected += 1
        self.ledger.changes.rejections.append(
            Rejection(logged.number, logged.sequence, logged.lane, logged.logged_at, reason, text)
        )

    def _settle(self) -> None:
        """Judges inline, if it may, and applies the facts that were held back."""
        ledger, judge = self.ledger, self._judge
        while True:
            if ledger.moved:
                moved = ledger.moved.pop()
                goals.follow(ledger, moved)
                dependencies.follow(ledger, moved)
            elif judge and ledger.unjudged:
                record = ledger.unjudged.pop()
                if record.state == "answered" and record.answers:
                    answer = record.answers[0]
                    earlier = self.turns.before(record, answer.entry) if self.turns else None
                    verdict = judge(record.text, answer.run, record.contract, earlier)
                    verdicts.judge_answer(ledger, record, verdict)
            elif ledger.threads_to_resume:
                self._release_one(ledger.threads_to_resume.pop())
            else:
                return

    def _release_one(self, thread: str) -> None:
        ledger = self.ledger
        held = ledger.waiting.held.get(thread)
        if held and not depends_on_verdict(ledger, held[0]):
            fact: Fact = ledger.waiting.release(thread)
            ledger.cause = fact.number
            REACTIONS[fact.entry.kind](ledger, continuation.redirected(ledger, fact))
            ledger.threads_to_resume.append(thread)
