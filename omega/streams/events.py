"""What the lines of any host's stream can say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from omega.records.actions import shortened
from omega.records.todos import Plan
from omega.records.tools import Outcome, Tools
from omega.run import Run
from signalstream.signals import RunEnding, Usage

ENDINGS: dict[str, RunEnding] = {
    "length": "truncated",
    "max_tokens": "truncated",
    "error_max_turns": "truncated",
    "error_max_budget_usd": "truncated",
    "content_filter": "failed",
    "refusal": "failed",
    "tool_use": "truncated",
    "tool_calls": "truncated",
}
_MAX_FAILURE = 1500


@dataclass(slots=True)
class Began:
    model: str


@dataclass(slots=True)
class Said:
    text: str
    is_own: bool = True
    """False for a subagent's words, and for what the host says to the model."""
    is_piece: bool = False
    """It continues the words before it. Otherwise it replaces them, even if it is empty."""


@dataclass(slots=True)
class Called:
    call: str
    tool: str
    given: Mapping[str, Any]
    is_repeat: bool = False
    """An earlier event has told of it, unless that was lost."""


@dataclass(slots=True)
class Returned:
    outcome: Outcome
    details: Mapping[str, Any] = field(default_factory=dict)
    is_own: bool = True


@dataclass(slots=True)
class JobEnded:
    call: str
    job: str
    status: str
    output: str


@dataclass(slots=True)
class Planned:
    plan: Plan


@dataclass(slots=True)
class Spent:
    usage: Usage | None
    scope: Literal["response", "turn", "conversation"]
    """A conversation's total may include the earlier runs that this one resumed."""
    response: str = ""


@dataclass(slots=True)
class Complained:
    """Of an error that need not end the run."""

    why: str


@dataclass(slots=True)
class Reminded:
    """The model ended in plain words, and the host asks it for its structured output."""


@dataclass(slots=True)
class LimitReached:
    resets_at: int


@dataclass(slots=True)
class Ended:
    run: Run
    """With no text if the last words stand."""
    error: str = ""


Event = (
    Began
    | Said
    | Called
    | Returned
    | JobEnded
    | Planned
    | Spent
    | Complained
    | Reminded
    | LimitReached
    | Ended
)


@dataclass(frozen=True, kw_only=True)
class Stream:
    parse: Callable[[Any], list[Event] | None]
    """What one line says. None if it is not this host's."""
    starts: Callable[[Any], bool]
    ends: Callable[[Any], bool] = lambda printed: False
    tools: type[Tools] = Tools


def fields(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def ending_of(reason: object) -> RunEnding:
    return ENDINGS.get(str(reason), "finished")


def failed_run(why: object, text: str | None = "") -> Run:
    failure = shortened(f"Its host reported an error. {why or ''}", _MAX_FAILURE)
    return Run(text, "failed", failure=failure)
