"""Standing goals: a finding that one is broken opens a repair, within its budget of runs."""

from datetime import datetime, timedelta

from omega.tension import damped_wait
from reactor.fold import lifecycle
from reactor.fold.ledger import Ledger
from reactor.fold.records import Goal, Origin, Record, Result
from reactor.fold.transitions import Refused
from reactor.obligation import FINAL, WORK, obligation_id
from signalstream.entries import GoalAction, GoalFinding, NewGoal
from signalstream.signals import Contract

SOURCE = "goal"
_THREAD = "goal:"
# A goal gets its budget back only after a calm this long, which a flaky check does not have.
_CALM = timedelta(days=1)
_CALM_INTERVALS = 10


def add(ledger: Ledger, entry: NewGoal) -> Result:
    if entry.goal in ledger.goals:
        raise Refused("goal_exists")
    if not ledger.policy.knows(entry.agent):
        raise Refused("unknown_agent")
    ledger.goals[entry.goal] = Goal(
        name=entry.goal,
        agent=entry.agent,
        check=entry.check,
        text=entry.text,
        every_seconds=entry.every_seconds,
        budget=entry.budget,
        since=ledger.now,
        revision=ledger.counts.entries,
    )
    return Result()


def act(ledger: Ledger, entry: GoalAction) -> Result:
    goal = _find(ledger, entry.goal)
    goal.revision = ledger.counts.entries
    repair = open_repair(ledger, goal)
    if entry.action == "resume":
        goal.paused, goal.not_before = None, None
        goal.spent = -repair.attempts if repair else 0
        return Result()
    if repair:
        reason = "goal_paused" if entry.action == "pause" else "goal_dropped"
        lifecycle.suppress(ledger, repair, reason, "goal_withdrawn", ledger.now)
        _close_account(ledger, goal, repair)
    goal.paused = entry.reason
    if entry.action == "drop":
        del ledger.goals[goal.name]
    return Result()


def finding(ledger: Ledger, entry: GoalFinding) -> Result:
    goal = _find(ledger, entry.goal)
    if goal.agent != entry.agent:
        raise Refused("not_yours")
    if entry.revision != goal.revision or not is_checkable(ledger, goal):
        raise Refused("stale_finding")
    goal.revision, goal.detail = ledger.counts.entries, entry.detail
    if entry.standing != goal.standing:
        calm = max(_CALM, _CALM_INTERVALS * timedelta(seconds=goal.every_seconds))
        if goal.standing == "holding" and ledger.now - goal.since >= calm:
            goal.spent, goal.not_before = 0, None
        goal.standing, goal.since = entry.standing, ledger.now
    repair = open_repair(ledger, goal)
    if entry.standing == "holding" and repair:
        lifecycle.suppress(ledger, repair, "goal_holds", "goal_withdrawn", ledger.now)
    elif entry.standing == "broken" and may_repair(ledger, goal, ledger.now):
        return Result(obligation=_open_repair(ledger, goal).id)
    return Result()


def follow(ledger: Ledger, moved: Record) -> None:
    """Charges a repair that has moved to its goal, and ends one that may not go on."""
    goal = ledger.goals.get(moved.thread.removeprefix(_THREAD))
    if goal is None or _waiter(goal) not in ledger.awaited.get(moved.id, ()):
        return
    is_exhausted = moved.state == "blocked" and moved.reason == "attempts_exhausted"
    is_spent = moved.state == "queued" and runs_spent(ledger, goal) >= goal.budget
    if moved.state in FINAL:
        _close_account(ledger, goal, moved)
    elif _did_damage(moved):
        # The check may pass only because of that damage, so a person must end this.
        if is_spent:
            lifecycle.block(ledger, moved, "unexpected_collateral_writes", "goal_damped")
    elif is_exhausted or is_spent or moved.needs_a_look:
        # No person need look at an unsure repair: the goal's next check will tell.
        reason = "goal_given_up" if runs_spent(ledger, goal) >= goal.budget else "goal_damped"
        lifecycle.suppress(ledger, moved, reason, "goal_damped", ledger.now)


def restore(ledger: Ledger, goals: dict[str, Goal]) -> None:
    ledger.goals = goals
    for goal in goals.values():
        if repair := open_repair(ledger, goal):
            ledger.start_awaiting(_waiter(goal), [repair.id])


def open_repair(ledger: Ledger, goal: Goal) -> Record | None:
    return ledger.open.get(goal.repair or "")


def repaired_by(ledger: Ledger, origin: Origin) -> Goal | None:
    goal = ledger.goals.get(origin.thread.removeprefix(_THREAD))
    return goal if goal and goal.repair == origin.obligation else None


def runs_spent(ledger: Ledger, goal: Goal) -> int:
    repair = open_repair(ledger, goal)
    return max(goal.spent + (repair.attempts if repair else 0), 0)


def has_given_up(ledger: Ledger, goal: Goal) -> bool:
    return goal.spent >= goal.budget and open_repair(ledger, goal) is None


def may_repair(ledger: Ledger, goal: Goal, now: datetime) -> bool:
    is_damped = goal.not_before is not None and now < goal.not_before
    return not (is_damped or open_repair(ledger, goal) or has_given_up(ledger, goal))


def is_checkable(ledger: Ledger, goal: Goal) -> bool:
    """While a repair is attended, or has done damage, only its verdict may say that all is well."""
    repair, limits = open_repair(ledger, goal), ledger.limits.get(goal.agent)
    if goal.paused is not None or (limits and limits.paused is not None):
        return False
    return repair is None or not (lifecycle.is_attended(repair) or _did_damage(repair))


def _open_repair(ledger: Ledger, goal: Goal) -> Record:
    last = ledger.history.final(goal.repair) if goal.repair else None
    kin = ledger.on_message(last.thread, last.message) if last else ()
    # Someone may have reopened the last repair already.
    work = next((r for r in kin if r.agent == goal.agent and r.kind in WORK), None)
    if work is None:
        if last and last.state == "completed":
            work = lifecycle.reopen(ledger, last, "goal_broken", ledger.now)
        else:
            work = _first_repair(ledger, goal)
        work.note, work.released = goal.detail, True
        lifecycle.open_work(ledger, work, "goal_broken")
    goal.repair = work.id
    ledger.start_awaiting(_waiter(goal), [work.id])
    return work


def _first_repair(ledger: Ledger, goal: Goal) -> Record:
    thread, message = _THREAD + goal.name, f"repair-{ledger.counts.entries}"
    return Record(
        id=obligation_id(thread, message, "repair"),
        agent=goal.agent,
        kind="request",
        thread=thread,
        message=message,
        sender=SOURCE,
        text=goal.text or f"The check {goal.check!r} fails. Find the cause, and mend it.",
        reason="goal_broken",
        opened_at=ledger.now,
        source=SOURCE,
        contract=Contract(checks=[goal.check]),
        announced=True,
    )


def _close_account(ledger: Ledger, goal: Goal, repair: Record) -> None:
    """A repair costs at least one run, so even those that never start are bounded."""
    ledger.stop_awaiting(_waiter(goal), [repair.id])
    goal.spent += max(repair.attempts, 1)
    goal.revision, is_mended = ledger.counts.entries, repair.state == "completed"
    if is_mended:
        goal.standing, goal.since, goal.detail = "holding", ledger.now, None
    interval = timedelta(seconds=goal.every_seconds)
    goal.not_before = ledger.now + damped_wait(interval, goal.spent - is_mended)


def _did_damage(repair: Record) -> bool:
    return repair.verdict is not None and repair.verdict.error == "unexpected_collateral_writes"


def _find(ledger: Ledger, name: str) -> Goal:
    if name not in ledger.goals:
        raise Refused("unknown_goal")
    return ledger.goals[name]


def _waiter(goal: Goal) -> str:
    return _THREAD + goal.name
