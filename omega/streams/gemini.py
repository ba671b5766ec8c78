"""`gemini --output-format stream-json`."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from omega.records.todos import Todos, plan_of
from omega.records.tools import Outcome, Tools, text_in
from omega.run import Run
from omega.streams import events
from omega.streams.events import Event, failed_run, fields
from omega.usage import read_usage
from signalstream.signals import Action

_SHELLS = ("run_shell_command", "shell")
_EXIT_CODE = re.compile(r"^(?:Command exited with code|Exit Code): (-?\d+)$", re.MULTILINE)
_CUT_SHORT = re.compile(
    r"Command (?:cancelled by user|was (?:automatically )?cancelled|terminated by signal|failed:)"
).match


class GeminiTools(Tools):
    """A command's status is "success" whatever its exit code.

    The stream has the code only if the command failed and printed nothing. So a command that
    printed something is not known to have worked.
    """

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[str, Mapping[str, Any]]] = {}

    def call(self, call: str, tool: str, given: Mapping[str, Any]) -> list[Action]:
        self._waiting[call] = tool, given
        return super().call(call, tool, given)

    def result(self, flagged: Outcome, details: Mapping[str, Any], todos: Todos) -> list[Outcome]:
        tool, given = self._waiting.pop(flagged.call, ("", {}))
        if flagged.ok and tool == "write_todos":
            todos.replace(plan_of(given.get("todos")))
        if not flagged.ok or tool not in _SHELLS:
            return [flagged]
        if codes := _EXIT_CODE.findall(flagged.output):
            return [replace(flagged, ok=codes[-1] == "0")]
        if _CUT_SHORT(flagged.output):
            return [replace(flagged, ok=False)]
        is_silent = details.get("output") == "" and not given.get("is_background")
        return [replace(flagged, ok=is_silent or None)]


def _parse(line: Any) -> list[Event] | None:
    match line:
        case {"type": "init", "session_id": _}:
            return [events.Began(str(line.get("model") or ""))]
        case {"type": "message", "role": "assistant", "content": str(text)}:
            return [events.Said(text, is_piece=True)]
        case {"type": "tool_use", "tool_name": name}:
            given = fields(line.get("parameters"))
            return [events.Said(""), events.Called(str(line.get("tool_id")), str(name), given)]
        case {"type": "tool_result", "tool_id": call, "status": status}:
            output = text_in(line.get("output") or fields(line.get("error")).get("message"))
            return [events.Returned(Outcome(str(call), status == "success", output), line)]
        case {"type": "result", "status": status}:
            error = "" if status == "success" else str(line.get("error") or status)
            run = failed_run(error, None) if error else Run(None, "finished")
            return [events.Ended(run, error), events.Spent(read_usage(line.get("stats")), "turn")]
    return None


def _starts(line: Any) -> bool:
    return fields(line).get("type") == "init" and "session_id" in line


STREAM = events.Stream(parse=_parse, starts=_starts, tools=GeminiTools)
