"""Codex's tool calls, whether a model makes them directly or from a script. Pure."""

import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from adapters.hosts.actions import PATCHED
from adapters.hosts.records import Damaged, Fields, fields_of, read_fields, string
from omega.records.actions import description_of, settle
from omega.records.todos import Plan, plan_of
from omega.records.tools import Outcome
from omega.streams.codex import command_outcome, mcp_outcome
from signalstream.signals import Action

SCRIPT = "exec"
SHELLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
_NO_DEED = frozenset(
    {"update_plan", "write_stdin", "wait", "wait_agent", "list_agents", "close_agent"}
    | {"request_user_input", "tool_search"}
)
_EXIT = re.compile(
    r'(?:\nExit code:|\nProcess exited with code|"metadata":\{"exit_code":) ?(-?\d+)'
).search
_RUNNING = re.compile(r"\nProcess running with session ID (\d+)").search
_REFUSED = re.compile(
    r"apply_patch verification failed|failed (?:in sandbox|to )|(?:exec |patch )?(?:command )?"
    r"(?:rejected|failed)|aborted|unsupported call|execution error|tool call error|err(?:or)?:",
    re.IGNORECASE,
).match
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\s*\(")
_OBJECT = re.compile(r"\{[^{}]*\}")
_PLAN_FIELD = re.compile(r"""\b(step|status)["']?\s*:\s*(["'`])(.*?)(?<!\\)\2""")


def arguments_of(call: Fields) -> Fields:
    given = call.get("arguments") or call.get("action")
    try:
        return read_fields(given.encode()) if isinstance(given, str) else fields_of(given)
    except Damaged:
        return {}


def output_of(output: object) -> str:
    if isinstance(output, list):
        return "".join(string(fields_of(part), "text") for part in output)
    return output if isinstance(output, str) else string(fields_of(output), "content")


def actions_of_call(tool: str, arguments: Fields, script: str) -> list[Action]:
    if tool in SHELLS:
        return _of_command(arguments.get("command") or arguments.get("cmd"))
    if tool == "apply_patch":
        return _patched(PATCHED.findall(script or string(arguments, "input", "patch")))
    if tool in _NO_DEED or tool == SCRIPT:
        return []
    description = description_of(tool, arguments)
    return [{"tool": tool[:100]} | ({"description": description} if description else {})]


def actions_of_item(call: str, item: Fields) -> tuple[list[Action], Outcome] | None:
    """None if the item is no call."""
    match item.get("type"):
        case "CommandExecution" if item.get("source") != "user_shell":
            return _of_command(item.get("command")), command_outcome(call, item)
        case "FileChange":
            outcome = Outcome(call, item.get("status") == "completed", string(item, "stderr"))
            return _patched(list(fields_of(item.get("changes")))), outcome
        case "McpToolCall":
            tool = f"mcp__{string(item, 'server')}__{string(item, 'tool')}"[:100]
            return [{"tool": tool}], mcp_outcome(call, item)
        case "WebSearch":
            return [{"tool": "web_search"}], Outcome(call, True)
    return None


class Printed(NamedTuple):
    ok: bool | None
    """None if there is neither an exit code nor a refusal."""
    text: str
    process: str = ""
    """Its number, if it still runs."""


def read_output(output: str) -> Printed:
    is_json, head = output.startswith('{"output"'), output[:300].partition("\nOutput:")[0]
    running, exited = _RUNNING(f"\n{head}"), _EXIT(output[-120:] if is_json else f"\n{head}")
    if not (running or exited):
        return Printed(False if _REFUSED(output) else None, output)
    text = output.partition("\nOutput:\n")[2]
    if is_json:
        with suppress(Damaged):
            text = string(read_fields(output.encode()), "output")
    if running:
        return Printed(None, text, running[1])
    return Printed(bool(exited and exited[1] == "0"), text)


def unseen_in_script(script: str, output: str, items: int) -> list[Action]:
    """A call that throws leaves no item, and nor does any in a version that writes none."""
    tools = [tool for tool in _SCRIPT_CALL.findall(script) if tool not in _NO_DEED]
    if not output.startswith("Script failed"):
        unseen: list[Action] = [{"tool": "script"}] if tools and not items else []
        return _settled(unseen, None, output)
    tool = next((tool for tool in tools if tool in output), tools[-1] if tools[items:] else None)
    failed = actions_of_call(tool, {}, script.replace("\\n", "\n")) if tool else []
    return _settled(failed, False, output)


def _settled(actions: list[Action], ok: bool | None, output: str) -> list[Action]:
    for action in actions:
        settle(action, ok, output)
    return actions


def plan_in_script(script: str) -> Plan | None:
    """The last plan that it sets. It is JavaScript, and seldom JSON."""
    _, is_called, rest = script.rpartition("tools.update_plan")
    found = (
        {name: text for name, _, text in _PLAN_FIELD.findall(o)} for o in _OBJECT.findall(rest)
    )
    steps = [step for step in found if len(step) == 2] if is_called else []
    return plan_of(steps) if steps else None


def _of_command(command: object) -> list[Action]:
    if isinstance(command, list):
        words = [str(word) for word in command]
        is_wrapped = len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
        command = words[2] if is_wrapped else shlex.join(words)
    if not isinstance(command, str):
        return [{"tool": "exec"}]
    if command.lstrip().startswith(("apply_patch", "applypatch")):
        return _patched(PATCHED.findall(command))
    return [{"tool": "exec", "command": command}]


def _patched(paths: list[str]) -> list[Action]:
    actions = [{"tool": "apply_patch", "path": path.strip()} for path in paths]
    return [*actions] or [{"tool": "apply_patch"}]
