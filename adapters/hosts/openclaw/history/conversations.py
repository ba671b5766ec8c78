"""Turns and sends as signals. The one place that sees all sessions at once. Pure."""

from bisect import bisect_right, insort
from collections import defaultdict
from datetime import datetime
from functools import partial
from operator import attrgetter

from msgspec.structs import replace

from adapters.hosts.openclaw.events import Prompt
from adapters.hosts.openclaw.history.transcript import (
    News,
    ReplyStep,
    Send,
    SessionTurn,
    Transcript,
    name_of,
)
from adapters.hosts.openclaw.tools import SEND, SPAWN
from adapters.hosts.openclaw.wording import read_prompt
from adapters.hosts.records import clip
from adapters.hosts.turns import PERSON, Conversation, Sourced, TurnStep, signals_of
from adapters.hosts.turns import make_signal as _make_signal
from signalstream.signals import OPENCLAW_SOURCE

# How many later sends of the very same text may overtake one on its way.
_MAX_OVERTAKEN = 200
_sent_at = attrgetter("event.at")
make_signal = partial(_make_signal, OPENCLAW_SOURCE)


def agent_of(key: str) -> str:
    return key.split(":")[1] if key.startswith("agent:") else key


class Conversations:
    def __init__(self) -> None:
        self.transcripts: dict[tuple[str, str], Transcript] = {}
        self.agents: set[str] = set()
        self._news = News()
        # A send is filed under its run, and under its sender and text. So is a row that lacks one.
        self._sends: dict[str | tuple[str, str], list[Send]] = defaultdict(list)
        self._unmatched: dict[str | tuple[str, str], list[SessionTurn]] = defaultdict(list)
        self._spawns: dict[str, list[Send]] = defaultdict(list)
        self._refused: dict[tuple[str, str, str], list[tuple[str, str]]] = defaultdict(list)
        self._threads: dict[str, list[Transcript]] = {}
        self._tasks: dict[str, list[SessionTurn]] = defaultdict(list)

    def transcript(self, agent: str, session: str, file: str) -> Transcript:
        if (agent, session) not in self.transcripts:
            self.transcripts[agent, session] = Transcript(agent, session, file, self._news)
        return self.transcripts[agent, session]

    def add_pending(self, transcript: Transcript, prompt: Prompt, steps: list[TurnStep]) -> None:
        """Input that the host accepted, and has not given to the agent."""
        if prompt.purpose in ("request", "task", "peer") and prompt.run not in transcript.runs:
            self._news.turns[SessionTurn(transcript, prompt, steps=steps, request=prompt.text)] = (
                None
            )

    def take_facts(self, unsettled: tuple[datetime, datetime] | None) -> list[Sourced]:
        """All that is new. A reply in the `unsettled` span could still be withdrawn, and waits."""
        news = self._news
        sends, news.sends = news.sends, {}
        for send in sends:
            self._file(send)
        turns, news.turns = news.turns, {}
        self._threads = {}
        for turn in turns:
            if turn.prompt and not turn.message:
                self._recognise(turn, turn.prompt)
        facts = [fact for send in sends for fact in self._of_send(send)]
        for turn in turns:
            if turn.prompt and turn.message:
                facts += self._of_turn(turn, turn.prompt, unsettled)
        return facts

    def _file(self, send: Send) -> None:
        if send.call.tool == SPAWN and send.result and send.result.outcome.ok:
            insort(self._spawns[send.call.text], send, key=_sent_at)
        elif send.call.tool == SEND:
            run = send.result.outcome.run if send.result else ""
            for key in ((send.turn.transcript.agent, send.call.text), run):
                if key:
                    insort(self._sends[key], send, key=_sent_at)
                    self._news.turns.update(dict.fromkeys(self._unmatched.pop(key, ())))

    def _recognise(self, turn: SessionTurn, prompt: Prompt) -> None:
        """Gives the turn its message and sender, if it is a request."""
        transcript, message = turn.transcript, prompt.run or name_of(prompt)
        if prompt.purpose == "peer":
            turn.sender = agent_of(prompt.source)
            turn.message = self._peer_message(turn, prompt, message)
        elif prompt.purpose == "task":
            spawn = self._latest(self._spawns.get(prompt.text, []), turn, prompt)
            if spawn:
                spawn.receiver = turn
                transcript.name(spawn.target)
            parent = transcript.parent or (spawn.turn.transcript.thread if spawn else PERSON)
            turn.message, turn.sender = message, agent_of(parent)
            self._tasks[transcript.thread].append(turn)
        elif prompt.purpose == "request":
            turn.message, turn.sender = message, prompt.person or PERSON
        elif any(step.kind != "ack_received" for step in turn.steps):
            turn.message, turn.sender = message, "cron"

    def _peer_message(self, turn: SessionTurn, prompt: Prompt, own: str) -> str:
        """The host feeds each reply back like a request; only a request has a send behind it."""
        by_text = (agent_of(prompt.source), prompt.text)
        by_run, same_text = self._sends.get(prompt.run), self._sends.get(by_text, [])
        send = by_run[0] if by_run else self._latest(same_text, turn, prompt)
        if send is None:
            if not turn.may_be_reply and not self._is_on_record(prompt.source, prompt.at):
                return own
            for key in (by_text, prompt.run):
                if key:
                    self._unmatched[key].append(turn)
            return ""
        send.receiver = turn
        if send.target.startswith("agent:"):
            turn.transcript.name(send.target)
        if send.is_reply or send.call.mode == "notify":
            return ""
        return prompt.run or send.message

    def _latest(self, sends: list[Send], turn: SessionTurn, prompt: Prompt) -> Send | None:
        end = bisect_right(sends, prompt.at, key=_sent_at)
        recent = reversed(sends[max(0, end - _MAX_OVERTAKEN) : end])
        return next((send for send in recent if self._fits(send, turn, prompt)), None)

    def _fits(self, send: Send, turn: SessionTurn, prompt: Prompt) -> bool:
        # Input that waited is met twice, in the queue and in the transcript, under one run.
        if send.receiver and not (prompt.run and prompt.run == send.receiver.message):
            return False
        sender, receiver = send.turn.transcript, turn.transcript
        if send.result and send.result.outcome.status == "forbidden":
            return False
        if prompt.source and sender.is_named and prompt.source != sender.thread:
            return False
        if not send.target.startswith("agent:"):
            return True
        if receiver.is_named:
            return send.target.lower() == receiver.thread.lower()
        return agent_of(send.target) == receiver.agent

    def _is_on_record(self, thread: str, at: datetime) -> bool:
        if not self._threads:
            for transcript in self.transcripts.values():
                self._threads.setdefault(transcript.thread, []).append(transcript)
        return any(t.began and t.began <= at for t in self._threads.get(thread, ()))

    def _of_turn(
        self, turn: SessionTurn, prompt: Prompt, unsettled: tuple[datetime, datetime] | None
    ) -> list[Sourced]:
        steps, turn.steps = turn.steps, []
        last = steps[-1] if steps and isinstance(steps[-1], ReplyStep) else None
        if last and last.run and unsettled and unsettled[0] < last.event.at <= unsettled[1]:
            turn.steps.append(steps.pop())
            self._news.turns[turn] = None
        own = turn.transcript
        place = Conversation(OPENCLAW_SOURCE, own.agent, own.thread, own.file, own.project)
        return list(signals_of(place, turn, prompt, [*map(self._relayed, steps)]))

    def _relayed(self, step: TurnStep) -> TurnStep:
        """A reply that passes subagents' results on rests on what they did, or else said."""
        if not isinstance(step, ReplyStep):
            return step
        tasks = [task for child in step.children for task in self._tasks.get(child, ())]
        theirs = [action for task in tasks for action in task.actions]
        text = step.text
        if tasks and step.only_relays and not any(action.get("ok") for action in theirs):
            # "The subagent has finished" is just as true of one that only promised.
            text = clip("\n\n".join(task.reply for task in tasks))
        return replace(step, text=text, actions=[*(step.actions or ()), *theirs])

    def _of_send(self, send: Send) -> list[Sourced]:
        if send.result is None:
            return []
        transcript, call, result = send.turn.transcript, send.call, send.result
        is_session = send.target.startswith("agent:")
        thread = send.target if is_session else transcript.thread
        route = transcript.agent, agent_of(send.target)
        same = transcript.thread, call.target, call.text
        signals = []
        if result.outcome.ok is False and send.receiver is None:
            reason = result.outcome.error or result.outcome.status or None
            self._refused[same].append((thread, send.message))
            place, at = (thread, send.message, route), result.at
            signals = [make_signal("delivery_failed", *place, at, text=call.text, reason=reason)]
        elif result.outcome.ok:
            # Sending it again, with success, settles the earlier failures.
            earlier = self._refused.pop(same, ())
            signals = [make_signal("delivered", *each, route, result.at) for each in earlier]
            if is_session and self._is_on_its_way(send, result.outcome.status):
                place, at = (thread, send.message, route), send.event.at
                signals.append(make_signal("received", *place, at, text=call.text))
                signals.append(make_signal("queued", *place, at))
        return [
            Sourced(transcript.file, result.line, s, s.kind.startswith("deliver")) for s in signals
        ]

    def _is_on_its_way(self, send: Send, status: str) -> bool:
        """A request that the host accepted, and that its recipient's transcript does not show."""
        return (
            send.call.tool == SEND
            and send.receiver is None
            and status in ("accepted", "timeout")
            and send.call.mode in ("", "followup")
            and not send.is_reply
            and agent_of(send.target) in self.agents
            and read_prompt(send.call.text, "", SEND)[0] == "peer"
        )
