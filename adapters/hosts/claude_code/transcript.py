"""Claude Code's transcripts, as dialogues. Pure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from adapters.hosts.actions import questions_in
from adapters.hosts.claude_code import SPOKEN
from adapters.hosts.dialogue import Activity, Dialogue, Owners
from adapters.hosts.prompts import HOOK_MARK, NOTICES, without_additions
from adapters.hosts.records import (
    Damaged,
    Scalar,
    bad_line,
    fields_of,
    read_fields,
    read_time,
    string,
    string_of,
)
from adapters.hosts.transcripts import JsonReader
from adapters.hosts.turns import HostEvent
from adapters.terminal.output import shown
from omega.records.claude_tools import SUBAGENTS, ClaudeTools, tag
from omega.records.tools import Outcome
from omega.usage import read_usage
from reactor.readback.batch import BadLine
from signalstream.signals import RunEnding, Usage

_BOOKKEEPING = frozenset(
    {"progress", "summary", "file-history-snapshot", "queue-operation", "last-prompt", "mode"}
    | {"atis-latch", "tools-used", "call-started", "pr-link", "custom-title", "ai-title", "tag"}
    | {"agent-name", "agent-color", "agent-setting", "permission-mode", "worktree-state"}
    | {"api-request", "api-request-route", "api-request-shape", "api-request-blob"}
    | {"file-history-delta", "bridge-session", "frame-link"}
)
_ENDINGS: dict[str, RunEnding] = {
    "end_turn": "finished",
    "stop_sequence": "finished",
    "refusal": "finished",
    "max_tokens": "truncated",
}
_QUESTIONS = ("AskUserQuestion", "ExitPlanMode")
_HOSTS_OWN_AGENT = re.compile(r"a(?:compact|prompt_suggestion|side_question)").match
_NO_PROMPT = (
    "<local-command-",
    "<bash-",
    "<user-memory-input>",
    "Caveat: The messages below",
    "This session is being continued from a previous",
    "Unknown skill:",
    "Unknown slash",
)
_NO_BYTES = msgspec.Raw()


class _Block(msgspec.Struct, gc=False):
    """Without the model's thinking, and the data of an image."""

    type: Any = None
    text: Any = None
    id: Any = None
    name: Any = None
    input: Any = None
    tool_use_id: Any = None
    is_error: Any = None
    content: "_Content" = None


_Content = list[_Block | list[Any] | Scalar] | dict[str, Any] | Scalar


class _Message(msgspec.Struct, gc=False):
    model: Any = None
    id: Any = None
    content: _Content = None
    stop_reason: Any = None
    usage: msgspec.Raw = _NO_BYTES


class _Attachment(msgspec.Struct, rename="camel", gc=False):
    type: Any = None
    is_meta: Any = None
    prompt: _Content = None
    origin: Any = None


class _Record(msgspec.Struct, rename="camel", gc=False):
    """Most of a file is tools' output and repeats, which this way are never unpacked."""

    type: str = ""
    subtype: Any = None
    uuid: Any = None
    timestamp: Any = None
    session_id: Any = None
    agent_id: Any = None
    cwd: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    error: Any = None
    origin: Any = None
    forked_from: Any = None
    hook_errors: Any = None
    total_cost: Any = msgspec.field(default=None, name="totalCostUSD")
    cost: Any = msgspec.field(default=None, name="costUSD")
    message: _Message | list[Any] | Scalar = None
    attachment: _Attachment | list[Any] | Scalar = None
    tool_use_result: msgspec.Raw = _NO_BYTES


@dataclass(slots=True)
class _Session:
    dialogue: Dialogue
    seen: set[int] = field(default_factory=set)
    tools: ClaudeTools = field(default_factory=ClaudeTools)
    command: tuple[HostEvent, str] | None = None
    """A slash command, which is a request only if the model is asked."""
    response: tuple[str, Usage | None] = ("", None)
    """The latest, and what has been counted of it. Each of its blocks repeats the counts."""
    counts: object = None
    cost: float = 0.0
    activities: set[Activity] = field(default_factory=set)
    """The first two since the last total cost."""


class ClaudeCodeReader(JsonReader[_Record]):
    source = "claude-code"
    decoder = msgspec.json.Decoder(_Record)
    result_mark = b'"tool_'

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._sessions: dict[str, _Session] = {}
        self._priced: set[str] = set()

    def threads(self) -> Iterable[str]:
        return {*self.dialogues, *self._priced}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        names, session = None, None
        for line, record in self._records(path, self._new_lines(path), bad):
            if record.type not in SPOKEN:
                if record.type == "cost-state":
                    self._priced.add(thread := str(record.session_id))
                    _note_cost(self._sessions.get(thread), record.total_cost)
                elif record.type not in _BOOKKEEPING:
                    self.unknown[record.type[:40]] += 1
                continue
            if names != (names := (record.session_id, record.is_sidechain, record.agent_id)) or (
                record.forked_from
            ):
                session = self._session(path, record)
                names = None if record.forked_from else names
            identity = hash(str(record.uuid or (record.timestamp, line)))
            if session and identity not in session.seen:
                session.seen.add(identity)
                try:
                    _read(session, record, line)
                except Damaged as damage:
                    bad.append(bad_line(shown(path), line, damage))

    def _prompt_in(self, record: _Record) -> str:
        is_said = record.type == "user" and not (record.tool_use_result or record.is_meta)
        if not (is_said and isinstance(record.message, _Message)):
            return ""
        text = without_additions(_text_of(record.message.content))
        return "" if text.startswith(("<", "[", *_NO_PROMPT)) else text

    def _session(self, path: Path, record: _Record) -> _Session | None:
        thread = string(fields_of(record.forked_from), "sessionId") or record.session_id
        thread, parent = str(thread or path.stem), ""
        if record.is_sidechain:
            # Old versions mix their subagents' records, unnamed, into the parent's file.
            if not record.agent_id or _HOSTS_OWN_AGENT(str(record.agent_id)):
                return None
            thread, parent = f"agent-{record.agent_id}", thread
        project = record.cwd if isinstance(record.cwd, str) else ""
        dialogue = self._dialogue(path, thread, project, parent)
        return self._sessions.setdefault(thread, _Session(dialogue))


def _blocks(content: _Content, kind: str) -> list[_Block]:
    found = []
    for block in content if isinstance(content, list) else ():
        if isinstance(block, _Block) and block.type == kind:
            found.append(block)
    return found


def _text_of(content: _Content) -> str:
    if isinstance(content, str):
        return content
    blocks = _blocks(content, "text")
    return "\n".join([string_of(block.text) for block in blocks]) if blocks else ""


def _read(session: _Session, record: _Record, line: int) -> None:
    dialogue, attachment, queued = session.dialogue, record.attachment, None
    if record.type == "system":
        if HOOK_MARK in str(record.hook_errors):
            dialogue.send_back(HOOK_MARK)
        elif record.subtype in ("stop_hook_summary", "turn_duration"):
            dialogue.end()
        return
    if record.type == "attachment":
        queued = attachment if isinstance(attachment, _Attachment) else _Attachment()
        if queued.type != "queued_command" or queued.is_meta:
            return
    event = HostEvent(id=str(record.uuid or line), at=read_time(record.timestamp), line=line)
    if queued:
        _read_prompt(session, event, queued.prompt, queued.origin, True)
    elif not isinstance(message := record.message, _Message):
        raise Damaged("its message is not a JSON object")
    elif record.type == "assistant":
        _read_response(session, record, message, event)
    else:
        _read_user(session, record, message, event)


def _read_user(session: _Session, record: _Record, message: _Message, event: HostEvent) -> None:
    content = message.content
    for block in (results := _blocks(content, "tool_result")):
        _read_result(session, block, record)
    if results == content:
        return
    text = _text_of(content).lstrip()
    if text.startswith("[Request interrupted by user"):
        session.dialogue.interrupt(event)
    elif text.startswith("Stop hook feedback:"):
        session.dialogue.send_back(text)
    elif not (results or record.is_meta or record.is_compact_summary):
        _read_prompt(session, event, content, record.origin, False)


def _read_prompt(
    session: _Session, event: HostEvent, content: _Content, origin: object, mid_turn: bool
) -> None:
    text, session.command = without_additions(_text_of(content)), None
    if text.startswith(NOTICES) or fields_of(origin).get("kind") == "task-notification":
        _read_notice(session, text)
    elif text.startswith(("<command-name>", "<command-message>")):
        session.command = event, f"{tag(text, 'command-name')} {tag(text, 'command-args')}"
    elif text == "Warmup" and session.dialogue.place.parent_thread:
        return
    elif not text.startswith(_NO_PROMPT) and (text or _blocks(content, "image")):
        session.dialogue.prompt(event, text or "(an image)", mid_turn=mid_turn)


def _read_response(session: _Session, record: _Record, message: _Message, event: HostEvent) -> None:
    content, dialogue = message.content, session.dialogue
    if message.model == "<synthetic>" and not record.is_api_error_message:
        return
    if session.command:
        dialogue.prompt(*session.command)
        session.command = None
    if record.is_api_error_message:
        ending: RunEnding = "limited" if record.error == "rate_limit" else "failed"
        dialogue.fail(event, _text_of(content), ending)
        return
    event.id = message.id if message.id and isinstance(message.id, str) else event.id
    if session.counts != (counts := (event.id, message.usage)):
        session.counts = counts
        _count(session, event.id, read_usage(message.usage, message.model, record.cost))
    stop = str(message.stop_reason)
    dialogue.say(event, _text_of(content), _ENDINGS.get(stop))
    if stop == "tool_use":
        dialogue.go_on()
    for block in _blocks(content, "tool_use"):
        call, tool = string_of(block.id), string_of(block.name)[:100]
        given = fields_of(block.input)
        dialogue.call(event, call, session.tools.call(call, tool, given))
        if tool in _QUESTIONS:
            dialogue.ask(event, call, questions_in(given))


def _read_result(session: _Session, block: _Block, record: _Record) -> None:
    call, dialogue, details = string_of(block.tool_use_id), session.dialogue, {}
    flagged = Outcome(call, not block.is_error, _text_of(block.content))
    is_subagent, raw = session.tools.tool_of(call) in SUBAGENTS, record.tool_use_result
    start = bytes(memoryview(raw)[:100])
    if start.startswith(b"{") and (is_subagent or b'"async_launched"' in start):
        details = read_fields(raw)
    outcomes = session.tools.result(flagged, details, dialogue.activity.todos)
    for outcome in outcomes:
        dialogue.result(outcome)
    if outcomes[0].goes_on:
        is_plainly_launched = is_subagent or "running in background with ID" in flagged.output[:200]
        dialogue.flag(call, None if is_plainly_launched else True)


def _read_notice(session: _Session, text: str) -> None:
    call, job, status = (tag(text, name) for name in ("tool-use-id", "task-id", "status"))
    session.dialogue.notify(call, status == "completed")
    output = tag(text, "result") or tag(text, "summary")
    session.dialogue.result(session.tools.job_ended(call, job, status, output))


def _count(session: _Session, response: str, usage: Usage | None) -> None:
    before = session.response[1] if session.response[0] == response else None
    if usage and before:
        more = Usage(output_tokens=max(usage.output_tokens - before.output_tokens, 0))
        session.dialogue.spend(more)
    else:
        session.dialogue.spend(usage)
    session.response = response, usage or before
    if len(session.activities) < 2:
        session.activities.add(session.dialogue.activity)


def _note_cost(session: _Session | None, total: object) -> None:
    """The host gives a price only when its process ends. That is one request's if it ran one."""
    if session and isinstance(total, int | float):
        if len(session.activities) == 1:
            session.dialogue.spend(read_usage(None, usd=total - session.cost))
        session.cost, session.activities = total, set()
