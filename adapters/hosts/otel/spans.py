"""From an export to the little that is needed of each span. Pure."""

import re
from base64 import b64decode
from contextlib import suppress
from operator import attrgetter
from typing import Literal

import msgspec

from adapters.hosts.actions import bound
from adapters.hosts.otel.messages import Call, LatestTurn, latest_turn, messages_of
from adapters.hosts.otel.otlp import UNSET, AnyValue, OtlpSpan, TraceExport, Values, by_key, plain
from adapters.hosts.records import Damaged, Fields, clip, fields_of
from omega.outputs import kept_output
from omega.records.actions import action_of
from omega.usage import usage_of
from signalstream.signals import RunEnding, Usage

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
_HAVE_ATTRIBUTES = ("gen_ai.client.inference.operation.details", "exception")
"""Events whose attributes count as their span's."""
_OF_A_TOOL = {
    "gen_ai.tool.message": ("content", "gen_ai.tool.call.arguments"),
    "gen_ai.choice": ("message", "gen_ai.tool.call.result"),
}
"""Events that hold one attribute of a tool's span: its key there, and in the span."""
_NO_TRACE, _NO_SPAN = "0" * 32, "0" * 16
_HEX = b"0123456789abcdef"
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
            # Spans of one kind are read a tenth more quickly one after another.
            for given in sorted(scope.spans, key=attrgetter("name")):
                try:
                    span = _read(given)
                except (Damaged, RecursionError) as damage:
                    faults.append(f"a span has {damage}")
                    continue
                if span.role == "agent" and not span.name:
                    span.name = _text(by_key(group.resource.attributes), "service.name") or "agent"
                spans.append(span)
    return spans, faults


def _read(given: OtlpSpan) -> AgentSpan:
    span, values = _with_ids(given), by_key(given.attributes)
    if not (role := _ROLES.get(values.get("gen_ai.operation.name", UNSET).string_value)):
        # An application's own span may be called "chat", but hardly one of the other two.
        role = _ROLES.get(given.name.partition(" ")[0], "")
        if role in ("", "model"):
            return span
    span.role = role
    span.start, span.end = _times_of(given)
    span.conversation = _text(values, "gen_ai.conversation.id", "session.id")
    events = given.events
    for event in events:
        if event.name in _HAVE_ATTRIBUTES:
            for attribute in event.attributes:
                values.setdefault(attribute.key, attribute.value)
        elif role == "tool" and (keys := _OF_A_TOOL.get(event.name)):
            values.setdefault(keys[1], by_key(event.attributes).get(keys[0], UNSET))
    has_failed = "error.type" in values and plain(values["error.type"])
    span.ok, error = not has_failed and given.status.code not in _ERROR, ""
    if not span.ok:
        error = given.status.message or _text(values, "exception.message", "error.type")
    if role == "tool":
        span.name = _text(values, "gen_ai.tool.name") or given.name.partition(" ")[2] or "unknown"
        _read_tool(span, values, error)
        return span
    if role == "agent":
        operation, _, name = given.name.partition(" ")
        span.name = _text(values, "gen_ai.agent.name") or (name if operation in _ROLES else "")
        span.is_remote = given.kind in _CLIENT
    _read_turn(span, values, latest_turn(messages_of(values, events)), error)
    _read_usage(span, values)
    return span


def _text(values: Values, key: str, other: str = "") -> str:
    """An id may be given as a whole number."""
    value = values.get(key, UNSET)
    return value.string_value or str(value.int_value or "") or (other and _text(values, other))


def _with_ids(given: OtlpSpan) -> AgentSpan:
    trace, own, parent = given.trace_id, given.span_id, given.parent_span_id
    if (
        isinstance(trace, str)
        and (len(trace), len(own), len(parent) or 16) == (32, 16, 16)
        and trace != _NO_TRACE
        and _NO_SPAN not in (own, parent)
        and not f"{trace}{own}{parent}".encode().translate(None, _HEX)
    ):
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


def _times_of(given: OtlpSpan) -> tuple[int, int]:
    try:
        start, end = int(given.start_time_unix_nano), int(given.end_time_unix_nano)
        if 0 < start < _LAST_NANOSECOND and 0 < end < _LAST_NANOSECOND:
            return start, end if end > start else start
    except (ValueError, OverflowError):
        pass
    raise Damaged("no start or end in nanoseconds since 1970")


def _read_turn(span: AgentSpan, values: Values, turn: LatestTurn, error: str) -> None:
    request, reply, words = turn.request, turn.reply, span.words
    span.calls, span.is_whole, span.follows_calls = turn.calls, turn.is_whole, turn.follows_calls
    if result := values.get("final_result"):
        # Pydantic AI has the model give a structured result by calling a tool that does nothing.
        reply, span.is_whole = _as_text(plain(result)), request is not None
        span.calls = tuple([call for call in turn.calls if not call[1].startswith("final_result")])
        # This result asks its caller to approve some calls, or to make them.
        if reply.startswith("{") and fields_of(_as_json(reply)).keys() >= {"calls", "approvals"}:
            reply, span.ending = None, "waiting"
    elif span.role == "agent" and "pydantic_ai.all_messages" not in values:
        span.is_whole = False  # It shows the two ends of the run, and nothing between them.
    if request is not None:
        words["request"] = clip(request)
    if reply is not None:
        words["reply"] = clip(reply)
    reasons = values.get("gen_ai.response.finish_reasons", UNSET).array_value.values
    if not span.ok:
        is_stopped = _STOPPED(_text(values, "error.type", "exception.type"))
        span.ending = "interrupted" if is_stopped else "failed"
        words["error"] = clip(error, _MAX_ERROR)
    elif (reasons[-1].string_value if reasons else turn.finish_reason) in _CUT_SHORT:
        span.ending = "truncated"


def _read_usage(span: AgentSpan, values: Values) -> None:
    """The input's count includes what was read from a cache."""
    get = values.get
    if given := _count(get("gen_ai.aggregated_usage.input_tokens")):
        made = _count(get("gen_ai.aggregated_usage.output_tokens"))
        cached = _count(get("gen_ai.aggregated_usage.cache_read.input_tokens"))
        span.has_own_usage = True
    else:
        given = _count(get("gen_ai.usage.input_tokens") or get("gen_ai.usage.prompt_tokens"))
        made = _count(get("gen_ai.usage.output_tokens") or get("gen_ai.usage.completion_tokens"))
        cached = _count(get("gen_ai.usage.cache_read.input_tokens"))
    if given or made:
        model = (
            get("gen_ai.response.model", UNSET).string_value
            or get("gen_ai.request.model", UNSET).string_value
            or get("model_name", UNSET).string_value
        )
        span.usage = usage_of(
            given - cached, cached, made, model, get("operation.cost", UNSET).double_value
        )


def _count(value: AnyValue | None) -> int:
    if value is None:
        return 0
    try:
        count = int(value.int_value or value.string_value or value.double_value)
    except (ValueError, OverflowError):
        return 0
    return count if 0 < count < _MOST_TOKENS else 0


def _read_tool(span: AgentSpan, values: Values, error: str) -> None:
    get = values.get
    arguments = plain(get("gen_ai.tool.call.arguments") or get("tool_arguments", UNSET))
    action = action_of(span.name, fields_of(_as_json(arguments)))
    bound(action)
    span.name, span.call = action.pop("tool"), _text(values, "gen_ai.tool.call.id")
    result = plain(get("gen_ai.tool.call.result") or get("tool_response", UNSET))
    if isinstance(blocks := _as_json(result), list) and all(map(_is_text, blocks)):
        result = "\n".join([each["text"] for each in blocks]) or result
    output = _as_text(result) if result and result != "[REDACTED]" else error
    if "pydantic_ai.tool.deferral.name" in values:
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
