"""The messages of an OpenCode session, as a dialogue. Its database and its exports agree. Pure."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from adapters.hosts.calls import ending_of, tell_call, tell_result
from adapters.hosts.dialogue import Dialogue
from adapters.hosts.records import fields_of, read_time, string
from adapters.hosts.turns import HostEvent
from omega.records.tools import Outcome
from omega.usage import usage_of, whole
from signalstream.signals import RunEnding, Usage

_GOES_ON = ("tool-calls", "unknown")
_BY_THE_USER = "The following tool was executed by the user"
_REFUSALS = ("The user rejected permission", "The user dismissed this question")
# As `opencode run` stores an argument that has a space in it.
_QUOTED = re.compile(r'"(?:[^"\\]++|\\"?)*+"').fullmatch
_TASK = re.compile(r'<task id="([^"]+)" state="(\w+)">').match
_REPORT = re.compile(r"<task_(?:result|error)>(.*)</task_(?:result|error)>", re.DOTALL).search


class _Times(msgspec.Struct, gc=False):
    created: float = 0
    completed: float | None = None
    start: float | None = None
    end: float | None = None


class _Metadata(msgspec.Struct, gc=False):
    exit: Any = msgspec.UNSET


class _State(msgspec.Struct, gc=False):
    status: Any = None
    input: Any = None
    output: Any = None
    error: Any = None
    metadata: _Metadata | None = None


class MessagePart(msgspec.Struct, gc=False):
    type: Any = None
    text: Any = None
    prompt: Any = None
    synthetic: Any = None
    ignored: Any = None
    tool: Any = None
    state: _State | None = None
    time: _Times | None = None


class MessageInfo(msgspec.Struct, gc=False):
    role: str
    time: _Times
    id: Any = None
    finish: Any = None
    error: Any = None
    mode: Any = None
    cost: Any = None
    tokens: Any = None
    model: Any = msgspec.field(default=None, name="modelID")


class SessionMessage(msgspec.Struct, gc=False):
    info: MessageInfo
    parts: list[MessagePart] = []


class SessionHead(NamedTuple):
    thread: str
    parent: str
    project: str
    created: float


class SessionTeller:
    """Is given the same messages again as they grow, and tells each thing once."""

    def __init__(self, dialogue: Dialogue, created: float) -> None:
        self._dialogue, self._created = dialogue, created
        self._done: set[str] = set()
        self._told: dict[str, bool] = {}
        """The calls of the message that is being written, and whether each has ended."""
        self._jobs: dict[str, str] = {}
        self._busy_until = 0.0
        self._is_users_command = False

    def tell(self, messages: Sequence[tuple[int, SessionMessage]]) -> float | None:
        """Gives the time of the first message that is not finished. Those after it wait."""
        responses = [message for _, message in messages if message.info.role == "assistant"]
        for line, message in messages:
            info = message.info
            # Tools that mask secrets in a copy take some of the ids for one.
            key = str(info.id)
            key += "" if key.startswith("msg_") else f"-{info.time.created:.0f}"
            # A fork copies its parent's messages under new ids, with their old times.
            if key in self._done or info.time.created < self._created:
                continue
            event = HostEvent(id=key, at=read_time(info.time.created), line=line)
            if info.role == "assistant":
                is_over = bool(info.time.completed or info.error) or message is not responses[-1]
                self._respond(event, message, is_over)
            elif is_over := bool(message.parts) or message is not messages[-1][1]:
                self._prompt(event, message)
            if not is_over:
                return info.time.created
            self._done.add(key)
            self._told.clear()
        return None

    def _prompt(self, event: HostEvent, message: SessionMessage) -> None:
        own: list[str] = []
        added: list[str] = []
        for part in message.parts:
            text = part.prompt if part.type == "subtask" else part.text
            if isinstance(text, str) and not part.ignored:
                (added if part.synthetic else own).append(text)
        self._is_users_command = _BY_THE_USER in added
        if own or any(part.type == "file" and not part.synthetic for part in message.parts):
            mid_turn = message.info.time.created <= self._busy_until
            text = "\n".join(own).strip()
            if _QUOTED(text):
                text = text[1:-1].replace('\\"', '"')
            self._dialogue.prompt(event, text or "(an attachment)", mid_turn=mid_turn)
        elif added and (task := _TASK(added[0])) and (call := self._jobs.pop(task[1], None)):
            self._dialogue.notify(call, ok := task[2] == "completed")
            self._dialogue.result(Outcome(call, ok, _report_in(added[0])))

    def _respond(self, event: HostEvent, message: SessionMessage, is_over: bool) -> None:
        dialogue, info = self._dialogue, message.info
        if self._is_users_command:
            return
        if is_over:
            dialogue.spend(_usage_of(info))
        if info.mode == "compaction" and not info.error:
            return
        words, is_refused, has_calls = [], False, False
        for number, part in enumerate(message.parts):
            if part.type == "text" and isinstance(part.text, str) and not part.synthetic:
                words.append(part.text)
            elif part.type == "tool" and (state := part.state):
                if state.status == "pending" and not is_over:
                    break
                self._call(event, f"{event.id}:{number}", str(part.tool), state, words)
                words, has_calls = [], True
                if state.error and str(state.error).startswith(_REFUSALS):
                    is_refused = True
        if is_over:
            ended = read_time(info.time.completed or info.time.created)
            end = HostEvent(id=event.id, at=ended, line=event.line)
            self._close(end, info, words, has_calls)
            if is_refused:
                # The person refused it, or the host did, having no terminal to ask in.
                dialogue.falter(end, "It stopped, since a call was not permitted.", "waiting")

    def _call(self, event: HostEvent, key: str, tool: str, state: _State, words: list[str]) -> None:
        dialogue, given = self._dialogue, fields_of(state.input)
        if key not in self._told:
            self._told[key] = False
            dialogue.say(event, "\n\n".join(words))
            tell_call(dialogue, event, key, tool, given)
        if state.status in ("completed", "error") and not self._told[key]:
            self._told[key] = True
            tell_result(dialogue, self._outcome(key, tool, state), tool, given)

    def _outcome(self, key: str, tool: str, state: _State) -> Outcome:
        """A command is "completed" whatever its exit code, which is null if it was killed."""
        text = str(state.output or state.error or "")
        if state.status == "error" or tool == "invalid":
            return Outcome(key, False, text)
        if tool in ("bash", "shell"):
            code = state.metadata.exit if state.metadata else msgspec.UNSET
            return Outcome(key, None if code is msgspec.UNSET else code == 0, text)
        if tool != "task":
            return Outcome(key, True, text)
        if (task := _TASK(text)) and task[2] == "running":
            self._jobs[task[1]] = key
            return Outcome(key, None, goes_on=True)
        return Outcome(key, not (task and task[2] == "error"), _report_in(text))

    def _close(
        self, event: HostEvent, info: MessageInfo, words: list[str], has_calls: bool
    ) -> None:
        dialogue, text, error = self._dialogue, "\n\n".join(words), fields_of(info.error)
        # Some providers say "stop" beside a call, and the host then goes on.
        goes_on = not error and (has_calls or info.finish in _GOES_ON)
        self._busy_until = (info.time.completed or 0) if goes_on else 0
        name = string(error, "name")
        is_cut = info.finish == "length" or name == "MessageOutputLengthError"
        ending: RunEnding = "truncated" if is_cut else "finished"
        if name == "MessageAbortedError":
            dialogue.interrupt(event)
        elif error and not is_cut:
            data = fields_of(error.get("data"))
            why = string(data, "message") or name
            dialogue.falter(event, why, ending_of(f"{data.get('statusCode')} {why}"))
        elif goes_on or not (info.finish or error):
            dialogue.say(event, text)
            dialogue.go_on()
        elif text.strip():
            dialogue.say(event, text, ending)
        else:
            dialogue.falter(event, "", ending)


def _report_in(text: str) -> str:
    return found[1].strip() if (found := _REPORT(text)) else text


def _usage_of(info: MessageInfo) -> Usage | None:
    tokens = fields_of(info.tokens)
    cache, output = fields_of(tokens.get("cache")), whole(tokens.get("output"))
    fresh, cached = whole(tokens.get("input")) + whole(cache.get("write")), whole(cache.get("read"))
    # Before version 1.4, the output included the reasoning.
    if tokens.get("total") != fresh + cached + output:
        output += whole(tokens.get("reasoning"))
    return usage_of(fresh, cached, output, info.model, info.cost)
