"""From a host's word on a tool call to what is known of it."""

from collections.abc import Mapping
from typing import Any

import msgspec

from omega.records.actions import action_of
from omega.records.todos import Todos
from signalstream.signals import Action


class Outcome(msgspec.Struct, frozen=True, gc=False):
    call: str
    ok: bool | None
    """True only if it is known to have worked."""
    output: str = ""
    goes_on: bool = False
    """It runs in the background, and the host will wake the agent when it ends."""
    has_stopped: bool = False
    """It runs no longer, though whether it worked is not known."""
    did_nothing: bool = False
    """It is a subagent that made no call, so its words support no claim."""


class Tools:
    """Takes the host at its word. A host whose tools need more has a subclass."""

    def call(self, call: str, tool: str, given: Mapping[str, Any]) -> list[Action]:
        return [action_of(tool, given)]

    def result(self, flagged: Outcome, details: Mapping[str, Any], todos: Todos) -> list[Outcome]:
        """The outcome of this call, and then of any earlier one that it looked at."""
        return [flagged]

    def job_ended(self, call: str, job: str, status: str, output: str) -> Outcome:
        return Outcome(call, status == "completed", output)


def text_in(content: object) -> str:
    """Of a text, or of a list of blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = (block.get("text") for block in content if isinstance(block, dict))
    return "\n".join(text for text in texts if isinstance(text, str))
