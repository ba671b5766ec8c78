"""From an export to the little that is needed of each span. Pure."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any, Literal

import msgspec

from adapters.hosts.actions import bound
from adapters.hosts.otel.messages import (
    Call,
    ChatMessage,
    latest_turn,
    message_of_event,
    read_messages,
)
from adapters.hosts.otel.otlp import OtlpSpan, TraceExport, plain
from adapters.hosts.records import Damaged, Fields, clip, fields_of, string
from omega.outputs import kept_output
from omega.records.actions import action_of
from signalstream.signals import MAX_NAME_LENGTH, RunEnding, Usage

SpanRole = Literal["agent", "tool", "model", ""]

_ROLES: dict[str, SpanRole] = {
    "invoke_agent": "agent",
    "execute_tool": "tool",
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
}
_ERROR, _CLIENT = (2, "2", "STATUS_CODE_ERROR"), (3, "3", "SPAN_KIND_CLIENT")
_CUT_SHORT = ("length", "max_tokens")
_STOPPED = re.compile(r"CancelledError|KeyboardInterrupt|GeneratorExit|AbortError").search
_SAYS_ERROR = re.compile(r"(?i)\s*(?:error(?::| executing| calling)|an error occurred)").match
_SPAN_ID = "(?!0{16})[0-9a-f]{16}"
_ARE_IDS = re.compile(f"(?!0{{32}})[0-9a-f]{{32}} {_SPAN_ID} (?:{_SPAN_ID})?").fullmatch
_LAST_NANOSECOND = 2**63
_MOST_TOKENS = 10**12
_MAX_ERROR = 2_000


class AgentSpan(msgspec.Struct, omit_defaults=True, gc=False):
    """One with no `role` is kept only since it may stand between an agent and its tools."""

    trace: str
    id: str
    parent: str = ""
    role: SpanRole = ""
    start: int = 0
    end: int = 0
    name: str = ""
    """The agent's, or the tool's."""
    conversation: str = ""
    ok: bool | None = None
    ending: RunEnding | None = None
    is_remote: bool = False
    call: str = ""
    calls: tuple[Call, ...] = ()
    """Those that its messages tell of."""
    is_whole: bool = False
    follows_calls: bool = False
    usage: Usage | None = None
    has_own_usage: bool = False
    """An agent's tokens are known to be of this run alone, without those of nested agents."""
    words: Fields = {}
    """All of its free text: a `request`, `reply` and `error`, or else an action's fields."""


def read_spans(export: TraceExport) -> tuple[list[AgentSpan], list[str]]:
    """With why each of the others cannot be read."""
    spans, faults = [], []
    for group in export.resource_spans:
        for scope in group.scope_spans:
            for given in scope.spans:
                try:
                    span = _read(given)
                except (Damaged, RecursionError) as damage:
                    faults.append(f"a span has {damage}")
                    continue
                if span.role == "agent" and not span.name:
                    span.name = string(plain(group.resource.attributes), "service.name") or "agent"
                spans.append(span)
    return spans, faults


def _read(given: OtlpSpan) -> AgentSpan:
    span, fields = _with_ids(given), plain(given.attributes)
    operation, _, name = given.name.partition(" ")
    if not (role := _ROLES.get(string(fields, "gen_ai.operation.name"))):
        # An application's own span may be called "chat", but hardly one of the other two.
        role = _ROLES.get(operation, "")
        if role in ("", "model"):
            return span
    span.role, span.start = role, _time(given.start_time_unix_nano)
    span.end = max(_time(given.end_time_unix_nano), span.start)
    span.conversation = string(fields, "gen_ai.conversation.id", "session.id")
    messages: list[ChatMessage] = []
    outputs: list[ChatMessage] = []
    for event in given.events:
        more = plain(event.attributes)
        if event.name == "gen_ai.client.inference.operation.details" or event.name == "exception":
            fields = more | fields
        elif role != "tool":
            messages += message_of_event(event.name, more)
        elif event.name == "gen_ai.choice":
            fields.setdefault("gen_ai.tool.call.result", more.get("message"))
        elif event.name == "gen_ai.tool.message":
            fields.setdefault("gen_ai.tool.call.arguments", more.get("content"))
    span.ok, error = given.status.code not in _ERROR and not fields.get("error.type"), ""
    if not span.ok:
        error = given.status.message or string(fields, "exception.message", "error.type")
    if role == "tool":
        span.name = string(fields, "gen_ai.tool.name") or name or "unknown"
        _read_tool(span, fields, error)
        return span
    if role == "agent":
        span.name = string(fields, "gen_ai.agent.name") or (name if operation in _ROLES else "")
        span.is_remote = given.kind in _CLIENT
    if not messages:
        inputs = fields.get("gen_ai.input.messages") or fields.get("pydantic_ai.all_messages")
        messages, outputs = (
            read_messages(inputs),
            read_messages(fields.get("gen_ai.output.messages")),
        )
    _read_turn(span, fields, messages + outputs, error)
    _read_usage(span, fields)
    return span


def _with_ids(given: OtlpSpan) -> AgentSpan:
    trace, own, parent = given.trace_id, given.span_id, given.parent_span_id
    if isinstance(trace, str) and _ARE_IDS(f"{trace} {own} {parent}"):
        return AgentSpan(trace, own, parent)
    span = AgentSpan(_id(trace, 16), _id(own, 8), _id(parent, 8))
    if not (span.trace and span.id):
        raise Damaged("no traceId or no spanId")
    return span


def _id(given: str | bytes, size: int) -> str:
    """In hex. Empty if there is none. Protobuf's usual JSON, unlike OTLP's, has it in base64."""
    with suppress(ValueError):
        if isinstance(given, str):
            given = b64decode(given) if given.endswith("=") else bytes.fromhex(given)
        if len(given) in (0, size):
            return given.hex() if any(given) else ""
    raise Damaged(f"an id that is not {2 * size} hexadecimal digits")


def _time(given: float | str) -> int:
    try:
        if 0 < (nanoseconds := int(given)) < _LAST_NANOSECOND:
            return nanoseconds
    except (ValueError, OverflowError):
        pass
    raise Damaged("no start or end in nanoseconds since 1970")


def _read_turn(span: AgentSpan, fields: Fields, messages: list[ChatMessage], error: str) -> None:
    request, reply, calls, span.is_whole, span.follows_calls, reason = latest_turn(messages)
    if (result := fields.get("final_result")) is not None:
        # Pydantic AI has the model give a structured result by calling a tool that does nothing.
        reply, span.is_whole = _as_text(result), request is not None
        calls = [call for call in calls if not call[1].startswith("final_result")]
        # This result asks its caller to approve some calls, or to make them.
        if reply.startswith("{") and fields_of(_as_json(reply)).keys() >= {"calls", "approvals"}:
            reply, span.ending = None, "waiting"
    elif "pydantic_ai.all_messages" not in fields and span.role == "agent":
        span.is_whole = False  # It shows the two ends of the run, and nothing between them.
    span.calls = tuple(calls)
    if request is not None:
        span.words["request"] = clip(request)
    if reply is not None:
        span.words["reply"] = clip(reply)
    reasons = fields.get("gen_ai.response.finish_reasons")
    if not span.ok:
        is_stopped = _STOPPED(string(fields, "error.type", "exception.type"))
        span.ending = "interrupted" if is_stopped else "failed"
        span.words["error"] = clip(error, _MAX_ERROR)
    elif (reasons[-1] if isinstance(reasons, list) else reason) in _CUT_SHORT:
        span.ending = "truncated"


def _read_usage(span: AgentSpan, fields: Fields) -> None:
    """The input's count includes what was read from a cache."""
    get = fields.get
    if given := get("gen_ai.aggregated_usage.input_tokens"):
        made = get("gen_ai.aggregated_usage.output_tokens")
        cached, span.has_own_usage = get("gen_ai.aggregated_usage.cache_read.input_tokens"), True
    else:
        given = get("gen_ai.usage.input_tokens") or get("gen_ai.usage.prompt_tokens")
        made = get("gen_ai.usage.output_tokens") or get("gen_ai.usage.completion_tokens")
        cached = get("gen_ai.usage.cache_read.input_tokens")
    if given or made:
        model = string(fields, "gen_ai.response.model", "gen_ai.request.model", "model_name")
        usd, cached = get("operation.cost"), _count(cached) if cached else 0
        usd = float(usd) if isinstance(usd, float) and 0 < usd < 1e9 else None
        fresh = max(_count(given) - cached, 0)
        span.usage = Usage(fresh, cached, _count(made), usd, model[:MAX_NAME_LENGTH] or None)


def _count(given: Any) -> int:
    try:
        count = int(given)
    except (ValueError, TypeError, OverflowError):
        return 0
    return count if 0 < count < _MOST_TOKENS else 0


def _read_tool(span: AgentSpan, fields: Fields, error: str) -> None:
    arguments = _as_json(fields.get("gen_ai.tool.call.arguments") or fields.get("tool_arguments"))
    action = action_of(span.name, fields_of(arguments))
    bound(action)
    span.name, span.call = action.pop("tool"), string(fields, "gen_ai.tool.call.id")
    result = fields.get("gen_ai.tool.call.result") or fields.get("tool_response")
    if isinstance(blocks := _as_json(result), list) and all(_is_text(each) for each in blocks):
        result = "\n".join(each["text"] for each in blocks) or result
    output = _as_text(result) if result and result != "[REDACTED]" else error
    if "pydantic_ai.tool.deferral.name" in fields:
        span.ok, span.ending = None, "waiting"
    elif span.ok:
        # That a shell's tool returned does not show that its command passed.
        span.ok = None if "command" in action else _outcome_in(output)
    command, path = action.get("command"), action.get("path", "")
    span.words = action | kept_output(
        span.name, command, output, failed=span.ok is False, path=path
    )


def _outcome_in(output: str) -> bool | None:
    """Many tools return their error, and then the span has none."""
    if not output.startswith("{"):
        return not _SAYS_ERROR(output)
    said = fields_of(_as_json(output)).get
    if said("isError") is True or said("success") is False or said("status") == "error":
        return False
    if said("error") and said("success") is not True:
        return False
    # These may as well be the state of what it looked at.
    return None if said("ok") is False or said("status") in ("failed", "failure") else True


def _is_text(block: object) -> bool:
    is_block = isinstance(block, dict) and block.keys() <= {"text", "type"}
    return is_block and isinstance(fields_of(block).get("text"), str)


def _as_json(value: object) -> object:
    if not (isinstance(value, str) and value.startswith(("{", "["))):
        return value
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError):
        return value


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
