"""What `reactor memory` shows, and what a journal's line holds."""

from datetime import datetime

import msgspec

from omega.memory.episode import Recalled
from omega.memory.rules import LearnedRule


class MemoryEvent(msgspec.Struct, kw_only=True, gc=False):
    """A verdict, or another end of an attempt."""

    step: int
    at: datetime
    agent: str
    thread: str
    obligation: str
    task: str
    outcome: str
    evidence: str | None = None
    error: str | None = None
    detail: str | None = None
    files: list[str] = []
    """Those that the validator saw this work change."""
    constraints: list[str] = []
    """Those that were in the attempt's prompt."""


class SelfState(msgspec.Struct, kw_only=True):
    active_goal: str | None
    active_targets: list[str]
    required_keys: list[str]
    last_interaction_kind: str | None
    last_task: str | None
    last_outcome_status: str | None
    last_error_kind: str | None
    last_successful_task: str | None
    last_failed_task: str | None
    learned_constraints: list[str]


class Memory(msgspec.Struct, kw_only=True):
    agent: str
    thread: str | None
    self_state: SelfState
    timeline: list[MemoryEvent]
    """The oldest first."""
    rules: list[LearnedRule]
    recalled: list[Recalled]
