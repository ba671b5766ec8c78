"""Tool calls and their results, reduced to what was tried and whether it worked. Pure."""

import re

import msgspec

from adapters.hosts.actions import MAX_COMMAND, MAX_PATH, PATCHED, SHELLS
from adapters.hosts.openclaw.wording import prompt_text
from adapters.hosts.records import Fields, clip, fields_of, string, text_of
from omega.records.actions import description_of, settle, shortened
from omega.records.todos import Plan, plan_of
from signalstream.signals import Action

SEND, SPAWN, MESSAGE = "sessions_send", "sessions_spawn", "message"
WRAPPER = "tool_call"
# These change nothing, but their names would earn a claim the benefit of the doubt.
_BOOKKEEPING = frozenset(
    {"tool_search", "tool_describe", "update_plan", "progress_card", "sessions_yield", "process"}
)
_FAILURES = frozenset(
    {"error", "failed", "forbidden", "blocked", "denied", "aborted", "killed", "timed_out"}
    | {"approval-pending", "approval-unavailable"}
)
_EXITED = re.compile(r"Command exited with code (\d+)\)?\s*$")
_PLANNERS = frozenset({"update_plan", "progress_card", "todowrite", "todo_write"})


class Call(msgspec.Struct, gc=False):
    id: str
    tool: str
    paths: tuple[str, ...] = ()
    text: str = ""
    """What a sending tool was to send."""
    target: str = ""
    mode: str = ""
    command: str = ""
    job: str = ""
    """The background command that it looks after."""
    plan: Plan | None = None
    description: str = ""

    @property
    def sends(self) -> bool:
        return self.tool in (SEND, SPAWN) or (self.tool == MESSAGE and self.mode == "send")


class ToolOutcome(msgspec.Struct, gc=False):
    ok: bool | None
    """None while a command is still running."""
    status: str = ""
    has_exited: bool = False
    run: str = ""
    session: str = ""
    job: str = ""
    error: str = ""
    output: str = ""


def read_call(call_id: str, tool: str, arguments: Fields) -> Call:
    if tool == WRAPPER and (inner := string(arguments, "id")):
        tool, arguments = inner.rpartition(":")[2], fields_of(arguments.get("args"))
    call = Call(call_id, clip(tool, 100), description=description_of(tool, arguments))
    if tool in (SEND, SPAWN, MESSAGE):
        call.text = clip(prompt_text(string(arguments, "message", "task")))
        call.target = string(arguments, "sessionKey", "target", "to", "agentId", "label")
        call.mode = string(arguments, "action", "mode")
    elif path := string(arguments, "path", "file_path", "filePath", "file"):
        call.paths = (path,)
    elif tool == "apply_patch":
        call.paths = tuple(PATCHED.findall(string(arguments, "input", "patch")))
    if tool in SHELLS:
        call.command = shortened(string(arguments, "command", "cmd"), MAX_COMMAND)
    elif tool == "process":
        call.job = string(arguments, "sessionId")
    elif tool.lower() in _PLANNERS:
        call.plan = plan_of(arguments.get("plan") or arguments.get("todos"))
    return call


def read_outcome(tool: str, result: Fields, is_error: bool) -> ToolOutcome:
    """The host's `isError` misses failed commands, and in 2026.3 failed edits and sends too."""
    details = fields_of(result.get("details"))
    if tool == WRAPPER and isinstance(details.get("result"), dict):
        result = details["result"]
        details = fields_of(result.get("details"))
    status, code = string(details, "status"), details.get("exitCode")
    if code is None and tool in SHELLS:
        exited = _EXITED.search(text_of(result.get("content"))[-60:])
        code = int(exited[1]) if exited else None
    failed = (
        is_error
        or status in _FAILURES
        or bool(code or details.get("exitSignal") or details.get("timedOut"))
        or any(details.get(name) is False for name in ("ok", "changed"))
    )
    output = text_of(result.get("content"))
    error = string(details, "error") or output if failed else ""
    return ToolOutcome(
        ok=False if failed else None if status == "running" else True,
        status=status,
        has_exited=code is not None,
        run=string(details, "runId"),
        session=string(details, "childSessionKey", "sessionKey"),
        job=string(details, "sessionId"),
        error=clip(error.strip().partition("\n")[0], 200),
        output=string(details, "aggregated") or output or error,
    )


def actions_of(call: Call, outcome: ToolOutcome, jobs: dict[str, str]) -> list[Action]:
    """`jobs` holds the session's background commands, whose exit codes arrive through `process`."""
    tool, command = call.tool, call.command
    if tool == "process" and outcome.has_exited:
        tool, command = "exec", jobs.pop(call.job, "")
    elif command and outcome.ok is None and outcome.job:
        jobs[outcome.job] = command
    if tool in _BOOKKEEPING:
        return []
    action: Action = {"tool": tool} if outcome.ok is None else {"tool": tool, "ok": outcome.ok}
    if command:
        action["command"] = command
    if call.description:
        action["description"] = call.description
    settle(action, None, outcome.output)
    return [action | {"path": path[-MAX_PATH:]} for path in call.paths] or [action]
