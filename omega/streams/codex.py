"""`codex exec --json`."""

from collections.abc import Iterator, Mapping
from typing import Any

from omega.records.tools import Outcome, text_in
from omega.run import Run
from omega.streams import events
from omega.streams.events import Event, failed_run, fields
from omega.usage import read_usage

_KINDS = ("thread.", "turn.", "item.")


def _parse(line: Any) -> list[Event] | None:
    match line:
        case {"type": "turn.completed"}:
            usage = read_usage(line.get("usage"), line.get("model"))
            return [events.Ended(Run(None, "finished")), events.Spent(usage, "conversation")]
        case {"type": "turn.failed", "error": {"message": why}}:
            return [events.Ended(failed_run(why, None), str(why))]
        case {"type": "error", "message": why}:
            return [events.Complained(str(why))]
        case {"type": str(), "item": {"type": "todo_list", "items": list(items)}}:
            steps = ((str(i.get("text")), bool(i.get("completed"))) for i in map(fields, items))
            return [events.Planned([(t, "completed" if done else "pending") for t, done in steps])]
        case {"type": "item.started", "item": {"type": "command_execution"} as item}:
            return [events.Called(str(item.get("id")), "exec", item)]
        case {"type": "item.completed", "item": dict(item)}:
            return list(_item(item))
        case {"type": str(kind)} if kind.startswith(_KINDS):
            return []
    return None


def _item(item: dict[str, Any]) -> Iterator[Event]:
    call, ok = str(item.get("id")), item.get("status", "completed") == "completed"
    match item:
        case {"type": "agent_message", "text": str(text)}:
            yield events.Said(text)
        case {"type": "command_execution"}:
            yield events.Called(call, "exec", item, is_repeat=True)
            yield events.Returned(command_outcome(call, item))
        case {"type": "file_change", "changes": list(changes)}:
            for change in changes:
                yield events.Called(call, "apply_patch", fields(change))
                yield events.Returned(Outcome(call, ok))
        case {"type": "mcp_tool_call", "server": server, "tool": tool}:
            yield events.Called(call, f"mcp__{server}__{tool}", fields(item.get("arguments")))
            yield events.Returned(mcp_outcome(call, item))
        case {"type": kind} if kind not in ("reasoning", "error"):
            yield events.Called(call, str(kind), item)
            yield events.Returned(Outcome(call, ok))


def command_outcome(call: str, item: Mapping[str, Any]) -> Outcome:
    """A rollout's items have the same fields."""
    code, output = item.get("exit_code"), text_in(item.get("aggregated_output"))
    if type(code) is int:
        return Outcome(call, code == 0, output)
    return Outcome(call, False if item.get("status") in ("failed", "declined") else None, output)


def mcp_outcome(call: str, item: Mapping[str, Any]) -> Outcome:
    result, error = fields(item.get("result")), fields(item.get("error"))
    ok = item.get("status", "completed") == "completed" and not result.get("isError")
    return Outcome(call, ok, text_in(result.get("content") or error.get("message")))


def _starts(line: Any) -> bool:
    kind = fields(line).get("type")
    return kind in ("turn.started", "item.completed") or (
        kind == "thread.started" and "thread_id" in line
    )


def _ends(line: Any) -> bool:
    return fields(line).get("type") in ("turn.completed", "turn.failed")


STREAM = events.Stream(parse=_parse, starts=_starts, ends=_ends)
