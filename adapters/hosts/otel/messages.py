"""The messages that a span carries, read for their latest turn. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from adapters.hosts.otel.otlp import AnyValue, OtlpEvent, Values, plain

Call = tuple[str, str]
"""Its id, and its tool."""

_CALLS = ("tool_call", "server_tool_call")
_RESULTS = ("tool_call_response", "server_tool_call_response")
_WITHHELD = "[REDACTED]"
_ROLES = {
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.choice": "assistant",
}


class _ToolUse(msgspec.Struct, rename="camel", gc=False):
    tool_use_id: str = ""
    name: str = ""


class _Part(msgspec.Struct, rename="camel", gc=False):
    """As the conventions have it or, with `text` and `tool_use`, as Amazon's Converse has."""

    type: str = ""
    content: Any = None
    id: str | None = None
    name: str | None = None
    text: str | None = None
    tool_use: _ToolUse | None = None


class ChatMessage(msgspec.Struct, gc=False):
    role: str = ""
    parts: list[_Part] = []
    content: str | list[_Part] | None = None
    finish_reason: str | None = None


class LatestTurn(msgspec.Struct, gc=False):
    request: str | None = None
    reply: str | None = None
    """None if the messages do not end with one, or leave its words out."""
    calls: tuple[Call, ...] = ()
    is_whole: bool = False
    """They run from the request to the reply, so `calls` lacks none."""
    follows_calls: bool = False
    """Tools were called for an earlier request."""
    finish_reason: str | None = None


_decode = msgspec.json.Decoder(list[ChatMessage]).decode
_decode_parts = msgspec.json.Decoder(list[_Part]).decode


def messages_of(values: Values, events: Sequence[OtlpEvent]) -> Iterator[ChatMessage]:
    """The latest first, since each span repeats the whole conversation.

    The conventions first had an event for each message, and some frameworks still do.
    """
    has_events = False
    for event in reversed(events):
        if event.name in _ROLES and (message := _message_of(event)):
            has_events = True
            yield message
    if not has_events:
        if outputs := values.get("gen_ai.output.messages"):
            yield from reversed(_messages_in(outputs))
        if inputs := values.get("gen_ai.input.messages") or values.get("pydantic_ai.all_messages"):
            yield from reversed(_messages_in(inputs))


def _messages_in(value: AnyValue) -> list[ChatMessage]:
    """Empty if they cannot be read, as when a limit on an attribute's length has cut them."""
    try:
        if text := value.string_value:
            return _decode(text)
        return msgspec.convert(plain(value), list[ChatMessage], strict=False)
    except (ValueError, RecursionError):
        return []


def _message_of(event: OtlpEvent) -> ChatMessage | None:
    is_choice = event.name == "gen_ai.choice"
    key, content, reason = "message" if is_choice else "content", None, None
    for attribute in event.attributes:
        if attribute.key == key:
            content = attribute.value.string_value or plain(attribute.value)
        elif attribute.key == "finish_reason":
            reason = attribute.value.string_value
    if not isinstance(content, str) or content == _WITHHELD:
        return None
    if content.startswith(("[{", "[]")):
        try:
            parts = _decode_parts(content)
        except (ValueError, RecursionError):
            pass
        else:
            # An agent's own reply may be a JSON array too.
            if not is_choice or not parts or _are_parts(parts):
                return ChatMessage(_ROLES[event.name], parts, None, reason)
    return ChatMessage(_ROLES[event.name], [_Part(text=content)], None, reason)


def _are_parts(parts: list[_Part]) -> bool:
    for part in parts:  # noqa: SIM110 (a generator takes three times as long)
        if part.text is not None or part.tool_use:
            return True
    return False


def latest_turn(latest_first: Iterable[ChatMessage]) -> LatestTurn:
    turn = LatestTurn()
    calls: list[Call] = []
    is_asked = has_replied = is_past_reply = False
    for message in latest_first:
        words, made, has_result = _read_parts(parts := message.parts or _content_of(message))
        if is_asked:
            if made:
                turn.follows_calls = True
                break
        elif message.role == "assistant":
            calls += made[::-1]
            if not is_past_reply:
                is_past_reply, turn.finish_reason = True, message.finish_reason
                # A provider runs its own tools, and goes on to reply in the same message.
                if has_replied := not made or (has_result and parts[-1].type == "text"):
                    turn.reply = words
        # A tool's result may have the user's role too.
        elif message.role == "user" and not has_result:
            turn.request, is_asked = words, True
    turn.calls, turn.is_whole = tuple(calls[::-1]), is_asked and has_replied
    return turn


def _content_of(message: ChatMessage) -> list[_Part]:
    content = message.content
    return [_Part(text=content)] if isinstance(content, str) else content or []


def _read_parts(parts: list[_Part]) -> tuple[str | None, list[Call], bool]:
    """Their words, unless those are left out; their calls; and whether one is a call's result."""
    texts, calls = [], []
    has_result = is_left_out = False
    for part in parts:
        if use := part.tool_use:
            calls.append((use.tool_use_id, use.name))
        elif part.text is not None:
            texts.append(part.text)
        elif part.type == "text":
            if isinstance(part.content, str):
                texts.append(part.content)
            else:
                is_left_out = True
        elif part.type in _CALLS:
            calls.append((part.id or "", part.name or ""))
        elif part.type in _RESULTS:
            has_result = True
    has_words = not is_left_out and (texts or not parts)
    return "\n".join(texts).strip() if has_words else None, calls, has_result
