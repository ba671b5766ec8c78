"""Codex's tool calls, whether a model makes them directly or from a script. Pure."""

import re
import shlex

from adapters.hosts.actions import MAX_COMMAND, MAX_PATH, PATCHED, open_items, shortened
from adapters.hosts.records import Damaged, Fields, fields_of, read_fields, string
from signalstream.signals import Action

SCRIPT = "exec"
_SHELLS = ("shell", "shell_command", "exec_command", "local_shell", "container.exec")
_NO_DEED = frozenset(
    {"update_plan", "write_stdin", "wait", "wait_agent", "list_agents", "close_agent"}
    | {"request_user_input", "tool_search"}
)
_EXIT = re.compile(
    r'(?:^Exit code:|^Process exited with code|"metadata":\{"exit_code":) ?(-?\d+)', re.M
)
_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)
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
    if tool in _SHELLS:
        return _of_command(arguments.get("command") or arguments.get("cmd"))
    if tool == "apply_patch":
        return _patched(PATCHED.findall(script or string(arguments, "input", "patch")))
    return [] if tool in _NO_DEED or tool == SCRIPT else [{"tool": tool[:100]}]


def actions_of_item(item: Fields) -> tuple[list[Action], bool] | None:
    """With whether they worked. None if the item is no call."""
    ok = item.get("status") == "completed"
    match item.get("type"):
        case "CommandExecution" if item.get("source") != "user_shell":
            return _of_command(item.get("command")), item.get("exit_code") == 0
        case "FileChange":
            return _patched(list(fields_of(item.get("changes")))), ok
        case "McpToolCall":
            tool = f"mcp__{string(item, 'server')}__{string(item, 'tool')}"[:100]
            return [{"tool": tool}], ok and not fields_of(item.get("result")).get("isError")
        case "WebSearch":
            return [{"tool": "web_search"}], True
    return None


def outcome_of(output: str) -> tuple[bool | None, str]:
    """Whether the call worked or, if it still runs, None and the process's number."""
    head = output[:300].partition("\nOutput:")[0]
    if running := _RUNNING.search(head):
        return None, running[1]
    exited = _EXIT.search(output[-120:] if output.startswith('{"output"') else head)
    return exited[1] == "0" if exited else not _REFUSED(output), ""


def unseen_in_script(script: str, output: str, items: int) -> list[Action]:
    """A call that throws leaves no item, and nor does any in a version that writes none."""
    tools = [tool for tool in _SCRIPT_CALL.findall(script) if tool not in _NO_DEED]
    if not output.startswith("Script failed"):
        return [{"tool": "script"}] if tools and not items else []
    tool = next((tool for tool in tools if tool in output), tools[-1] if tools[items:] else None)
    failed = actions_of_call(tool, {}, script.replace("\\n", "\n")) if tool else []
    return [action | {"ok": False} for action in failed]


def plan_in_script(script: str) -> list[str] | None:
    """The open steps of the last plan that it sets. It is JavaScript, and seldom JSON."""
    _, is_called, rest = script.rpartition("tools.update_plan")
    found = (
        {name: text for name, _, text in _PLAN_FIELD.findall(o)} for o in _OBJECT.findall(rest)
    )
    steps = [step for step in found if len(step) == 2] if is_called else []
    return open_items(steps) if steps else None


def _of_command(command: object) -> list[Action]:
    if isinstance(command, list):
        words = [str(word) for word in command]
        is_wrapped = len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
        command = words[2] if is_wrapped else shlex.join(words)
    if not isinstance(command, str):
        return [{"tool": "exec"}]
    if command.lstrip().startswith(("apply_patch", "applypatch")):
        return _patched(PATCHED.findall(command))
    return [{"tool": "exec", "command": shortened(command, MAX_COMMAND)}]


def _patched(paths: list[str]) -> list[Action]:
    actions = [{"tool": "apply_patch", "path": path.strip()[-MAX_PATH:]} for path in paths]
    return [*actions] or [{"tool": "apply_patch"}]
