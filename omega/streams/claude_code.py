"""`claude --print --output-format stream-json`, and the one result of `--output-format json`."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from omega.records.claude_tools import ClaudeTools
from omega.records.tools import Outcome, text_in
from omega.run import Run
from omega.streams import events
from omega.streams.events import ENDINGS, Event, ending_of, failed_run, fields
from omega.usage import read_usage

_COUNTS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadInputTokens": "cache_read_input_tokens",
    "cacheCreationInputTokens": "cache_creation_input_tokens",
}
# Structured output is handed over through a tool, whose call is no work.
_OUTPUT_TOOL, _OUTPUT_TAKEN = "StructuredOutput", "Structured output provided successfully"
_REMINDER = "[structured-output-enforce]"


def _parse(line: Any) -> list[Event] | None:
    match line:
        case {"type": "assistant" | "user", "message": {"content": list()}}:
            return list(_message(line))
        case _ if is_result(line):
            return [_result(line), *_totals(line)]
        case {"type": "system", "subtype": "task_notification"}:
            names = ("tool_use_id", "task_id", "status", "summary")
            return [events.JobEnded(*(str(line.get(name) or "") for name in names))]
        case {"type": "system", "subtype": "init", "model": str(model)}:
            return [events.Began(model)]
        case {"rate_limit_info": {"status": "rejected", "resetsAt": int(moment)}}:
            return [events.LimitReached(moment)]
        # Cursor's stream has the same frame, and other calls.
        case {"type": "tool_call", "session_id": _} | {"type": "tool_call", "subtype": _}:
            return [events.Called("other", "tool_call", {}, is_repeat=True)]
        case {"type": str(kind), "session_id": _} if kind != "init":
            return []
    return None


def _message(line: dict[str, Any]) -> Iterator[Event]:
    message, is_own = line["message"], not line.get("parent_tool_use_id")
    is_response, text = line["type"] == "assistant", text_in(message["content"])
    if is_response or (text and not is_own):
        yield events.Said(text, is_own=is_own, is_piece=not text)
    elif text.startswith(_REMINDER):
        yield events.Reminded()
    if is_response and "id" in message:
        usage = read_usage(message.get("usage"), message.get("model"))
        yield events.Spent(usage, "response", str(message["id"]))
    for block in message["content"]:
        match block:
            case {"type": "tool_use", "name": name} if name != _OUTPUT_TOOL:
                yield events.Called(str(block.get("id")), str(name), fields(block.get("input")))
            case {"type": "tool_result"} if block.get("content") != _OUTPUT_TAKEN:
                call, ok = str(block.get("tool_use_id")), not block.get("is_error")
                outcome = Outcome(call, ok, text_in(block.get("content")))
                yield events.Returned(outcome, fields(line.get("tool_use_result")), is_own)


def is_result(line: Any) -> bool:
    match line:
        case {"type": "result", "subtype": str()} | {"type": "result", "is_error": bool()}:
            return True
    return False


def _result(line: dict[str, Any]) -> events.Ended:
    structured, subtype = line.get("structured_output"), str(line.get("subtype"))
    text = json.dumps(structured) if structured else str(line.get("result") or "")
    if not (line.get("is_error") or subtype.startswith("error")):
        reason = None if structured else line.get("stop_reason")
        return events.Ended(Run(text, ending_of(reason)))
    run = failed_run(text or subtype, text)
    is_limit = line.get("api_error_status") in (429, 529)
    run.ending = "limited" if is_limit else ENDINGS.get(subtype, "failed")
    return events.Ended(run, text or subtype)


def _totals(line: dict[str, Any]) -> Iterator[events.Spent]:
    """A wake-up prints another result. Its `usage` is its own, and leaves subagents out."""
    yield events.Spent(read_usage(line.get("usage"), line.get("model")), "turn")
    counts: Counter[str] = Counter()
    by_model = {name: fields(own) for name, own in fields(line.get("modelUsage")).items()}
    for own in by_model.values():
        counts.update({v: own[k] for k, v in _COUNTS.items() if type(own.get(k)) is int})
    model = next(iter(by_model)) if len(by_model) == 1 else None
    yield events.Spent(read_usage(counts, model, line.get("total_cost_usd")), "conversation")


def _starts(line: Any) -> bool:
    return fields(line).get("type") == "system" and {"subtype", "session_id"} <= line.keys()


STREAM = events.Stream(parse=_parse, starts=_starts, ends=is_result, tools=ClaudeTools)
