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
from adapters.hosts.decoding import Lines
from adapters.hosts.dialogue import Dialogue, Owners
from adapters.hosts.documents import read_document
from adapters.hosts.gemini import project_of
from adapters.hosts.prompts import HOOK_MARK, without_additions
from adapters.hosts.records import Damaged, Scalar, bad_line, fields_of, read_time
from adapters.hosts.transcripts import JsonReader
from adapters.hosts.turns import HostEvent
from adapters.hosts.unpacking import start_in
from adapters.terminal.output import shown
from omega.records.tools import Outcome
from omega.usage import usage_of, whole
from reactor.readback.batch import BadLine
from signalstream.signals import Usage

_START = 1 << 14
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


class _Response(msgspec.Struct, gc=False):
    output: Any = None
    error: Any = None


class _Answer(msgspec.Struct, gc=False):
    id: Any = None
    response: _Response | list[Any] | Scalar = None


class _Part(msgspec.Struct, rename="camel", gc=False):
    text: Any = None
    thought: Any = None
    function_response: _Answer | list[Any] | Scalar = None
    inline_data: msgspec.Raw = msgspec.Raw()


_Content = list[_Part | list[Any] | Scalar] | _Part | Scalar


class _Tokens(msgspec.Struct, gc=False):
    input: Any = 0
    tool: Any = 0
    cached: Any = 0
    output: Any = 0
    thoughts: Any = 0


class _Call(msgspec.Struct, gc=False):
    id: Any = None
    name: Any = None
    args: Any = None
    status: Any = None
    result: _Content = None


class _Record(msgspec.Struct, rename="camel", gc=False):
    """A header, a message or an amendment."""

    session_id: Any = None
    kind: Any = None
    messages: "list[_Record] | None" = None
    id: Any = None
    type: Any = None
    timestamp: Any = None
    content: _Content = None
    display_content: _Content = None
    model: Any = None
    tokens: _Tokens | list[Any] | Scalar = None
    tool_calls: list[_Call] | None = None
    update: "_Record | None" = msgspec.field(default=None, name="$set")
    patch: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="$patch")
    rewind: Any = msgspec.field(default=None, name="$rewindTo")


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


class GeminiReader(JsonReader[_Record]):
    source = "gemini"
    decoder = msgspec.json.Decoder(_Record)
    result_mark = b'"functionResponse"'

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._sessions: dict[str, _Session] = {}
        self._headers: dict[Path, _Record] = {}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        session = None
        for line, record in self._records(path, self._lines(path, bad), bad):
            if record.session_id:
                self._headers[path], session = record, None
            session = session or self._session(path)
            try:
                self._read(session, record, line)
            except Damaged as damage:
                bad.append(bad_line(shown(path), line, damage))

    def _is_own(self, path: Path, thread: str) -> bool:
        return path.stem.endswith(thread[:8])

    def _lines(self, path: Path, bad: list[BadLine]) -> Lines:
        if _start_of(path).partition(b"\n")[0].strip() != b"{":
            return self._new_lines(path)
        head, messages = read_document(path, bad)
        self._headers[path] = _Record(head.get("sessionId"), head.get("kind"))
        return messages

    def _prompt_in(self, record: _Record) -> str:
        return _prompt_in(record)

    def _session(self, path: Path) -> _Session:
        header = self._headers.get(path, _Record())
        thread = str(header.session_id or path.stem)
        parent = shown(Path(path.absolute().parent.name)) if header.kind == "subagent" else ""
        head = self.heads.get(path)
        project = head.project if head else project_of(path, _start_of(path))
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


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return start_in(stream.read(_START))


def _words(content: _Content) -> str:
    if isinstance(content, str):
        return content
    words = []
    for part in content if isinstance(content, list) else [content]:
        spoken = part.text if isinstance(part, _Part) and not part.thought else part
        if isinstance(spoken, str):
            words.append(spoken)
    return "".join(words)


def _prompt_in(record: _Record) -> str:
    if record.type != "user":
        return ""
    has_image = False
    for part in record.content if isinstance(record.content, list) else ():
        if isinstance(part, _Part):
            if part.function_response:
                return ""
            has_image |= bool(part.inline_data)
    text = without_additions(_words(record.display_content or record.content))
    return text or ("(an image)" if has_image else "")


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
    if isinstance(record.tokens, _Tokens) and session.is_new(written, "tokens"):
        dialogue.spend(_usage_of(record.tokens, record.model))
    text = _words(record.content)
    if text and not text.startswith(_PLACEHOLDER) and session.is_new(*written):
        dialogue.say(event, text)
    for number, call in enumerate(record.tool_calls or ()):
        key = f"{event.id}:{number}"
        if session.is_new(written, number):
            _read_call(dialogue, event, key, call)
        dialogue.announces_calls |= call.status == "scheduled"
        if call.status in _ENDED and session.is_new(written, number, "result"):
            _read_result(dialogue, event, key, call)


def _usage_of(tokens: _Tokens, model: object) -> Usage | None:
    """Its input includes what was cached, and its output leaves out the thinking."""
    given, cached = whole(tokens.input) + whole(tokens.tool), whole(tokens.cached)
    return usage_of(given - cached, cached, whole(tokens.output) + whole(tokens.thoughts), model)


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
    """That of the part with the call's id, or else of the first."""
    response = None
    for part in reversed(call.result) if isinstance(call.result, list) else ():
        if isinstance(part, _Part) and isinstance(answer := part.function_response, _Answer):
            response = answer.response
            if answer.id == call.id:
                break
    said = (response.output or response.error) if isinstance(response, _Response) else None
    text = said if isinstance(said, str) else _words(call.result)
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
