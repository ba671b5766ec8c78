"""A signal: one fact about a request's life, as a source states it."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from signalstream.contract import Contract
from signalstream.limits import MAX_RECIPIENTS, Name

SignalKind = Literal[
    "received",
    "queued",
    "delivered",
    "ack_received",
    "answered",
    "closed",
    "stale",
    "semantic_debt",
    "delivery_failed",
    "semantic_debt_reopened",
]
SIGNAL_KINDS: tuple[SignalKind, ...] = get_args(SignalKind)
MARKER = "$masked"
"""The field that a signal gains when it is masked. It tells our masks from a typed `[redacted]`."""
DEFAULT_SOURCE = "default"
OPENCLAW_SOURCE = "openclaw"

RunEnding = Literal["finished", "failed", "truncated", "limited", "interrupted"]
Action = dict[str, Any]
"""A host's record of one tool call: `tool` (its name), `ok`, and if known `path` and `command`."""


class Signal(
    msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """The decoder fills in `id` and `source`; an empty one has not been through it yet."""

    v: int = 0
    id: Name = ""
    source: Name = ""
    kind: SignalKind
    thread: Name
    message: Name | None = None
    sender: Name | None = msgspec.field(default=None, name="from")
    to: Name | Annotated[list[Name], Meta(max_length=MAX_RECIPIENTS)] | None = None
    at: datetime | None = None
    text: str | None = None
    reason: str | None = None
    contract: Contract | None = None
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    due: datetime | None = None
    expects_reply: bool = True
    actions: list[Action] | None = None
    after_obligations: Annotated[list[Name], Meta(max_length=MAX_RECIPIENTS)] | None = None
    """Ids of obligations that must complete first. Plain `after` is left to the sources."""
    implied_at: datetime | None = None
    """The time of the line before, in a file. Kept apart from `at`: it is not content."""
    unknown: dict[str, Any] | None = msgspec.field(default=None, name="$unknown")
    """Every other field, those of `run_fields` too. On the wire they stand beside the others."""

    @property
    def recipients(self) -> list[str]:
        return [self.to] if isinstance(self.to, str) else list(dict.fromkeys(self.to or ()))
