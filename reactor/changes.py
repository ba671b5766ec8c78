"""What has happened to obligations, for someone who watches: a step, and whether it needs them."""

from datetime import datetime
from typing import Literal

import msgspec

from reactor.obligation import WORK, Kind, State

Topic = Literal["question", "problem", "progress"]
TOPICS: dict[str, Topic] = {"questions": "question", "problems": "problem"}
"""By the word that selects them."""

_PROBLEMS = frozenset(
    {"ack_grace_passed", "rejected", "unverifiable", "semantic_debt", "stale", "delivery_failed"}
    | {"reopened", "attempts_exhausted", "lease_expired", "runner_paused", "refunded"}
    | {"suppressed_by_agent", "dependency_stuck", "goal_damped", "unreviewed"}
    | {"asked_too_deep", "asked_over_budget", "complained"}
)
_BOOKKEEPING = frozenset(
    {"queued", "delivered", "baseline", "backoff_passed", "clock_corrected", "answer_waits"}
    | {"answer_judged_by_hook", "work_found", "asked_within", "continues_work", "waits_in_queue"}
    | {"joined"}
)
_OPENED_AIDE = frozenset({"review_opened", "review_asked", "reconciliation_opened"})


class Change(msgspec.Struct, kw_only=True):
    cursor: int
    """Watch `after` this to go on from here."""
    at: datetime
    topic: Topic
    id: str
    agent: str
    sender: str | None
    kind: Kind
    state: State
    reason: str | None
    rule: str
    says: str
    text: str | None
    """The start of the request."""
    detail: str | None
    """The question, or what was wrong."""


class ChangePage(msgspec.Struct):
    changes: list[Change]
    cursor: int
    more: bool


def topic_of(rule: str, kind: Kind, state: State, reason: str | None) -> Topic | None:
    """None for a step that is no news."""
    is_blocked = state == "blocked"
    if rule == "blocked_by_agent" or (rule, is_blocked, reason) == (
        "rejected",
        True,
        "needs_input",
    ):
        return "question"
    if rule in _PROBLEMS or (rule == "unsure" and is_blocked):
        return "problem"
    if rule == "closed" and reason == "closed_without_answer":
        return "problem"
    if rule == "reconciliation_opened" and reason == "unknown_recipient":
        return "problem"
    # The work's own step tells of its review.
    is_repeat = kind not in WORK and rule in _OPENED_AIDE
    return None if rule in _BOOKKEEPING or is_repeat else "progress"
