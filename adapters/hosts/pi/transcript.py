"""pi's sessions, as dialogues.

A session is a tree, and is read in the order of writing: a branch that was left still happened.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from adapters.hosts.calls import ending_of, tell_call
from adapters.hosts.dialogue import Dialogue, Owners
from adapters.hosts.records import (
    Damaged,
    Scalar,
    bad_line,
    fields_of,
    listed,
    read_time,
    string,
    string_of,
)
from adapters.hosts.transcripts import JsonReader
from adapters.hosts.turns import HostEvent
from adapters.terminal.output import shown
from omega.records.actions import LEFT_OUT
from omega.records.tools import Outcome
from omega.usage import usage_of, whole
from reactor.readback.batch import BadLine
from signalstream.signals import RunEnding, Usage

_KNOWN = frozenset(
    {"message", "model_change", "thinking_level_change", "usage", "compaction", "context_edit"}
    | {"branch_summary", "custom", "custom_message", "label", "session_info"}
)
_ENDINGS: dict[str, RunEnding] = {"stop": "finished", "length": "truncated"}
_NESTED = {"ok": True, "error": False}
_SKILL = re.compile(r'<skill name="([^"\n]+)".*?\n</skill>\s*', re.DOTALL).match
# What is typed during the work is handed over as soon as a call has ended.
_AT_ONCE = timedelta(seconds=2)


class _Block(msgspec.Struct, gc=False):
    """Without the model's thinking, and the data of an image."""

    type: Any = None
    text: Any = None
    id: Any = None
    name: Any = None
    arguments: Any = None


class _Cost(msgspec.Struct, gc=False):
    total: Any = None


class _Usage(msgspec.Struct, rename="camel", gc=False):
    input: Any = 0
    output: Any = 0
    cache_read: Any = 0
    cache_write: Any = 0
    cost: _Cost | Scalar = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    role: Any = None
    content: list[_Block] | str | None = None
    model: Any = None
    usage: _Usage | None = None
    stop_reason: Any = None
    error_message: Any = None
    tool_call_id: Any = None
    is_error: Any = None
    nested_calls: Any = None

    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        texts = []
        for block in self.content:
            if block.type == "text":
                texts.append(string_of(block.text))
        return "\n".join(texts)


class _Entry(msgspec.Struct, gc=False):
    type: str
    id: Any = None
    timestamp: Any = None
    cwd: Any = None
    model: Any = None
    usage: _Usage | None = None
    message: _Message | None = None


@dataclass(slots=True)
class _Session:
    dialogue: Dialogue
    seen: set[int] = field(default_factory=set)
    calls: dict[str, list[str]] = field(default_factory=dict)
    """Our names for the open calls, by the model's ids, which it may repeat."""
    result_at: datetime | None = None
    """Of the last call's result, unless the model has answered it."""


class PiReader(JsonReader[_Entry]):
    source = "pi"
    decoder = msgspec.json.Decoder(_Entry)

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._sessions: dict[str, _Session] = {}
        self._headers: dict[Path, _Entry] = {}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        session = None
        for line, entry in self._records(path, self._new_lines(path), bad):
            if entry.type == "session":
                self._headers[path], session = entry, None
            elif entry.type not in _KNOWN:
                self.unknown[entry.type[:40]] += 1
            else:
                session = session or self._session(path)
                try:
                    _read(session, entry, line)
                except Damaged as damage:
                    bad.append(bad_line(shown(path), line, damage))

    def _prompt_in(self, record: _Entry) -> str:
        return _prompt_in(record)

    def _session(self, path: Path) -> _Session:
        header = self._headers.get(path, _Entry("session"))
        thread = str(header.id or path.stem)
        dialogue = self._dialogue(path, thread, string_of(header.cwd))
        return self._sessions.setdefault(thread, _Session(dialogue))


def _prompt_in(entry: _Entry) -> str:
    if entry.message is None or entry.message.role != "user":
        return ""
    skill = _SKILL(text := entry.message.text())
    return f"/skill:{skill[1]} {text[skill.end() :]}" if skill else text or "(an image)"


def _read(session: _Session, entry: _Entry, line: int) -> None:
    name = str(entry.id or line)
    if (identity := hash((name, str(entry.timestamp)))) in session.seen:
        return
    session.seen.add(identity)
    dialogue, message = session.dialogue, entry.message
    if usage := (spender := message or entry).usage:
        dialogue.spend(_usage_of(usage, spender.model))
    if message is None:
        return
    event = HostEvent(id=name, at=read_time(entry.timestamp), line=line)
    if message.role == "user":
        # An id has eight digits, too few to tell a fork's copy from another session's prompt.
        event.id += f"-{event.at.timestamp():.0f}"
        mid_turn = session.result_at is not None and event.at - session.result_at < _AT_ONCE
        dialogue.prompt(event, _prompt_in(entry), mid_turn=mid_turn)
    elif message.role == "assistant":
        session.result_at = None
        _read_response(session, message, event)
    elif message.role == "toolResult":
        session.result_at = event.at
        _read_result(session, message, event)


def _usage_of(given: _Usage, model: object) -> Usage | None:
    fresh = whole(given.input) + whole(given.cache_write)
    usd = given.cost.total if isinstance(given.cost, _Cost) else given.cost
    return usage_of(fresh, whole(given.cache_read), whole(given.output), model, usd)


def _read_response(session: _Session, message: _Message, event: HostEvent) -> None:
    dialogue, stop = session.dialogue, message.stop_reason
    if stop in ("aborted", "error"):
        error = str(message.error_message or "The model's call failed.")
        if stop == "aborted" or error.rstrip(".").endswith("was aborted"):
            dialogue.interrupt(event)
        else:
            dialogue.falter(event, error, ending_of(error))
        return
    text, calls = message.text(), []
    for block in message.content if isinstance(message.content, list) else ():
        if block.type == "toolCall":
            calls.append(block)
    ending = None if calls else _ENDINGS.get(str(stop))
    if ending and not text.strip():
        dialogue.falter(event, "", ending)
        return
    dialogue.say(event, text, ending)
    session.calls = {}
    for number, call in enumerate(calls):
        session.calls.setdefault(string_of(call.id), []).append(key := f"{event.id}:{number}")
        tell_call(dialogue, event, key, string_of(call.name), fields_of(call.arguments))


def _read_result(session: _Session, message: _Message, event: HostEvent) -> None:
    dialogue, nested = session.dialogue, message.nested_calls
    if keys := session.calls.get(str(message.tool_call_id)):
        dialogue.result(Outcome(keys.pop(0), not message.is_error, message.text()))
    if not isinstance(nested, dict):
        return
    for number, call in enumerate(listed(nested.get("calls"))):
        key = f"{event.id}:{number}"
        tell_call(dialogue, event, key, string(call, "name"), fields_of(call.get("arguments")))
        dialogue.result(Outcome(key, _NESTED.get(string(call, "status")), string(call, "error")))
    if nested.get("complete") is False:
        dialogue.call(event, event.id, [dict(LEFT_OUT)])
