"""A goal as `reactor goal list`, health and its owner's duty loop see it."""

import shlex
from datetime import datetime
from typing import Literal

import msgspec

from omega.tension import damping, tension
from reactor.fold import goals
from reactor.fold.ledger import Ledger
from reactor.fold.records import Goal
from signalstream.entries import Standing

GoalState = Literal[
    "unchecked", "holding", "broken", "repairing", "given_up", "unverifiable", "paused"
]


class GoalStatus(msgspec.Struct, kw_only=True):
    name: str
    agent: str
    check: str
    text: str | None
    every_seconds: float
    state: GoalState
    standing: Standing | None
    """What the check showed last."""
    since: datetime
    detail: str | None
    budget: int
    spent: int
    tension: float
    damping: float
    repair: str | None
    """The latest obligation that it opened."""
    not_before: datetime | None
    """Damping holds the next repair back until then."""
    says: str | None
    """What an operator should know, with the remedy."""
    revision: int
    is_checkable: bool
    may_repair: bool

    @property
    def is_broken(self) -> bool:
        return self.state in ("broken", "repairing", "given_up")


def goal_statuses(
    ledger: Ledger, now: datetime, agent: str | None = None, name: str | None = None
) -> list[GoalStatus]:
    found = map(ledger.goals.get, sorted(ledger.goals) if name is None else [name])
    owned = (goal for goal in found if goal and agent in (None, goal.agent))
    return [_status(ledger, goal, now) for goal in owned]


def _status(ledger: Ledger, goal: Goal, now: datetime) -> GoalStatus:
    state, spent = _state(ledger, goal), goals.runs_spent(ledger, goal)
    is_broken = goal.standing == "broken" and state != "paused"
    return GoalStatus(
        name=goal.name,
        agent=goal.agent,
        check=goal.check,
        text=goal.text,
        every_seconds=goal.every_seconds,
        state=state,
        standing=goal.standing,
        since=goal.since,
        detail=goal.detail,
        budget=goal.budget,
        spent=spent,
        tension=tension(broken_goals=1, failure_streak=spent) if is_broken else 0.0,
        damping=round(damping(spent), 3),
        repair=goal.repair,
        not_before=goal.not_before if goal.not_before and goal.not_before > now else None,
        says=_says(goal, state, spent),
        revision=goal.revision,
        is_checkable=goals.is_checkable(ledger, goal),
        may_repair=goals.may_repair(ledger, goal, now),
    )


def _state(ledger: Ledger, goal: Goal) -> GoalState:
    if goal.paused is not None:
        return "paused"
    if goal.standing != "broken":
        return goal.standing or "unchecked"
    if goals.open_repair(ledger, goal):
        return "repairing"
    return "given_up" if goals.has_given_up(ledger, goal) else "broken"


def _says(goal: Goal, state: GoalState, spent: int) -> str | None:
    resume = f"reactor goal resume {shlex.quote(goal.name)}"
    said: dict[GoalState, str] = {
        "unchecked": f"has not been checked yet. A duty loop of {goal.agent} does that.",
        "broken": "is broken, and damping holds its next repair back.",
        "repairing": f"is broken. See its repair: reactor explain {(goal.repair or '')[:8]}",
        "given_up": f"has given up, with {spent} of {goal.budget} runs spent. "
        f"Mend the cause, or give it a new budget: {resume}",
        "unverifiable": f"cannot be checked. {(goal.detail or '')[:300]}",
        "paused": f"is paused. {goal.paused} To go on: {resume}",
    }
    return f"The goal {goal.name} {said[state]}" if state in said else None
