"""One conversation between a person and a coding agent, told event by event. Pure."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec
from xxhash import xxh3_64_intdigest

from adapters.hosts.actions import bound, hash_as, hashed_ok, unhashed
from adapters.hosts.prompts import HOOK_MARK, WAKE_MARK, is_greeting, is_thank_you
from adapters.hosts.records import clip
from adapters.hosts.turns import (
    PERSON,
    Conversation,
    HostEvent,
    Sourced,
    Turn,
    TurnStep,
    signals_of,
)
from omega.records.actions import fit, settle
from omega.records.todos import Todos
from omega.records.tools import Outcome
from omega.usage import total_of
from signalstream.signals import Action, RunEnding, Usage

# A stop hook may yet send a reply back, and old versions do not say which words are the last.
_REPLY_SETTLES = timedelta(seconds=5)
_WORDS_SETTLE = timedelta(minutes=5)
_RETRY_SETTLES = timedelta(minutes=1)
_EARLIER_TURNS = 20
_EARLIER_BYTES = 200_000
_STILL_RUNNING = timedelta(minutes=10)

Owners = dict[int, int]
"""The thread in which each prompt was first read, both hashed. A fork copies its parent's."""


@dataclass(slots=True, eq=False)
class Activity:
    """What the agent does for one prompt, and for those that are sent while it works."""

    turns: list[tuple[Turn, HostEvent]] = field(default_factory=list)
    """Empty if nothing was asked of it."""
    actions: list[Action] = field(default_factory=list)
    todos: Todos = field(default_factory=Todos)
    spent: list[Usage] = field(default_factory=list)
    """What has not been reported yet."""
    jobs: set[str] = field(default_factory=set)
    """The calls that go on in the background."""
    is_over: bool = False

    @property
    def usage(self) -> Usage | None:
        return total_of(self.spent)

    @property
    def open_todos(self) -> list[str] | None:
        """A person who wrote during the work may have asked for an item to be dropped."""
        return self.todos.still_open(counts_given_up=len(self.turns) < 2)


class _Words(msgspec.Struct, gc=False):
    event: HostEvent
    text: str
    ending: RunEnding | None
    may_retry: bool = False


class Dialogue:
    def __init__(self, place: Conversation, owners: Owners) -> None:
        self.place, self._owners = place, owners
        self.activity = Activity(is_over=True)
        self.latest: HostEvent | None = None
        self.shows_all_calls = True
        self.is_planning = False
        """Whether it is in plan mode, for a host that does not tell its hook so."""
        self.announces_calls = False
        """Whether a call is on record as soon as the words before it, so that none is awaited."""
        self._earlier: deque[list[Action]] = deque(maxlen=_EARLIER_TURNS)
        self.last_words = ""
        """The agent's, if nothing has followed them."""
        self.woken: deque[tuple[datetime, Activity]] = deque(maxlen=_EARLIER_TURNS)
        """What it did for each of a duty loop's latest prompts, and when that came."""
        self._last_request: Turn | None = None
        self._words: _Words | None = None
        self._questions: dict[str, _Words | None] = {}
        """The calls that wait for the person, each with its words until those are reported."""
        self._calls: dict[str, tuple[Activity, list[Action]]] = {}
        self._jobs: dict[str, Activity] = {}
        self._steps: list[tuple[Conversation, Turn, HostEvent, list[TurnStep]]] = []
        """Those not yet taken. Signals are made more quickly together than between records."""

    @property
    def is_settled(self) -> bool:
        return self._pending_words is None

    @property
    def ending(self) -> RunEnding | None:
        """How the latest run ended, until that is reported."""
        return self._words.ending if self._words else None

    @property
    def has_jobs(self) -> bool:
        """Whether background work, of this turn or an earlier one, is still running."""
        return any(activity.jobs for activity in (self.activity, *self._jobs.values()))

    @property
    def earlier_actions(self) -> list[Action]:
        return fit([action for actions in self._earlier for action in actions], _EARLIER_BYTES)

    @property
    def _pending_words(self) -> _Words | None:
        return self._words or next(filter(None, self._questions.values()), None)

    def is_running(self, now: datetime) -> bool:
        is_recent = self.latest is not None and now - self.latest.at < _STILL_RUNNING
        return is_recent and not self.activity.is_over

    def prompt(self, event: HostEvent, text: str, *, mid_turn: bool = False) -> None:
        text, running = clip(text.strip()), self.activity
        if HOOK_MARK in text[:200] and not running.is_over:
            self.send_back(text)
            return
        if not mid_turn:
            self.end()
            self._leave(event)
            self._questions.clear()
        if self.activity.is_over:
            self._earlier += [running.actions] if running.actions else []
            self.activity = Activity()
        self.latest, self.last_words = event, ""
        if text.startswith(WAKE_MARK) and not (self.woken and self.woken[-1][1] is self.activity):
            self.woken.append((event.at, self.activity))
        # A duty loop has the work that it woke the agent for, and a fork's parent has its own.
        if text.startswith(WAKE_MARK) or self._is_copied(event):
            self._last_request = None
        elif not is_thank_you(text) and (self._last_request or not is_greeting(text)):
            self._open(event, text)

    def say(self, event: HostEvent, text: str, ending: RunEnding | None = None) -> None:
        """Words are the reply unless a call follows. With an `ending`, none will."""
        self.latest = event
        if text := text.strip():
            self._retry()
            if self._words and self._words.event.id == event.id:
                text = f"{self._words.text}\n\n{text}"
            else:
                self._drop_words()
            self._words, self.activity.is_over = _Words(event, text, ending), False
            self.last_words = text

    def go_on(self) -> None:
        """What it has just said was a remark on the way."""
        words, self._words, self.last_words = self._words, None, ""
        if words is None:
            return
        for turn, prompt in self.activity.turns:
            if not turn.has_acked:
                turn.has_acked = True
                self._report(turn, prompt, TurnStep("ack_received", words.event, clip(words.text)))

    def call(self, event: HostEvent, call: str, actions: list[Action]) -> None:
        """A second report of one call replaces the first."""
        self._drop_words()
        activity = self.activity
        self.latest, activity.is_over = event, False
        for action in actions:
            bound(action)
        if (known := self._calls.get(call)) and known[1]:
            known[1][0].update(actions[0] if actions else {})
        else:
            activity.actions += actions
            self._calls[call] = activity, actions

    def ask(self, event: HostEvent, call: str, text: str) -> None:
        """This call waits for the person. If they never answer, its text is the reply."""
        self._questions[call] = _Words(event, text, "waiting")

    def late_call(self, call: str, actions: list[Action]) -> None:
        """A call of an earlier turn, which is reported only now that it has ended."""
        if call not in self._calls:
            for action in actions:
                bound(action)
            self._calls[call] = Activity(), actions

    def result(self, outcome: Outcome) -> None:
        call = outcome.call
        activity, actions = self._calls.get(call) or (self.activity, [])
        if call in self._questions:
            del self._questions[call]
            activity.is_over = False
        if outcome.goes_on:
            activity.jobs.add(call)
            self._jobs[call] = activity
        elif outcome.ok is not None or outcome.has_stopped:
            activity.jobs.discard(call)
        is_late = activity is not self.activity
        for action in actions:
            if is_late:
                hash_as(action, hashed_ok(action))
            settle(action, outcome.ok, outcome.output)
        if is_late and outcome.ok is not None:
            self._take_over(call, actions)
        if outcome.did_nothing:
            activity.actions[:] = [
                a for a in activity.actions if not any(a is own for own in actions)
            ]

    def flag(self, call: str, ok: bool | None) -> None:
        """What the host itself said of the call, where that is not what is known of it."""
        for action in self._calls.get(call, (None, []))[1]:
            hash_as(action, ok)

    def notify(self, call: str = "", ok: bool = True) -> None:
        """The host wakes the agent, as when a background call has ended."""
        if self._words:
            self.end()
        if activity := self._jobs.pop(call, None):
            activity.jobs.discard(call)
            for action in self._calls.get(call, (None, []))[1]:
                hash_as(action, hashed_ok(action) or ok)
            self.activity = activity if self.activity.is_over else self.activity

    def spend(self, usage: Usage | None) -> None:
        if usage:
            self.activity.spent.append(usage)

    def send_back(self, feedback: str) -> None:
        """A stop hook keeps the agent going. Only ours does so because the reply was refused."""
        if HOOK_MARK in feedback:
            self.go_on()
        else:
            self.end()
        self.activity.is_over = False

    def end(self, event: HostEvent | None = None) -> None:
        """Its last words are its reply. With an `event` the run has ended, even if it had none."""
        if event and self.is_settled and not self.activity.is_over:
            self._words = _Words(event, "", "finished")
        words, self._words, activity = self._pending_words, None, self.activity
        self._questions = dict.fromkeys(self._questions)
        if words is None:
            return
        activity.is_over = True
        known: dict[str, object] = {"ending": words.ending or "finished"}
        if (todos := activity.open_todos) is not None:
            known["todos"] = todos
        for turn, prompt in activity.turns:
            turn.reply, actions = clip(words.text), list(map(dict, activity.actions))
            step = TurnStep("answered", words.event, turn.reply)
            step.actions, step.shows_all_calls = actions, self.shows_all_calls
            step.run_fields = known | self._spent()
            self._report(turn, prompt, step)

    def fail(self, event: HostEvent, why: str, ending: RunEnding = "failed") -> None:
        if self._words and self._words.ending:
            self.end()
        self.go_on()
        self.latest, self._words = event, _Words(event, why, ending)
        self.end()

    def falter(self, event: HostEvent, why: str, ending: RunEnding) -> None:
        """The model failed or said nothing. So the run ends, unless the host tries again."""
        self._retry()
        if not self.activity.is_over and not (self._words and self._words.ending):
            self.go_on()
            self.latest, self._words = event, _Words(event, why, ending, may_retry=True)

    def interrupt(self, event: HostEvent) -> None:
        """The person stopped the run, and so took the request back."""
        self._drop_words()
        activity, self.latest = self.activity, event
        self._questions.clear()
        for turn, prompt in () if activity.is_over else activity.turns:
            step = TurnStep("closed", event, reason="cancelled", run_fields=self._spent())
            self._report(turn, prompt, step)
        activity.is_over = True

    def take(self, now: datetime | None = None) -> list[Sourced]:
        """The signals that are new. With `now`, words that may not be the last are kept back."""
        if words := self._pending_words:
            is_last = words.ending != "waiting" if words.ending else self.announces_calls
            wait = _REPLY_SETTLES if is_last else _WORDS_SETTLE
            wait = _RETRY_SETTLES if words.may_retry else wait
            if now is None or abs(now - words.event.at) > wait:
                self.end()
        return self.take_certain()

    def take_certain(self) -> list[Sourced]:
        steps, self._steps = self._steps, []
        return [signal for each in steps for signal in signals_of(*each)]

    def _retry(self) -> None:
        if self._words and self._words.may_retry:
            self._words = None

    def _drop_words(self) -> None:
        """Something follows them. They were the reply only if they came with an ending."""
        if self._words:
            self._retry()
            if self._words and self._words.ending:
                self.end()
            self.go_on()
        self.last_words = ""

    def _take_over(self, call: str, actions: list[Action]) -> None:
        """The agent may now speak of an earlier turn's call. It began before all of this turn's."""
        own = self.activity.actions
        if actions and not any(action is actions[0] for action in own):
            own[:0] = actions = [unhashed(action) for action in actions]
        self._calls[call] = self.activity, actions

    def _leave(self, event: HostEvent) -> None:
        """A new prompt, and no reply to the last. Nobody can type one but by stopping the run."""
        if self.is_running(event.at):
            self.interrupt(event)
        self.activity.is_over = True

    def _is_copied(self, event: HostEvent) -> bool:
        thread = xxh3_64_intdigest(self.place.thread.encode())
        return self._owners.setdefault(xxh3_64_intdigest(event.id.encode()), thread) != thread

    def _open(self, event: HostEvent, text: str) -> None:
        activity = self.activity
        sender = self.place.source if self.place.parent_thread else PERSON
        turn = Turn(message=event.id, sender=sender, request=text)
        turn.come_after(self._last_request)
        if not activity.turns:
            activity.actions[:0] = turn.actions
            calls = self._calls.items()
            unended = {call for call, made in calls for action in made[1] if "ok" not in action}
            self._calls = {c: made for c, made in calls if c in unended or c in self._jobs}
        turn.actions, self._last_request = activity.actions, turn
        activity.turns.append((turn, event))
        self._steps.append((self.place, turn, event, []))

    def _spent(self) -> dict[str, object]:
        usage, self.activity.spent = self.activity.usage, []
        return {"usage": msgspec.to_builtins(usage)} if usage else {}

    def _report(self, turn: Turn, prompt: HostEvent, step: TurnStep) -> None:
        self._steps.append((self.place, turn, prompt, [step]))
