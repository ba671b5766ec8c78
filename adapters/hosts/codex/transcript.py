"""Codex's rollouts, as dialogues. Pure."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from adapters.hosts.actions import questions_in
from adapters.hosts.codex import RECORDS, tools
from adapters.hosts.decoding import records
from adapters.hosts.dialogue import Dialogue, Owners
from adapters.hosts.prompts import NOTICES
from adapters.hosts.records import Damaged, Fields, bad_line, fields_of, read_time, string
from adapters.hosts.transcripts import TranscriptReader
from adapters.hosts.turns import HostEvent
from adapters.terminal.output import shown
from omega.records.todos import plan_of
from omega.records.tools import Outcome
from omega.streams.codex import command_outcome
from omega.usage import read_usage
from reactor.readback.batch import BadLine
from signalstream.signals import RunEnding

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_THOUGHTS = ("reasoning", "agent_reasoning")
_NO_PROMPT = re.compile(
    r"<(?:environment_context|user_instructions|user_shell_command|user_action|turn_aborted|skill)"
    r"|# AGENTS.md instructions"
).match
_IDE_CONTEXT = re.compile(
    r"\A\s*# (?:Context from my|Files mentioned).*?## My request[^\n]*:", re.S
)
_LIMITS = ("usage_limit", "rate_limit", "too_many")
_DECODER = msgspec.json.Decoder(dict[str, Any])


@dataclass(slots=True)
class _Thread:
    dialogue: Dialogue
    lineage: str
    """A hash of its first ancestor and its prompts so far, which names a prompt in old versions."""
    at: datetime
    read: dict[str, int] = field(default_factory=dict)
    """How many records of each of its rollouts have been read, in that file or in a copy."""
    turn: str = ""
    has_turns: bool = False
    prompted: str = ""
    """The latest turn that has had a prompt."""
    model: str = ""
    said: tuple[str, str] = ("", "")
    """The last words, and the record that gave them. Some versions write them in two ways."""
    total: object = None
    calls: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each with its tool, and its script or the process that it waits for."""
    processes: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    """Each that still runs, with the call that started it and what it has printed."""
    items: int = 0


@dataclass(slots=True)
class _File:
    thread: _Thread | None = None
    records: int = 0
    rollout: str = ""


class CodexReader(TranscriptReader):
    source = "codex"

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._threads: dict[str, _Thread] = {}
        self._files: dict[Path, _File] = {}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        file = self._files.setdefault(path, _File())
        if file.thread:
            self._dialogue(path, file.thread.dialogue.place.thread, "")
        for line, record in records(_DECODER, path, self._new_lines(path), bad):
            if line == 1 and file.records:
                file.thread, file.records = None, 0
            file.records += 1
            try:
                if file.records == 1:
                    file.thread, file.rollout = self._begin(path, record), _rollout(record)
                elif (thread := file.thread) and file.records > thread.read.get(file.rollout, 0):
                    thread.read[file.rollout] = file.records
                    self._read(thread, record, line)
            except Damaged as damage:
                bad.append(bad_line(shown(path), line, damage))

    def _begin(self, path: Path, record: Fields) -> _Thread | None:
        meta = fields_of(record.get("payload") or record)
        name = string(meta, "id") or path.stem
        helper = fields_of(meta.get("source")).get("subagent")
        spawn = fields_of(fields_of(helper).get("thread_spawn"))
        # The host's own helpers review, compact and remember. Nobody asked them.
        if helper and not spawn:
            return None
        dialogue = self._dialogue(
            path, name, string(meta, "cwd"), string(spawn, "parent_thread_id")
        )
        lineage, at = string(meta, "forked_from_id") or name, read_time(record.get("timestamp"))
        return self._threads.setdefault(name, _Thread(dialogue, lineage, at))

    def _read(self, thread: _Thread, record: Fields, line: int) -> None:
        kind, payload = string(record, "type"), fields_of(record.get("payload"))
        if kind == "turn_context":
            thread.model = string(payload, "model") or thread.model
            return
        if payload and _is_unread(payload):
            return
        # The first versions wrote bare items, with no time.
        is_bare = "payload" not in record and "timestamp" not in record
        thread.at = (
            thread.at + timedelta(milliseconds=1) if is_bare else read_time(record.get("timestamp"))
        )
        event = HostEvent(id=str(line), at=thread.at, line=line)
        if is_bare:
            _read_bare_item(thread, record, event)
        elif kind == "event_msg":
            _read_event(thread, payload, event)
        elif kind == "response_item":
            _read_response_item(thread, payload, event)
        elif kind == "session_meta":
            if thread.dialogue.latest is None:  # An old fork copies its ancestors' too.
                thread.lineage = string(payload, "id")
        elif kind not in RECORDS:
            self.unknown[kind[:40]] += 1


def _is_unread(payload: Fields) -> bool:
    """Thoughts, and the model's copy of words that an event gives too."""
    kind = payload.get("type")
    return kind in _THOUGHTS or (kind == "message" and payload.get("role") != "user")


def _rollout(first: Fields) -> str:
    """A revert starts another file for the thread, which repeats no record of the first."""
    meta = fields_of(first.get("payload"))
    is_paginated = meta.get("history_mode") == "paginated" or meta.get("history_base")
    return f"{first.get('timestamp')} {meta.get('history_base')}" if is_paginated else ""


def _read_event(thread: _Thread, payload: Fields, event: HostEvent) -> None:
    dialogue = thread.dialogue
    match payload.get("type"):
        case "task_started" | "turn_started":
            dialogue.notify()
            thread.turn, thread.said = string(payload, "turn_id"), ("", "")
            thread.has_turns = bool(thread.turn)
        case "user_message":
            _prompt(thread, event, string(payload, "message"), "event")
        case "agent_message":
            _say(thread, event, string(payload, "message"), "event")
        case "item_completed" if _is_late(thread, payload):
            _read_late_item(dialogue, fields_of(payload.get("item")), event)
        case "item_completed":
            _read_item(thread, fields_of(payload.get("item")), event)
        case "exec_command_end" if type(payload.get("exit_code")) is int:
            outcome = command_outcome(string(payload, "call_id"), payload)
            # The call's own output is still to come, unless it was left running.
            is_awaited = outcome.call in thread.calls
            dialogue.result(replace(outcome, output="") if is_awaited else outcome)
            dialogue.flag(outcome.call, outcome.ok)
        case "token_count":
            info = fields_of(payload.get("info"))
            if info and thread.total != (total := info.get("total_token_usage")):
                dialogue.spend(read_usage(info.get("last_token_usage"), thread.model))
                thread.total = total
        case "task_complete" | "turn_complete":
            if payload.get("error"):
                _fail(dialogue, event, fields_of(payload["error"]))
            dialogue.end(event)
            thread.turn = ""
        case "error":
            _fail(dialogue, event, payload)
        case "turn_aborted":
            dialogue.interrupt(event)
            thread.turn = ""


def _fail(dialogue: Dialogue, event: HostEvent, error: Fields) -> None:
    is_limit = any(word in str(error.get("codex_error_info")) for word in _LIMITS)
    ending: RunEnding = "limited" if is_limit else "failed"
    dialogue.fail(event, string(error, "message"), ending)


def _read_item(thread: _Thread, item: Fields, event: HostEvent) -> None:
    kind, dialogue = item.get("type"), thread.dialogue
    if kind == "UserMessage":
        _prompt(thread, event, tools.output_of(item.get("content")), "item", string(item, "id"))
    elif kind in ("AgentMessage", "Plan"):
        _say(thread, event, tools.output_of(item.get("content") or item.get("text")), "item")
    elif kind == "HookPrompt":
        dialogue.send_back(tools.output_of(item.get("fragments")))
    elif made := tools.actions_of_item(call := string(item, "id") or event.id, item):
        thread.items += 1
        thread.calls.pop(call, None)
        dialogue.call(event, call, made[0])
        dialogue.result(made[1])
        if made[1].ok is None:
            dialogue.flag(call, False)


def _is_late(thread: _Thread, payload: Fields) -> bool:
    """A command can end after its turn, and even inside the next."""
    is_command = fields_of(payload.get("item")).get("type") == "CommandExecution"
    is_elsewhere = bool(thread.turn) or (thread.has_turns and is_command)
    return is_elsewhere and string(payload, "turn_id") not in ("", thread.turn)


def _read_late_item(dialogue: Dialogue, item: Fields, event: HostEvent) -> None:
    if made := tools.actions_of_item(call := string(item, "id") or event.id, item):
        dialogue.late_call(call, made[0])
        dialogue.result(made[1])


def _read_bare_item(thread: _Thread, item: Fields, event: HostEvent) -> None:
    if item.get("type") != "message":
        _read_response_item(thread, item, event)
    elif item.get("role") == "user":
        _prompt(thread, event, tools.output_of(item.get("content")), "bare")
    elif item.get("role") == "assistant":
        _say(thread, event, tools.output_of(item.get("content")), "bare")


def _read_response_item(thread: _Thread, item: Fields, event: HostEvent) -> None:
    kind, call = item.get("type"), string(item, "call_id")
    if kind in _CALLS:
        _call(thread, item, call, event)
    elif kind in _OUTPUTS and call in thread.calls:
        _output(thread, call, tools.output_of(item.get("output")), event)
    elif kind == "agent_message":
        _read_agents_message(thread, item, event)
    elif kind == "message" and item.get("role") == "user":
        text = tools.output_of(item.get("content"))
        if text.startswith("<hook_prompt"):
            thread.dialogue.send_back(text)


def _call(thread: _Thread, item: Fields, call: str, event: HostEvent) -> None:
    tool, arguments = string(item, "name") or "local_shell", tools.arguments_of(item)
    script, activity = string(item, "input"), thread.dialogue.activity
    thread.dialogue.call(event, call, tools.actions_of_call(tool, arguments, script))
    thread.calls[call] = tool, script if tool == tools.SCRIPT else str(arguments.get("session_id"))
    thread.items, thread.said = 0, ("", "")
    if tool == "request_user_input":
        thread.dialogue.ask(event, call, questions_in(arguments))
    plan = plan_of(arguments.get("plan")) if tool == "update_plan" else None
    if (plan := tools.plan_in_script(script) if tool == tools.SCRIPT else plan) is not None:
        activity.todos.replace(plan)


def _output(thread: _Thread, call: str, output: str, event: HostEvent) -> None:
    (tool, given), dialogue = thread.calls.pop(call), thread.dialogue
    if tool == tools.SCRIPT:
        dialogue.call(event, call, tools.unseen_in_script(given, output, thread.items))
        return
    ok, text, process = tools.read_output(output)
    if process:
        thread.processes.setdefault(process, (call, []))[1].append(text)
        return
    is_command, flag = tool in tools.SHELLS, ok is not False
    if tool == "write_stdin" and given in thread.processes:
        (call, before), is_command = thread.processes.pop(given), True
        # A refusal here is of the keystrokes, and says nothing of the command.
        ok = None if text == output else ok
        text = "".join((*before, text))
    dialogue.result(Outcome(call, ok if is_command else flag, text))
    if is_command and ok is None:
        dialogue.flag(call, flag)


def _read_agents_message(thread: _Thread, item: Fields, event: HostEvent) -> None:
    content = item.get("content")
    head, _, text = tools.output_of(content).partition("Payload:")
    if "NEW_TASK" in head and thread.dialogue.place.parent_thread:
        parts = map(fields_of, content if isinstance(content, list) else ())
        sealed = "".join(string(part, "encrypted_content") for part in parts)
        # What is really encrypted has no spaces.
        text = text.strip() or (sealed if " " in sealed else "")
        unread = f"(the encrypted task {string(item, 'recipient')})"
        _prompt(thread, event, text or unread, "task", string(item, "id"))


def _prompt(thread: _Thread, event: HostEvent, text: str, way: str, name: str = "") -> None:
    text, dialogue = _IDE_CONTEXT.sub("", text).strip(), thread.dialogue
    if _NO_PROMPT(text) or _is_repeat(thread, text, way):
        return
    if text.startswith(NOTICES):
        dialogue.notify()
        return
    thread.lineage = xxh3_128_hexdigest(f"{thread.lineage}{text}".encode())
    event.id = name or thread.lineage
    is_running = bool(thread.turn and thread.prompted == thread.turn)
    thread.prompted = thread.turn
    dialogue.prompt(event, text or "(an image)", mid_turn=is_running)


def _say(thread: _Thread, event: HostEvent, text: str, way: str) -> None:
    if not _is_repeat(thread, text, way):
        thread.dialogue.say(event, text)


def _is_repeat(thread: _Thread, text: str, way: str) -> bool:
    before, thread.said = thread.said, (text, way)
    return before[0] == text and before[1] not in ("", way)
