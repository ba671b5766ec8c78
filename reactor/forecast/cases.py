"""An obligation's steps as a case: the same events, live, imported or in a readback."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from omega.forecast.cases import Case, CaseEvent, CaseHistory
from reactor.explain import VERDICT_RULES
from reactor.fold import transitions
from reactor.obligation import FINAL, Obligation, State

MOST_OPEN = 50_000
_MOST_EVENTS = 200

# These follow from silence or from another step, so they tell nothing, and an import retimes them.
_DERIVED = frozenset(
    {"ack_grace_passed", "backoff_passed", "stale", "stale_but_attended", "freed", "watched"}
    | {"review_opened", "review_ended", "reconciliation_opened", "baseline"}
    | {"late_report", "report_refused", "answer_from_another"}
)
_NEEDS: dict[str, transitions.Event] = {"claimed": "claim", "child_completed": "child_completed"}
_ENDS_A_LEASE = frozenset({"lease_expired", "runner_paused"})
_ONLY_OPENS = frozenset({"delegated_here", "goal_broken", "reopened_by_operator"})

IMPOSSIBLE: dict[str, frozenset[str]] = {
    state: frozenset(rule for rule, event in _NEEDS.items() if event not in moves)
    | (_ENDS_A_LEASE if state != "reviewing" else frozenset())
    | _ONLY_OPENS
    for state, moves in transitions.TRANSITIONS.items()
}

Taken = tuple[str, State, float]
"""A step: its rule, the state that it left, and its time."""


class WorkSteps(msgspec.Struct, array_like=True, gc=False):
    id: str
    agent: str
    sender: str | None
    priority: int
    due: float | None
    steps: list[Taken]


def read_works(rows: Iterable[Sequence[str]]) -> list[WorkSteps]:
    """From the rows of the query `cases`."""
    decode = msgspec.json.Decoder(WorkSteps).decode
    return [decode(text) for (text,) in rows]


def work_of(obligation: Obligation, steps: list[Taken]) -> WorkSteps:
    due = obligation.due.timestamp() if obligation.due else None
    return WorkSteps(
        obligation.id, obligation.agent, obligation.sender, obligation.priority, due, steps
    )


def history_of(works: Iterable[WorkSteps], now: datetime) -> CaseHistory:
    return CaseHistory([_case(work) for work in works], now.timestamp(), impossible=IMPOSSIBLE)


def _case(work: WorkSteps) -> Case:
    events: list[CaseEvent] = []
    for rule, state, at in work.steps:
        if events and events[-1].state in FINAL:
            break
        if events and rule in _DERIVED:
            continue
        if events:
            # A verdict on an imported answer is logged long after that answer was given.
            is_verdict = rule in VERDICT_RULES and events[-1].activity == "answered"
            at = events[-1].at if is_verdict else max(at, events[-1].at)
        events.append(CaseEvent(rule, at, work.agent, work.sender or "", str(work.priority), state))
    del events[1 : max(len(events) - _MOST_EVENTS + 1, 1)]
    return Case(work.id, events, is_open=events[-1].state not in FINAL, due=work.due)
