"""What the lines of any host's stream can say."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct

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


class Began(Struct):
    model: str


class Said(Struct):
    text: str
    is_own: bool = True
    """False for a subagent's words, and for what the host says to the model."""
    is_piece: bool = False
    """It continues the words before it. Otherwise it replaces them, even if it is empty."""


class Called(Struct):
    call: str
    tool: str
    given: Mapping[str, Any]
    is_repeat: bool = False
    """An earlier event has told of it, unless that was lost."""


class Returned(Struct):
    outcome: Outcome
    details: Mapping[str, Any] = {}
    is_own: bool = True


class JobEnded(Struct):
    call: str
    job: str
    status: str
    output: str


class Planned(Struct):
    plan: Plan


class Spent(Struct):
    usage: Usage | None
    scope: Literal["response", "turn", "conversation"]
    """A conversation's total may include the earlier runs that this one resumed."""
    response: str = ""


class Complained(Struct):
    """Of an error that need not end the run."""

    why: str


class Reminded(Struct):
    """The model ended in plain words, and the host asks it for its structured output."""


class LimitReached(Struct):
    resets_at: int


class Ended(Struct):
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


class Stream(Struct, frozen=True, kw_only=True):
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
