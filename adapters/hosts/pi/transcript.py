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
    bad_line,
    fields_of,
    listed,
    read_time,
    string,
    string_of,
)
from adapters.hosts.transcripts import TranscriptReader, read_ahead, records
from adapters.hosts.turns import HostEvent
from adapters.terminal.output import shown
from omega.records.actions import LEFT_OUT
from omega.records.tools import Outcome
from omega.usage import read_usage
from reactor.readback.batch import BadLine
from signalstream.signals import RunEnding

_KNOWN = frozenset(
    {"message", "model_change", "thinking_level_change", "usage", "compaction", "context_edit"}
    | {"branch_summary", "custom", "custom_message", "label", "session_info"}
)
_ENDINGS: dict[str, RunEnding] = {"stop": "finished", "length": "truncated"}
_NESTED = {"ok": True, "error": False}
_SKILL = re.compile(r'\A<skill name="([^"\n]+)".*?\n</skill>\s*', re.DOTALL)
# What is typed during the work is handed over as soon as a call has ended.
_AT_ONCE = timedelta(seconds=2)


class _Block(msgspec.Struct, gc=False):
    """Without the model's thinking, and the data of an image."""

    type: Any = None
    text: Any = None
    id: Any = None
    name: Any = None
    arguments: Any = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    role: Any = None
    content: list[_Block] | str | None = None
    model: Any = None
    usage: msgspec.Raw = msgspec.Raw()
    stop_reason: Any = None
    error_message: Any = None
    tool_call_id: Any = None
    is_error: Any = None
    nested_calls: Any = None

    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join([string_of(each.text) for each in self.content if each.type == "text"])


class _Entry(msgspec.Struct, gc=False):
    type: str
    id: Any = None
    timestamp: Any = None
    cwd: Any = None
    model: Any = None
    usage: Any = None
    message: _Message | None = None


_DECODER = msgspec.json.Decoder(_Entry)


@dataclass(slots=True)
class _Session:
    dialogue: Dialogue
    seen: set[int] = field(default_factory=set)
    calls: dict[str, list[str]] = field(default_factory=dict)
    """Our names for the open calls, by the model's ids, which it may repeat."""
    result_at: datetime | None = None
    """Of the last call's result, unless the model has answered it."""


class PiReader(TranscriptReader):
    source = "pi"

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._sessions: dict[str, _Session] = {}
        self._headers: dict[Path, _Entry] = {}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        session = None
        found = records(_DECODER, path, self._new_lines(path), bad)
        for line, entry in read_ahead(found, _prompt_in):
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

    def _session(self, path: Path) -> _Session:
        header = self._headers.get(path, _Entry("session"))
        thread = str(header.id or path.stem)
        dialogue = self._dialogue(path, thread, string_of(header.cwd))
        return self._sessions.setdefault(thread, _Session(dialogue))


def _prompt_in(entry: _Entry) -> str:
    if entry.message is None or entry.message.role != "user":
        return ""
    return _SKILL.sub(r"/skill:\1 ", entry.message.text()) or "(an image)"


def _read(session: _Session, entry: _Entry, line: int) -> None:
    name = str(entry.id or line)
    if (identity := hash((name, str(entry.timestamp)))) in session.seen:
        return
    session.seen.add(identity)
    dialogue, message = session.dialogue, entry.message
    if (spender := message or entry).usage:
        dialogue.spend(read_usage(spender.usage, spender.model))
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


def _read_response(session: _Session, message: _Message, event: HostEvent) -> None:
    dialogue, stop, text = session.dialogue, str(message.stop_reason), message.text()
    error = str(message.error_message or "The model's call failed.")
    blocks = message.content if isinstance(message.content, list) else ()
    calls = [block for block in blocks if block.type == "toolCall"]
    if stop == "aborted" or (stop == "error" and error.rstrip(".").endswith("was aborted")):
        dialogue.interrupt(event)
    elif stop == "error":
        dialogue.falter(event, error, ending_of(error))
    elif not (calls or text.strip()) and stop in _ENDINGS:
        dialogue.falter(event, "", _ENDINGS[stop])
    else:
        dialogue.say(event, text, None if calls else _ENDINGS.get(stop))
        session.calls.clear()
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
