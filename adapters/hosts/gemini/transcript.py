"""Gemini CLI's chats, as dialogues.

A message is written again whenever it grows, and only what is new in it is told. A `$patch` is
passed over: it shortens what the model will see, and undoes nothing that was done.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from adapters.hosts.calls import ending_of, tell_call, tell_result
from adapters.hosts.dialogue import Dialogue, Owners
from adapters.hosts.documents import read_document
from adapters.hosts.gemini import project_of
from adapters.hosts.prompts import HOOK_MARK, without_additions
from adapters.hosts.records import Damaged, Fields, bad_line, fields_of, listed, read_time, string
from adapters.hosts.transcripts import TranscriptReader, read_ahead, records
from adapters.hosts.turns import HostEvent
from adapters.hosts.unpacking import start_in
from adapters.terminal.output import shown
from omega.records.tools import Outcome
from omega.usage import usage_of, whole
from reactor.readback.batch import BadLine
from signalstream.signals import Usage

_START = 1 << 14
_TOKENS = ("input", "tool", "cached", "output", "thoughts")
_ENDED = ("success", "error", "cancelled")
# These change nothing, but their names would earn a claim the benefit of the doubt.
_NO_DEED = ("activate_skill", "update_topic", "complete_task", "tracker_")
_NO_PROMPT = (
    "System: Please continue",
    "System: Potential loop",
    "[System",
    "I ran the following shell command:",
    "Here is the user's edi",
)
_CONTEXT_ID = "d04923d38bb0f6017037e74183378ef4"
# Nothing records its mode, but in plan mode it can only write plans.
_SHOW_THE_MODE = ("enter_plan_mode", "exit_plan_mode", "write_file", "replace", "run_shell_command")
_IN_PLANS = re.compile(r"\.gemini[/\\].*\bplans[/\\]").search
_NUDGE = "Please continue."
_TAKEN_BACK = "Gemini CLI took the turn back, as it does when the call of its model fails."
_PLACEHOLDER = "[The previous response was interrupted"
_WRAPPED = re.compile(r"<untrusted_context[^>\n]*>\n").match
_FACT = r"\n(?:Error(?=: \(none)|Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*+"
_FACTS = re.compile(rf"{_FACT}(?:{_FACT})*+\Z").search
_WENT_WRONG = re.compile(r"\n(?:Exit Code|Signal): (?!0$|\(none\))", re.MULTILINE).search
_CUT_SHORT = ("Command was cancelled", "Command was automatically cancelled")
_GAVE_UP = re.compile(r"[^\n]{0,210}+(?<= finished\.)\nTermination Reason: (?!GOAL)").match


class _Call(msgspec.Struct, gc=False):
    id: Any = None
    name: Any = None
    args: Any = None
    status: Any = None
    result: Any = None


class _Record(msgspec.Struct, rename="camel", gc=False):
    """A header, a message or an amendment."""

    session_id: Any = None
    kind: Any = None
    messages: "list[_Record] | None" = None
    id: Any = None
    type: Any = None
    timestamp: Any = None
    content: Any = None
    display_content: Any = None
    model: Any = None
    tokens: Any = None
    tool_calls: list[_Call] | None = None
    update: "_Record | None" = msgspec.field(default=None, name="$set")
    patch: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="$patch")
    rewind: Any = msgspec.field(default=None, name="$rewindTo")


_DECODER = msgspec.json.Decoder(_Record)


@dataclass(slots=True)
class _Session:
    dialogue: Dialogue
    told: set[int] = field(default_factory=set)
    is_replaying: bool = False
    """After a summary, the turns that it keeps are written again under new ids."""

    def is_new(self, *what: object) -> bool:
        if is_new := (identity := hash(what)) not in self.told:
            self.told.add(identity)
        return is_new


class GeminiReader(TranscriptReader):
    source = "gemini"

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._sessions: dict[str, _Session] = {}
        self._headers: dict[Path, _Record] = {}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        with path.open("rb") as stream:
            start = start_in(stream.read(_START))
        if start.partition(b"\n")[0].strip() == b"{":
            head, messages = read_document(_DECODER, path, bad)
            self._headers[path] = _Record(head.get("sessionId"), head.get("kind"))
            found = iter(messages)
        else:
            found = records(_DECODER, path, self._new_lines(path), bad)
        session = None
        for line, record in read_ahead(found, _prompt_in):
            if record.session_id:
                self._headers[path], session = record, None
            session = session or self._session(path, start)
            try:
                self._read(session, record, line)
            except Damaged as damage:
                bad.append(bad_line(shown(path), line, damage))

    def _is_own(self, path: Path, thread: str) -> bool:
        return path.stem.endswith(thread[:8])

    def _session(self, path: Path, start: bytes) -> _Session:
        header = self._headers.get(path, _Record())
        thread = str(header.session_id or path.stem)
        parent = shown(Path(path.absolute().parent.name)) if header.kind == "subagent" else ""
        project = head.project if (head := self.heads.get(path)) else project_of(path, start)
        dialogue = self._dialogue(path, thread, project, parent)
        return self._sessions.setdefault(thread, _Session(dialogue))

    def _read(self, session: _Session, record: _Record, line: int, is_listed: bool = False) -> None:
        dialogue = session.dialogue
        if messages := (record.update or record).messages:
            for message in messages:
                self._read(session, message, line, is_listed=True)
            session.is_replaying = False
        elif record.patch:
            session.is_replaying, dialogue.announces_calls = False, True
        elif record.rewind:
            # A person can rewind only what has ended, and that was done all the same.
            is_new = session.is_new("rewind", str(record.rewind))
            if is_new and dialogue.latest and not dialogue.last_words:
                dialogue.falter(dialogue.latest, _TAKEN_BACK, "failed")
        elif record.id:
            # The versions that give their context a line of its own also write a call at once.
            dialogue.announces_calls |= record.id == _CONTEXT_ID and not is_listed
            event = HostEvent(id=str(record.id), at=read_time(record.timestamp), line=line)
            if record.type == "gemini":
                _read_response(session, record, event)
            elif record.type not in ("user", "info", "warning", "error"):
                self.unknown[str(record.type)[:40]] += 1
            elif session.is_new(event.id, record.timestamp):
                (_read_prompt if record.type == "user" else _read_notice)(session, record, event)


def _words(content: object) -> str:
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else [content]
    spoken = (part for part in parts if not fields_of(part).get("thought"))
    return "".join(p if isinstance(p, str) else string(fields_of(p), "text") for p in spoken)


def _prompt_in(record: _Record) -> str:
    if record.type != "user":
        return ""
    parts = listed(record.content)
    if any("functionResponse" in part for part in parts):
        return ""
    text = without_additions(_words(record.display_content or record.content))
    return text or ("(an image)" if any("inlineData" in part for part in parts) else "")


def _read_prompt(session: _Session, record: _Record, event: HostEvent) -> None:
    text = _prompt_in(record)
    if text in ("", _NUDGE) or text.startswith(_NO_PROMPT):
        return
    # A hook's feedback is displayed as the prompt that it is about.
    if HOOK_MARK in (sent := _words(record.content))[:200]:
        if not session.is_replaying:
            session.dialogue.send_back(sent)
    elif text.endswith("</state_snapshot>"):
        session.is_replaying = True
    elif session.is_new("prompt", text) or not session.is_replaying:
        session.dialogue.prompt(event, text)


def _read_notice(session: _Session, record: _Record, event: HostEvent) -> None:
    text = _words(record.content)
    if text.startswith(("Request cancelled", "User cancelled the request")):
        session.dialogue.interrupt(event)
    elif record.type == "error" and ("API Error" in text or not session.dialogue.last_words):
        session.dialogue.falter(event, text, ending_of(text))


def _read_response(session: _Session, record: _Record, event: HostEvent) -> None:
    dialogue, written = session.dialogue, (event.id, record.timestamp)
    if session.is_replaying and not record.model:
        session.told.add(hash(written))
        return
    session.is_replaying = False
    if record.tokens and session.is_new(written, "tokens"):
        dialogue.spend(_usage_of(fields_of(record.tokens), record.model))
    text = _words(record.content)
    if text and not text.startswith(_PLACEHOLDER) and session.is_new(*written):
        dialogue.say(event, text)
    for number, call in enumerate(record.tool_calls or ()):
        key = f"{event.id}:{number}"
        if session.is_new(key, record.timestamp):
            _read_call(dialogue, event, key, call)
        dialogue.announces_calls |= call.status == "scheduled"
        if call.status in _ENDED and session.is_new(key, record.timestamp, "result"):
            _read_result(dialogue, event, key, call)


def _usage_of(tokens: Fields, model: object) -> Usage | None:
    """Its input includes what was cached, and its output leaves out the thinking."""
    given, tool, cached, output, thoughts = map(whole, map(tokens.get, _TOKENS))
    return usage_of(given + tool - cached, cached, output + thoughts, model)


def _read_call(dialogue: Dialogue, event: HostEvent, key: str, call: _Call) -> None:
    if (tool := str(call.name)).startswith(_NO_DEED):
        dialogue.call(event, key, [])
    else:
        tell_call(dialogue, event, key, tool, fields_of(call.args))


def _read_result(dialogue: Dialogue, event: HostEvent, key: str, call: _Call) -> None:
    tool, given = str(call.name), fields_of(call.args)
    outcome = _outcome(key, tool, call.status, _output(call))
    tell_result(dialogue, outcome, tool, given)
    if outcome.ok and tool in _SHOW_THE_MODE:
        # Its output names the file in full.
        is_a_plan = tool in ("write_file", "replace") and _IN_PLANS(outcome.output[:1000])
        dialogue.is_planning = tool == "enter_plan_mode" or bool(is_a_plan)
    if tool == "complete_task" and outcome.ok:
        dialogue.say(event, _report_in(given), "finished")


def _report_in(result: object) -> str:
    """Each kind of subagent has its own schema, which mostly wraps one text."""
    while isinstance(result, dict) and len(result) == 1:
        (result,) = result.values()
    return result if isinstance(result, str) else msgspec.json.encode(result).decode()


def _output(call: _Call) -> str:
    own = None
    for part in listed(call.result):
        answer = fields_of(part.get("functionResponse"))
        if answer.get("id") == call.id:
            own = answer
            break
        own = answer if own is None else own
    response = fields_of(own and own.get("response"))
    text = string(response, "output", "error") or _words(call.result)
    if wrapper := _WRAPPED(text):
        return text[wrapper.end() :].removesuffix("\n</untrusted_context>")
    return text


def _outcome(key: str, tool: str, status: str, text: str) -> Outcome:
    """A command's status is "success" however it ended. The lines below its output tell."""
    if status != "success" or _GAVE_UP(text) or text.startswith(_CUT_SHORT):
        return Outcome(key, False, text)
    if tool != "run_shell_command":
        return Outcome(key, True, text)
    if facts := _FACTS(text, max(len(text) - 1000, 0)):
        output = text[: facts.start()]
        if output.startswith("Command: "):
            output = output.partition("\nOutput: ")[2] or output
        ok = not _WENT_WRONG(facts[0])
        return Outcome(key, ok, output.removeprefix("Output: ").removeprefix("(empty)"))
    return Outcome(key, text.startswith("Output: ") or None, text)
