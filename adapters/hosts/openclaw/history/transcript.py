"""One session's events, sorted into turns: each a prompt, and what the agent did about it. Pure."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec import to_builtins

from adapters.hosts.openclaw.events import (
    Prompt,
    Rewind,
    SessionHeader,
    Speech,
    ToolResult,
    TranscriptEvent,
)
from adapters.hosts.openclaw.tools import MESSAGE, SEND, SPAWN, Call, ToolOutcome, actions_of
from adapters.hosts.openclaw.wording import is_silence
from adapters.hosts.prompts import is_greeting
from adapters.hosts.turns import Turn, TurnStep
from omega.replies import read_reply
from omega.requests import read_request
from omega.run import Run
from signalstream.signals import Usage

_SUBAGENT = re.compile(r"agent:[^:\s]+:subagent:[\w-]+")
_FAILED_STOPS = {"error": "run_failed", "aborted": "run_aborted"}
_MAY_ASK = ("request", "task", "job", "peer")
_AT_ONCE = timedelta(minutes=2)
_MAX_STEERED = 8
_RETRY_WITHIN = timedelta(minutes=10)
_REPLY_FED_BACK_WITHIN = timedelta(seconds=30)


class ReplyStep(TurnStep):
    children: tuple[str, ...] = ()
    only_relays: bool = False
    """The agent has made no call since its subagents reported."""
    run: str = ""


@dataclass(slots=True, eq=False)
class SessionTurn(Turn):
    transcript: "Transcript"
    prompt: Prompt | None
    children: tuple[str, ...] = ()
    """The subagents that have reported back."""
    only_relays: bool = False
    spoken: str = ""
    """What the requester was told on the way, which stands if the turn then ends in silence."""
    replied_at: datetime | None = None
    may_be_reply: bool = False
    has_begun: bool = False
    has_failed: bool = False
    stopped_at: datetime | None = None
    """When its run was aborted, by a person or by a time limit."""
    steered: list["SessionTurn"] = field(default_factory=list)
    """Earlier turns whose run its prompt entered, and which share its reply."""
    usage: Usage | None = None


@dataclass(slots=True, eq=False)
class Send:
    turn: SessionTurn
    call: Call
    event: TranscriptEvent
    is_reply: bool
    result: ToolResult | None = None
    receiver: SessionTurn | None = None

    @property
    def target(self) -> str:
        return (self.result and self.result.outcome.session) or self.call.target

    @property
    def message(self) -> str:
        """The name that the receiver's row has too: its run, where rows carry one."""
        run = self.result.outcome.run if self.result and self.event.run else ""
        return run or f"{name_of(self.event)}:{self.call.id}"


@dataclass(slots=True)
class News:
    """What has changed since signals were last given out, in order."""

    turns: dict[SessionTurn, None] = field(default_factory=dict)
    sends: dict[Send, None] = field(default_factory=dict)


def name_of(event: TranscriptEvent) -> str:
    # Old event ids have eight digits, too few for a thread that outlives its sessions.
    return f"{event.id}@{round(event.at.timestamp() * 1000)}"


class Transcript:
    def __init__(self, agent: str, session: str, file: str, news: News) -> None:
        self.agent, self.file = agent, file
        self.thread, self.is_named = f"agent:{agent}:session:{session}", False
        self.parent = self.project = ""
        self.began: datetime | None = None
        self.runs: dict[str, SessionTurn] = {}
        self._news = news
        self._turn = SessionTurn(self, None)
        self._last_request = self._turn
        self._is_fork = False
        self._latest = datetime.min.replace(tzinfo=UTC)
        self._seen: set[int] = set()
        self._in_turn: list[str] = []
        self._calls: dict[str, tuple[Call, Send | None]] = {}
        self._jobs: dict[str, str] = {}
        self._unwrapped: set[str] = set()
        self._spawners: dict[str, SessionTurn] = {}
        self._asked: set[str] = set()

    def name(self, key: str) -> None:
        if key and not self.is_named:
            self.thread, self.is_named = key, True

    def add(self, event: TranscriptEvent) -> None:
        """An event that is met again, as in an archive or a rewritten file, changes nothing."""
        identity = hash((event.id, event.at))
        is_inherited = self._is_fork and self.began is not None and event.at < self.began
        if identity in self._seen or is_inherited:
            return
        self._seen.add(identity)
        self.began = self.began or event.at
        if isinstance(event, SessionHeader):
            self._is_fork, self.project = event.is_fork, event.project
        elif isinstance(event, Prompt):
            self._begin(event)
        elif isinstance(event, Speech):
            self._speak(event)
        elif isinstance(event, ToolResult):
            self._finish_call(event)
        elif isinstance(event, Rewind):
            self._rewind(event)
        self._in_turn.append(event.id)
        self._latest = event.at

    def _begin(self, prompt: Prompt) -> None:
        turn = self._continued_by(prompt)
        if turn is None:
            turn, before = SessionTurn(self, prompt, request=prompt.text), self._turn.prompt
            if prompt.purpose in ("request", "stop"):
                self._follow_person(turn, prompt)
            turn.may_be_reply = prompt.source in self._asked or (
                before is not None
                and before.source == prompt.source
                and prompt.at - (self._turn.replied_at or before.at) < _REPLY_FED_BACK_WITHIN
            )
            if prompt.purpose in _MAY_ASK:
                self._last_request = turn
                self._news.turns[turn] = None
        self._turn, self._in_turn = turn, []
        if prompt.run:
            self.runs[prompt.run] = turn

    def _follow_person(self, turn: SessionTurn, prompt: Prompt) -> None:
        """What a person's message means for their request before it."""
        last = self._last_request
        asked = last.prompt if last.prompt and last.prompt.purpose == "request" else None
        if asked and asked.person != prompt.person:
            asked = None
        if prompt.purpose == "request":
            turn.come_after(last if asked else None)
            if not asked and is_greeting(prompt.text):
                prompt.purpose = "nothing"
        if not asked or turn.follows:
            return
        is_running = last.replied_at is None and not last.has_failed
        is_soon = prompt.at - self._latest < _AT_ONCE
        was_stopped = last.stopped_at is not None and prompt.at - last.stopped_at < _AT_ONCE
        if was_stopped or (is_running and prompt.purpose == "stop"):
            self._report(last, TurnStep("closed", prompt, reason="cancelled"))
        # Where rows carry no run, only the time tells a steering message from one after a crash.
        elif is_running and is_soon and not prompt.run and last is self._turn:
            turn.steered = [*last.steered[-_MAX_STEERED:], last]

    def _continued_by(self, prompt: Prompt) -> SessionTurn | None:
        turn, before = self._turn, self._turn.prompt
        if prompt.purpose == "announcement":
            return self._spawner(f"{prompt.source} {prompt.text}")
        if prompt.purpose == "resumption":
            return turn
        if prompt.purpose == "completion":
            is_waiting = any("ok" not in action for action in self._last_request.actions)
            return self._last_request if is_waiting else None
        # On falling back to another model, 2026.3 stores the prompt again.
        if turn.has_failed and before and not prompt.run:
            is_same = (before.text, before.source) == (prompt.text, prompt.source)
            return turn if is_same and prompt.at - before.at < _RETRY_WITHIN else None
        return None

    def _spawner(self, announcement: str) -> SessionTurn | None:
        for child in _SUBAGENT.findall(announcement):
            if turn := self._spawners.get(child):
                turn.children = tuple(dict.fromkeys((*turn.children, child)))
                turn.only_relays = True
                return turn
        return None

    def _turn_of(self, run: str) -> SessionTurn:
        if not run:
            return self._turn
        if run not in self.runs:
            if run.startswith("announce:"):
                self._turn = self._spawner(run) or SessionTurn(self, None)
            elif self._turn.has_begun and not self._turn.has_failed:
                self._turn = SessionTurn(self, None)
            # Otherwise the prompt came by a channel or HTTP, under a key that is not its run's.
            self.runs[run] = self._turn
        return self.runs[run]

    def _speak(self, speech: Speech) -> None:
        turn = self._turn_of(speech.run)
        turn.has_begun, turn.has_failed = True, speech.stop in _FAILED_STOPS
        turn.stopped_at = speech.at if speech.stop == "aborted" else None
        turn.usage = speech.usage.plus(turn.usage) if speech.usage else turn.usage
        if turn.has_failed:
            self._report(turn, TurnStep("semantic_debt", speech, reason=_FAILED_STOPS[speech.stop]))
        elif speech.calls or speech.stop == "toolUse":
            if not is_silence(speech.text) and not turn.has_acked:
                turn.has_acked = True
                self._report(turn, TurnStep("ack_received", speech, speech.text))
            for call in speech.calls:
                self._calls[call.id] = call, self._send(turn, call, speech)
        else:
            for earlier in turn.steered:
                earlier.actions += turn.actions
                self._reply(earlier, speech, earlier)
            turn.steered = []
            self._reply(turn, speech, turn)
            if not self._turn.has_begun:
                # That prompt was steered into this run, so the reply is to both.
                self._turn.has_begun = True
                self._reply(self._turn, speech, turn)

    def _reply(self, turn: SessionTurn, speech: Speech, run: SessionTurn) -> None:
        text = (run.spoken or speech.text) if is_silence(speech.text) else speech.text
        run.spoken = ""
        if is_silence(text) and (turn.replied_at or (turn.prompt and turn.prompt.purpose == "job")):
            return
        turn.reply, turn.replied_at = text, speech.at
        step = ReplyStep("answered", speech, text, actions=[*run.actions], run=speech.run)
        step.children, step.only_relays = run.children, run.only_relays
        todos = run.todos.still_open()
        known = {"ending": speech.ending, "todos": todos, "usage": to_builtins(run.usage)}
        run.usage = None
        step.run_fields = {name: value for name, value in known.items() if value is not None}
        self._report(turn, step)

    def _send(self, turn: SessionTurn, call: Call, event: TranscriptEvent) -> Send | None:
        if not call.sends:
            return None
        send = Send(turn, call, event, self._is_reply(turn, call))
        self._news.sends[send] = None
        return send

    def _is_reply(self, turn: SessionTurn, call: Call) -> bool:
        if call.tool == MESSAGE:
            return not call.target or self.thread.endswith(f":{call.target.rpartition(':')[2]}")
        requester = (turn.prompt and turn.prompt.source) or self.parent
        if call.tool != SEND or not requester or call.target != requester:
            return False
        is_an_answer = read_reply(turn.request, Run(call.text)).kind == "answer"
        return is_an_answer or read_request(call.text).wants == "unknown"

    def _finish_call(self, result: ToolResult) -> None:
        turn = self._turn_of(result.run)
        if result.call.id in self._unwrapped:
            self._unwrapped.remove(result.call.id)
            self._calls.pop(result.call.id, None)
            return
        call, send = self._calls.pop(result.wrapper or result.call.id, (None, None))
        if result.wrapper:
            self._unwrapped.add(result.wrapper)
        if call is None or (result.wrapper and call.tool != result.call.tool):
            call, send = result.call, self._send(turn, result.call, result)
        if call.plan is not None and result.outcome.ok:
            turn.todos.replace(call.plan)
        if actions := actions_of(call, result.outcome, self._jobs):
            turn.actions += actions
            turn.only_relays = turn.only_relays and call.tool == MESSAGE
        if send:
            send.result = result
            self._news.sends[send] = None
            self._note_sent(send, result.outcome)

    def _note_sent(self, send: Send, outcome: ToolOutcome) -> None:
        if outcome.ok and send.is_reply:
            send.turn.spoken = send.call.text
        elif outcome.ok and send.call.tool == SPAWN:
            self._spawners[send.target] = send.turn
        elif outcome.ok:
            self._asked.add(send.target)

    def _rewind(self, rewind: Rewind) -> None:
        """The host withdraws a reply, unsent, by going back to an earlier event of its turn."""
        if rewind.target in self._in_turn:
            withdrawn = self._in_turn[self._in_turn.index(rewind.target) + 1 :]
            steps = self._turn.steps
            kept = [s for s in steps if s.kind != "answered" or s.event.id not in withdrawn]
            if len(kept) < len(steps):
                self._turn.steps, self._turn.replied_at = kept, None

    def _report(self, turn: SessionTurn, step: TurnStep) -> None:
        if turn.prompt and turn.prompt.purpose in _MAY_ASK:
            turn.steps.append(step)
            self._news.turns[turn] = None
