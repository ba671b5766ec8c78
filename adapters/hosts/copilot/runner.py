"""Copilot CLI as the agent of a duty loop."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from adapters.hosts.acp.permissions import Permissions
from adapters.hosts.acp.runner import AcpRunner
from omega.judge.endings import without_declaration
from omega.records.tools import Outcome
from omega.streams.acp import AcpCall, AcpUpdates
from omega.streams.events import Event

_EXIT_NOTE = re.compile(r"\n?<shellId: [^<>\n]{1,200} exit code -?\d+>\Z")


class CopilotUpdates(AcpUpdates):
    """Its own notices and errors come as the agent's words, each in one piece."""

    _error: str | None = None

    def _said(self, text: str) -> Iterator[Event]:
        if text.startswith("Info: "):
            return
        is_error = text.startswith("Error: ") and without_declaration(text) == text
        self._error = text if is_error else None
        yield from super()._said(text)

    def _outcome(self, call: AcpCall) -> Outcome:
        self._error, outcome = None, call.outcome
        return replace(outcome, output=_EXIT_NOTE.sub("", outcome.output))

    def _ended(self, result: dict[str, Any]) -> Event:
        ended = super()._ended(result)
        return self._failed(self._error) if self._error else ended


class CopilotRunner(AcpRunner):
    updates = CopilotUpdates

    def arguments(self) -> Sequence[str]:
        return ["--acp", *self._arguments]

    def variables(self, permissions: Permissions) -> Mapping[str, str | None]:
        return {"COPILOT_ALLOW_ALL": None}

    def transcripts(self, conversation: str) -> str:
        return f"session-state/{conversation}/events.jsonl"
