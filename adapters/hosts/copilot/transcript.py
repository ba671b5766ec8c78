"""Copilot CLI's events, as dialogues. A subagent's are in the same file."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from adapters.hosts.calls import ending_of
from adapters.hosts.copilot.tools import CopilotAgent
from adapters.hosts.dialogue import Activity, Owners
from adapters.hosts.prompts import HOOK_MARK
from adapters.hosts.records import (
    Damaged,
    Fields,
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
from omega.usage import usage_of, whole
from reactor.readback.batch import BadLine
from signalstream.signals import Usage

# The host adds events to these families with most releases.
_IS_KNOWN = re.compile(
    r"(?:session|assistant|user|tool|tool_search|hook|system|permission|skill|subagent|model|mcp"
    r"|external_tool|human_response)\."
).match
# It counts in billionths of a credit, and a credit is a cent.
_DOLLARS = 1e-11
_TOKENS = ("inputTokens", "cacheReadTokens", "outputTokens")


class _Result(msgspec.Struct, gc=False):
    content: Any = None


class _Request(msgspec.Struct, gc=False):
    """Its arguments come again when the call starts."""


class _Data(msgspec.Struct, rename="camel", gc=False):
    """The fields of all the events that are read."""

    session_id: Any = None
    context: Any = None
    content: Any = None
    attachments: Any = None
    source: Any = None
    delivery: Any = None
    is_autopilot_continuation: Any = None
    model: Any = None
    phase: Any = None
    chunk_index: Any = None
    chunk_count: Any = None
    output_tokens: Any = None
    tool_requests: list[_Request] | None = None
    tool_call_id: Any = None
    parent_tool_call_id: Any = None
    tool_name: Any = None
    arguments: Any = None
    success: Any = None
    result: _Result | str | None = None
    error: Any = None
    shell_execution: Any = None
    summary: Any = None
    message: Any = None
    error_type: Any = None
    reason: Any = None
    kind: Any = None
    cancelled: Any = None
    total_tool_calls: Any = None
    usage: Any = None
    total_nano_aiu: Any = None
    model_metrics: Any = None
    current_model: Any = None
    new_mode: Any = None


class _Event(msgspec.Struct, rename="camel", gc=False):
    type: str
    id: Any = None
    timestamp: Any = None
    agent_id: Any = None
    data: _Data = msgspec.field(default_factory=_Data)


@dataclass(slots=True)
class _Session:
    thread: str
    project: str
    seen: set[int] = field(default_factory=set)
    agents: dict[str, CopilotAgent] = field(default_factory=dict)
    """The main one has no name."""
    callers: dict[str, CopilotAgent] = field(default_factory=dict)
    """Who started each subagent, by the call."""
    has_receipts: bool = False
    """Whether each call of the model is accounted for. Older versions keep running totals."""
    totals: Counter[str] = field(default_factory=Counter)
    activities: dict[str, set[Activity]] = field(default_factory=dict)
    """For each total, the first two since it was last given."""


class CopilotReader(JsonReader[_Event]):
    source = "copilot"
    decoder = msgspec.json.Decoder(_Event)
    prompt_mark = '"user.message"'

    def __init__(self, owners: Owners) -> None:
        super().__init__(owners)
        self._sessions: dict[str, _Session] = {}
        self._of_files: dict[Path, _Session] = {}

    def read(self, path: Path, bad: list[BadLine]) -> None:
        session = self._of_files.get(path)
        agents: dict[str, CopilotAgent] = {}
        for line, record in self._records(path, self._new_lines(path), bad):
            if session is None or record.type == "session.start":
                session, agents = self._session(path, record.data), {}
            if (read := _READERS.get(record.type)) is None:
                if not _IS_KNOWN(record.type):
                    self.unknown[record.type[:40]] += 1
                continue
            if (identity := hash((str(record.id), str(record.timestamp)))) in session.seen:
                continue
            session.seen.add(identity)
            name = str(record.agent_id or record.data.parent_tool_call_id or "")
            if name not in agents:
                agents[name] = self._agent(path, session, name)
            try:
                event = HostEvent(
                    id=str(record.id or line), at=read_time(record.timestamp), line=line
                )
                read(session, agents[name], event, record.data)
            except Damaged as damage:
                bad.append(bad_line(shown(path), line, damage))

    def _is_own(self, path: Path, thread: str) -> bool:
        return thread in (path.absolute().parent.name, path.stem)

    def _prompt_in(self, record: _Event) -> str:
        return string_of(record.data.content) if record.type == "user.message" else ""

    def _session(self, path: Path, data: _Data) -> _Session:
        thread = str(data.session_id or shown(Path(path.absolute().parent.name)))
        new = _Session(thread, string(fields_of(data.context), "cwd"))
        session = self._of_files[path] = self._sessions.setdefault(thread, new)
        return session

    def _agent(self, path: Path, session: _Session, name: str) -> CopilotAgent:
        thread, parent = (f"{session.thread}:{name}", session.thread) if name else ("", "")
        dialogue = self._dialogue(path, thread or session.thread, session.project, parent)
        return session.agents.setdefault(name, CopilotAgent(dialogue))


def _prompt(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    dialogue, text, source = agent.dialogue, string_of(data.content), string_of(data.source)
    is_hosts = source.startswith(("system", "skill", "autopilot")) or data.is_autopilot_continuation
    if is_hosts and HOOK_MARK in text[:200]:
        dialogue.send_back(text)
    elif not is_hosts and (text.strip() or listed(data.attachments)):
        dialogue.prompt(event, text or "(an attachment)", mid_turn=data.delivery == "steering")


def _response(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    dialogue, text = agent.dialogue, string_of(data.content)
    if not session.has_receipts:
        dialogue.spend(usage_of(0, 0, made := whole(data.output_tokens), data.model))
        for total in () if dialogue.place.parent_thread else ("price", "tokens"):
            if len(activities := session.activities.setdefault(total, set())) < 2:
                activities.add(dialogue.activity)
        session.totals["outputTokens"] += made
    is_cut = isinstance(data.chunk_count, int) and data.chunk_index != data.chunk_count - 1
    if data.tool_requests:
        dialogue.say(event, text)
        dialogue.go_on()
    elif is_cut or data.phase == "commentary":
        dialogue.say(event, text)
    elif text.strip():
        dialogue.say(event, text, "finished")
    elif not dialogue.last_words:
        dialogue.falter(event, "", "finished")


def _call(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    if data.tool_name == "task":
        session.callers[str(data.tool_call_id)] = agent
    agent.call(event, str(data.tool_call_id), str(data.tool_name), data.arguments)


def _result(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    content = data.result.content if isinstance(data.result, _Result) else data.result
    text = string_of(content) or string(fields_of(data.error), "message")
    code = fields_of(data.shell_execution).get("exitCode")
    agent.result(str(data.tool_call_id), data.success is True, text, code)


def _task_complete(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    if data.success is not False:
        agent.dialogue.say(event, string_of(data.summary), "finished")


def _error(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    why = string_of(data.message)
    agent.dialogue.falter(event, why, ending_of(f"{data.error_type} {why}"))


def _abort(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    if data.reason == "autopilot_credit_limit":
        agent.dialogue.falter(event, "It reached its limit of credits.", "limited")
    else:
        agent.dialogue.interrupt(event)


def _mode(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    agent.dialogue.is_planning = data.new_mode == "plan"


def _notification(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    agent.notify(fields_of(data.kind))


def _subagent_ended(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    dialogue, call, error = agent.dialogue, str(data.tool_call_id), string_of(data.error)
    is_own = bool(dialogue.place.parent_thread)
    if caller := session.callers.get(call):
        report = error or (dialogue.last_words if is_own else "")
        ok = not (error or data.cancelled)
        caller.subagent_ended(call, ok, report, ok and data.total_tool_calls == 0)
    if is_own and data.cancelled:
        dialogue.interrupt(event)
    elif is_own and error:
        dialogue.falter(event, error, ending_of(error))


def _receipt(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    session.has_receipts, usage = True, fields_of(data.usage)
    price = fields_of(usage.get("copilotUsage")).get("totalNanoAiu")
    agent.dialogue.spend(_usage_of(usage, usage.get("model"), price))


def _totals(session: _Session, agent: CopilotAgent, event: HostEvent, data: _Data) -> None:
    """What a total has grown by is a request's cost if only that one was worked on meanwhile."""
    if isinstance(price := data.total_nano_aiu, int | float):
        more = _growth(session, "price", {"price": round(price)})
        agent.dialogue.spend(_usage_of({}, None, more.get("price")))
    if models := listed(list(fields_of(data.model_metrics).values())):
        counts = [fields_of(model.get("usage")) for model in models]
        sums = {name: sum(whole(count.get(name)) for count in counts) for name in _TOKENS}
        agent.dialogue.spend(_usage_of(_growth(session, "tokens", sums), data.current_model, None))


def _growth(session: _Session, total: str, now: dict[str, int]) -> Fields:
    more = {name: count - session.totals[name] for name, count in now.items()}
    session.totals.update(more)
    return more if len(session.activities.pop(total, ())) == 1 and not session.has_receipts else {}


def _usage_of(counts: Fields, model: object, price: object) -> Usage | None:
    given, cached, made = (whole(counts.get(name)) for name in _TOKENS)
    usd = price * _DOLLARS if isinstance(price, int | float) else None
    return usage_of(given - cached, cached, made, model, usd)


_READERS = {
    "user.message": _prompt,
    "assistant.message": _response,
    "tool.execution_start": _call,
    "tool.execution_complete": _result,
    "session.task_complete": _task_complete,
    "session.error": _error,
    "abort": _abort,
    "session.mode_changed": _mode,
    "system.notification": _notification,
    "subagent.completed": _subagent_ended,
    "subagent.failed": _subagent_ended,
    "session.usage_record": _receipt,
    "session.usage_checkpoint": _totals,
    "session.shutdown": _totals,
}
