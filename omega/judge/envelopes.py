"""The JSON that hosts and model servers print round a reply, read as the record of a run."""

import json
from functools import reduce
from typing import Any

from omega.run import Run
from omega.usage import read_usage
from signalstream.signals import Action, RunEnding, Usage

_ENDINGS: dict[str, RunEnding] = {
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


def read_envelope(text: str) -> Run | None:
    """None unless the text is one envelope, or a stream of events, of a host that is known."""
    events = _events(text)
    if run := _run(events):
        run.usage = _usage(events)
    return run


def _usage(events: list[Any]) -> Usage | None:
    """The total that the host gives last or, if it was cut off, the sum of its responses."""
    total, model, responses = None, None, {}
    for event in events:
        match event:
            case {"type": "assistant", "message": {"id": str(name), "usage": counts} as message}:
                responses[name] = read_usage(counts, message.get("model"))
            case {"type": "system" | "init", "model": str(named)}:
                model = named
            case {"usage": dict(counts)} | {"type": "result", "stats": dict(counts)}:
                usd = event.get("total_cost_usd")
                total = read_usage(counts, event.get("model") or model, usd)
            case {"done": True}:
                total = read_usage(event, event.get("model"))
    parts = list(filter(None, responses.values()))
    return total or (reduce(Usage.plus, parts) if parts else None)


def _run(events: list[Any]) -> Run | None:
    match events:
        case [event] if run := _single(event):
            return run
        case [{"type": "system", "subtype": str(), "session_id": _}, *_]:
            return _claude_stream(events)
        case [{"type": "thread.started", "thread_id": _} | {"type": "turn.started"}, *_]:
            return _codex_stream(events)
        case [{"type": "init", "session_id": _}, *_]:
            return _gemini_stream(events)
        case [*_, {"type": "result", "subtype": str()}]:
            return _claude_stream(events)
        case [*_, {"type": "turn.completed" | "turn.failed"}] | [{"type": "item.completed"}, *_]:
            return _codex_stream(events)
    return None


def _events(text: str) -> list[Any]:
    whole = _parsed(text)
    if whole is not None:
        return whole if isinstance(whole, list) else [whole]
    # A warning may stand between the events, and a killed host leaves half of one.
    lines = (_parsed(line) for line in text.split("\n") if line.startswith("{"))
    return [event for event in lines if event is not None]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _single(event: Any) -> Run | None:
    match event:
        case {"type": "result", "subtype": str()} | {"type": "result", "is_error": bool()}:
            return _claude_result(event)
        case {"session_id": _, "error": dict(error)} | {"stats": dict(), "error": dict(error)}:
            return _failed(error.get("message"))
        case {"response": str(text), "stats": dict()}:
            return Run(text, "finished")
        case {"runId": _, "status": str(status)} if status != "ok":
            return _failed(event.get("summary") or status)
        case {"runId": _, "result": {"payloads": list(parts)}} | {
            "payloads": list(parts),
            "meta": _,
        }:
            is_error = any(isinstance(part, dict) and part.get("isError") for part in parts)
            return _failed(_texts(parts)) if is_error else Run(_texts(parts[-1:]), "finished")
        case {"choices": [{"message": {"content": text}} as choice, *_], "model": _}:
            return Run(str(text or ""), _ending(choice.get("finish_reason")), [])
        case {"type": "message", "role": "assistant", "content": list(parts)}:
            return Run(_texts(parts), _ending(event.get("stop_reason")), [])
        case {"model": _, "done": True, "response": str(text)}:
            return Run(text, _ending(event.get("done_reason")), [])
    return None


def _ending(reason: object) -> RunEnding:
    return _ENDINGS.get(str(reason), "finished")


def _failed(why: object, text: str = "") -> Run:
    return Run(text, "failed", failure=f"Its host reported an error. {why or ''}"[:_MAX_FAILURE])


def _texts(parts: list[Any]) -> str:
    texts = (part.get("text") for part in parts if isinstance(part, dict))
    return "\n".join(text for text in texts if isinstance(text, str))


def _action(tool: object, given: object, ok: bool | None = None) -> Action:
    fields = given if isinstance(given, dict) else {}
    path = fields.get("file_path") or fields.get("path") or fields.get("notebook_path")
    found = {"tool": str(tool), "ok": ok, "path": path, "command": fields.get("command")}
    return {name: value for name, value in found.items() if isinstance(value, str | bool)}


def _claude_result(event: dict[str, Any]) -> Run:
    structured, subtype = event.get("structured_output"), str(event.get("subtype"))
    text = json.dumps(structured) if structured else str(event.get("result") or "")
    if event.get("is_error") or subtype.startswith("error"):
        run = _failed(text or subtype, text)
        is_limit = event.get("api_error_status") in (429, 529)
        run.ending = "limited" if is_limit else _ENDINGS.get(subtype, "failed")
        return run
    return Run(text, _ending(event.get("stop_reason")))


def _claude_stream(events: list[Any]) -> Run:
    run, resets = Run("", "truncated"), ""
    calls: dict[str, Action] = {}
    todos: dict[str, str] = {}
    for event in events:
        match event:
            case {"type": "result"}:
                run = _claude_result(event)
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    _claude_block(block, calls, todos)
                if event["type"] == "assistant" and not event.get("parent_tool_use_id"):
                    run = Run(_texts(blocks) or run.text, "truncated")
                match event.get("tool_use_result"):
                    case {"task": {"id": number, "subject": str(subject)}}:
                        todos[str(number)] = subject
            case {"rate_limit_info": {"status": "rejected", "resetsAt": int(moment)}}:
                resets = f" resetsAt: {moment}"
            case {"type": "tool_call"}:  # Cursor's stream has the same frame, and other calls.
                calls["other"] = {"tool": "tool_call"}
    run.actions, run.todos = list(calls.values()), list(todos.values())
    run.failure = run.failure and run.failure + resets
    return run


def _claude_block(block: Any, calls: dict[str, Action], todos: dict[str, str]) -> None:
    match block:
        case {"type": "tool_use", "id": str(call), "name": name, "input": given}:
            calls[call] = _action(name, given)
            match name, given:
                case "TodoWrite", {"todos": list(items)}:
                    todos.clear()
                    for item in items:
                        if isinstance(item, dict) and item.get("status") != "completed":
                            todos[str(len(todos))] = str(item.get("content"))
                case "TaskUpdate", {"taskId": number, "status": "completed" | "deleted"}:
                    todos.pop(str(number), None)
        case {"type": "tool_result", "tool_use_id": str(call)} if call in calls:
            calls[call]["ok"] = not block.get("is_error")


def _codex_stream(events: list[Any]) -> Run:
    run, actions = Run("", "truncated"), []
    for event in events:
        match event:
            case {"type": "turn.completed"}:
                run.ending = "finished"
            case {"type": "turn.failed", "error": {"message": why}}:
                run = _failed(why, run.text or "")
            case {"item": {"type": "todo_list", "items": list(items)}}:
                listed = (item for item in items if isinstance(item, dict))
                run.todos = [str(item.get("text")) for item in listed if not item.get("completed")]
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                run.text = text
            case {"type": "item.completed", "item": dict(item)}:
                actions += _codex_actions(item)
    run.actions = actions
    return run


def _codex_actions(item: dict[str, Any]) -> list[Action]:
    ok = item.get("status", "completed") == "completed"
    match item:
        case {"type": "command_execution"}:
            return [_action("exec", item, item.get("exit_code") == 0)]
        case {"type": "file_change", "changes": list(changes)}:
            return [_action("apply_patch", change, ok) for change in changes]
        case {"type": "mcp_tool_call", "server": server, "tool": tool}:
            return [_action(f"mcp__{server}__{tool}", item.get("arguments"), ok)]
        case {"type": "reasoning" | "error"}:
            return []
    return [_action(item.get("type"), None, ok)]


def _gemini_stream(events: list[Any]) -> Run:
    run, calls = Run("", "truncated"), {}
    said: list[str] = []
    for event in events:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                said.append(text)
            case {"type": "tool_use", "tool_id": str(call), "tool_name": name}:
                calls[call], said = _action(name, event.get("parameters")), []
            case {"type": "tool_result", "tool_id": str(call)} if call in calls:
                calls[call]["ok"] = event.get("status") == "success"
            case {"type": "result", "status": status}:
                run = Run("", "finished") if status == "success" else _failed(event.get("error"))
    run.text, run.actions = "".join(said), list(calls.values())
    return run
