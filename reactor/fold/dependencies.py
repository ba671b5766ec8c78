"""Work that must follow other work: it waits for its causes, and says when they are stuck."""

from datetime import datetime

from msgspec.structs import replace

from reactor.fold import lifecycle, queue_wait
from reactor.fold.ledger import Ledger, by_number
from reactor.fold.records import Record
from reactor.fold.transitions import Refused
from reactor.obligation import FINAL

# The reasons for which the fold blocks waiting work, the gravest first.
PROBLEMS = ("dependency_cycle", "dependency_unknown", "dependency_suppressed", "dependency_blocked")


def cause_of(ledger: Ledger, obligation: str) -> Record | None:
    """The obligation itself or, once it has been reopened, its latest reopening."""
    if record := ledger.open.get(obligation):
        return record
    if (final := ledger.history.final(obligation)) is None:
        return None
    kin = ledger.ever_on_message(final.thread, final.message)
    again = (r for r in kin if r.kind == "reopened" and r.agent == final.agent)
    return max((final, *again), key=by_number)


def closes_cycle(ledger: Ledger, work: Record) -> bool:
    """Whether its causes lead back to it. A reopening may be asked before it is opened."""
    ahead, seen = list(work.awaits), set()
    while ahead:
        cause = cause_of(ledger, ahead.pop())
        if cause is None or cause.id in seen:
            continue
        seen.add(cause.id)
        is_same_work = _place(cause) == _place(work) and work.kind == "reopened"
        if cause.id == work.id or is_same_work:
            return True
        if cause.state not in FINAL:
            ahead += [*cause.awaits, *filter(None, [cause.child])]
    return False


def waiters_of(ledger: Ledger, record: Record) -> set[str]:
    """Who waits for it, for the work it was delegated from, or for the work it reopens."""
    kin = ledger.ever_on_message(record.thread, record.message) if record.parent else ()
    return {waiter for each in (record, *kin) for waiter in ledger.awaited.get(each.id, ())}


def follow(ledger: Ledger, moved: Record) -> None:
    """Brings an obligation that has moved, and all that wait for it, up to date."""
    if moved.awaits and moved.state in FINAL:
        ledger.stop_awaiting(moved.id, moved.awaits)
    elif moved.awaits:
        _reconsider(ledger, moved)
    waiters = (ledger.open.get(waiter) for waiter in waiters_of(ledger, moved))
    for work in sorted(filter(None, waiters), key=by_number):
        _reconsider(ledger, work)


def release(ledger: Ledger, work: Record, reason: str) -> None:
    if not work.awaits:
        raise Refused("not_waiting")
    ledger.stop_awaiting(work.id, work.awaits)
    work.awaits, work.note = (), reason
    _go_on(ledger, work, "released_by_operator")


def forbids(work: Record, action: str) -> bool:
    """For work that still waits. A requeue would only be blocked again."""
    return action in ("accept", "delegate") or (action == "requeue" and is_held_up(work))


def is_held_up(work: Record) -> bool:
    return bool(work.awaits) and work.state == "blocked" and work.reason in PROBLEMS


def _reconsider(ledger: Ledger, work: Record) -> None:
    causes = {name: cause_of(ledger, name) for name in work.awaits}
    met = {name: cause for name, cause in causes.items() if cause and cause.state == "completed"}
    if met:
        ledger.stop_awaiting(work.id, met)
        work.awaits = tuple(name for name in work.awaits if name not in met)
        _postdate_answers(work, max(cause.ended_at or ledger.now for cause in met.values()))
        if not work.awaits:
            _go_on(ledger, work, "dependency_met")
            return
        ledger.note(work, "dependency_met")
    if work.state == "blocked" and not is_held_up(work):
        return
    found = {_problem(ledger, cause) for name, cause in causes.items() if name not in met}
    # Only the work that closes a cycle bears its name, and only work with waiters can close one.
    may_close = work.state != "blocked" or work.reason == "dependency_cycle"
    if may_close and _may_be_on_a_cycle(ledger, work) and closes_cycle(ledger, work):
        found.add("dependency_cycle")
    problem = next((name for name in PROBLEMS if name in found), None)
    if problem is None and work.state == "blocked":
        _go_on(ledger, work, "dependency_resumed")
    elif problem and (work.state, work.reason) != ("blocked", problem):
        if work.state != "blocked":
            work.reason_before = work.reason
        lifecycle.block(ledger, work, problem, "dependency_stuck")


def _may_be_on_a_cycle(ledger: Ledger, work: Record) -> bool:
    """It remembers where no cycle lies, so a long chain is walked once and not for each link."""
    if not waiters_of(ledger, work):
        return False
    path = {work.id: [*work.awaits, *filter(None, [work.child])]}
    while path:
        ahead = next(reversed(path.values()))
        if not ahead:
            ledger.acyclic.add(path.popitem()[0])
            continue
        cause = cause_of(ledger, ahead.pop())
        if cause and cause.id in path:
            return True
        if cause and cause.state not in FINAL and cause.id not in ledger.acyclic:
            path[cause.id] = [*cause.awaits, *filter(None, [cause.child])]
    return False


def _problem(ledger: Ledger, cause: Record | None) -> str | None:
    if cause is None:
        return "dependency_unknown"
    if cause.state == "suppressed":
        return "dependency_suppressed"
    while child := ledger.open.get(cause.child or ""):
        cause = child
    is_unverifiable = cause.state == "answered" and not cause.answers
    return "dependency_blocked" if cause.state == "blocked" or is_unverifiable else None


def _go_on(ledger: Ledger, work: Record, rule: str) -> None:
    if ledger.rules > 3 and not work.went_stale:
        queue_wait.put_off(ledger, work, ledger.now)
    if work.state == "blocked" and work.reason in PROBLEMS:
        work.reason, work.reason_before = work.reason_before, None
        lifecycle.rest(ledger, work, "requeue", rule)
    else:
        ledger.note(work, rule)
        lifecycle.resume(ledger, work)
    lifecycle.refresh_claimable(ledger, work)


def _postdate_answers(work: Record, moment: datetime) -> None:
    """An early answer counts from when its cause ended, so `ended_at` keeps the order too."""
    work.answers = tuple(replace(answer, at=max(answer.at, moment)) for answer in work.answers)


def _place(record: Record) -> tuple[str, str | None, str]:
    return record.thread, record.message, record.agent
