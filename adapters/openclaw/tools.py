"""Tool calls and their results, reduced to what was tried and whether it worked. Pure."""

import re
from typing import Any

import msgspec

from adapters.openclaw.wording import clip, prompt_text
from signalstream.redaction import Redactor
from signalstream.signal import Action

Fields = dict[str, Any]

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
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_EXITED = re.compile(r"Command exited with code (\d+)\)?\s*$")
_SHELLS = ("exec", "bash")
_PLANNERS = frozenset({"update_plan", "progress_card", "todowrite", "todo_write"})
_SETTLED = frozenset({"completed", "done", "cancelled", "canceled", "skipped"})
_MAX_ACTIONS = 150
_MAX_ACTION_BYTES = 200_000
_MAX_PATH = 200
_MAX_COMMAND = 2_000
_MAX_TODOS = 50
_MAX_TODO = 200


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
    todos: list[str] | None = None
    """The open items of the plan that it sets."""

    @property
    def sends(self) -> bool:
        return self.tool in (SEND, SPAWN) or (self.tool == MESSAGE and self.mode == "send")


class Outcome(msgspec.Struct, gc=False):
    ok: bool | None
    """None while a command is still running."""
    status: str = ""
    has_exited: bool = False
    run: str = ""
    session: str = ""
    job: str = ""
    error: str = ""


def fields_of(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def string(fields: Fields, *names: str) -> str:
    for name in names:
        if (value := fields.get(name)) and isinstance(value, str):
            return value
    return ""


def text_of(content: object) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    blocks = map(fields_of, content)
    return "\n".join(string(block, "text") for block in blocks if block.get("type") == "text")


def read_call(call_id: str, tool: str, arguments: Fields) -> Call:
    if tool == WRAPPER and (inner := string(arguments, "id")):
        tool, arguments = inner.rpartition(":")[2], fields_of(arguments.get("args"))
    call = Call(call_id, clip(tool, 100))
    if tool in (SEND, SPAWN, MESSAGE):
        call.text = clip(prompt_text(string(arguments, "message", "task")))
        call.target = string(arguments, "sessionKey", "target", "to", "agentId", "label")
        call.mode = string(arguments, "action", "mode")
    elif path := string(arguments, "path", "file_path", "filePath", "file"):
        call.paths = (path,)
    elif tool == "apply_patch":
        call.paths = tuple(_PATCHED.findall(string(arguments, "input", "patch")))
    if tool in _SHELLS:
        call.command = _shortened(string(arguments, "command", "cmd"), _MAX_COMMAND)
    elif tool == "process":
        call.job = string(arguments, "sessionId")
    elif tool.lower() in _PLANNERS:
        call.todos = _open_items(arguments.get("plan") or arguments.get("todos"))
    return call


def _open_items(plan: object) -> list[str]:
    """Each call replaces the whole plan, so one without steps clears it."""
    steps = map(fields_of, plan if isinstance(plan, list) else ())
    texts = (string(s, "step", "content") for s in steps if string(s, "status") not in _SETTLED)
    return [_shortened(text, _MAX_TODO) for text in texts if text.strip()][:_MAX_TODOS]


def _shortened(text: str, limit: int) -> str:
    """Masked first and cut between words, as half of a secret would not be known for one later."""
    if len(text) <= limit:
        return text
    masked = Redactor().text(text)
    if len(masked) <= limit:
        return masked
    half = (limit - 3) // 2
    return f"{masked[:half].rpartition(' ')[0]} … {masked[-half:].partition(' ')[2]}"


def read_outcome(tool: str, result: Fields, is_error: bool) -> Outcome:
    """The host's `isError` misses failed commands, and in 2026.3 failed edits and sends too."""
    details = fields_of(result.get("details"))
    if tool == WRAPPER and isinstance(details.get("result"), dict):
        result = details["result"]
        details = fields_of(result.get("details"))
    status, code = string(details, "status"), details.get("exitCode")
    if code is None and tool in _SHELLS:
        exited = _EXITED.search(text_of(result.get("content"))[-60:])
        code = int(exited[1]) if exited else None
    failed = (
        is_error
        or status in _FAILURES
        or bool(code or details.get("exitSignal") or details.get("timedOut"))
        or any(details.get(name) is False for name in ("ok", "changed"))
    )
    error = string(details, "error") or text_of(result.get("content")) if failed else ""
    return Outcome(
        ok=False if failed else None if status == "running" else True,
        status=status,
        has_exited=code is not None,
        run=string(details, "runId"),
        session=string(details, "childSessionKey", "sessionKey"),
        job=string(details, "sessionId"),
        error=clip(error.strip().partition("\n")[0], 200),
    )


def actions_of(call: Call, outcome: Outcome, jobs: dict[str, str]) -> list[Action]:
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
    return [action | {"path": path[-_MAX_PATH:]} for path in call.paths] or [action]


def settled(actions: list[Action]) -> list[Action]:
    """Without the start of a background command whose end is on record: it ran once."""
    kept, ended = [], set()
    for action in reversed(actions):
        if action["tool"] in _SHELLS and "ok" in action:
            ended.add(action.get("command"))
        elif action["tool"] in _SHELLS and action.get("command") in ended:
            continue
        kept.append(action)
    return kept[::-1]


def outline(actions: list[Action]) -> list[Action]:
    """Without commands, and if they are many, the last of each that repeats, then the latest.

    Ids of signals are hashed from this, so it must not change.
    """
    actions = [{k: v for k, v in action.items() if k != "command"} for action in actions]
    if len(actions) <= _MAX_ACTIONS:
        return actions
    distinct = {tuple(action.items()): action for action in reversed(actions)}
    return list(distinct.values())[:_MAX_ACTIONS][::-1]


def fit(actions: list[Action]) -> list[Action]:
    """As much as a signal can hold: the latest whole, after an outline of the others."""
    whole = _MAX_ACTIONS
    while whole:
        fitted = outline(actions[:-whole]) + actions[-whole:]
        if len(msgspec.json.encode(fitted)) <= _MAX_ACTION_BYTES:
            return fitted
        whole //= 2
    return outline(actions)
