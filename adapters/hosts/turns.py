"""A conversation as turns, and turns as signals. Every host's reader ends here. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from adapters.hosts.actions import MAX_ACTION_BYTES, for_signal, outline, unhashed
from adapters.hosts.follow_ups import is_complaint, is_relayed
from adapters.hosts.prompts import (
    ends_by_asking,
    is_assent,
    is_go_on,
    is_greeting,
    may_be_an_answer,
)
from omega.records.actions import LEFT_OUT, fit
from omega.records.todos import Todos
from reactor.readback.batch import Batch
from signalstream.entries import FORMAT_VERSION
from signalstream.signals import MAX_NAME_LENGTH, Action, Signal, SignalKind

Copy = Literal["", "snapshot", "export"]
"""Unlike a host's own file, a snapshot may end in mid-turn, and an export may lack any reply."""

PERSON = "user"
_BATCH = 2_000
_ASSENT = 24
_CARRIED = 300
"""Of the calls that a turn takes over from the one before, those that are part of its ids."""
_encode = msgspec.json.Encoder().encode
_new_digest = blake2b(digest_size=12).copy


class HostEvent(msgspec.Struct, kw_only=True, gc=False):
    """One record of a transcript."""

    id: str
    at: datetime
    line: int


class TurnStep(msgspec.Struct, gc=False):
    """Something that a turn has to report, if it proves to be a request's."""

    kind: SignalKind
    event: HostEvent
    text: str | None = None
    reason: str | None = None
    actions: list[Action] | None = None
    run_fields: dict[str, object] | None = None
    """Such as an answer's `ending`, `todos` and `usage`."""
    shows_all_calls: bool = True


@dataclass(slots=True, eq=False, kw_only=True)
class Turn:
    """A prompt, and what the agent did about it."""

    steps: list[TurnStep] = field(default_factory=list)
    """Those not yet turned into signals."""
    actions: list[Action] = field(default_factory=list)
    todos: Todos = field(default_factory=Todos)
    message: str = ""
    """Empty unless it is known to be a request."""
    sender: str = ""
    has_acked: bool = False
    is_open: bool = False
    """Whether its `received` has been given out."""
    request: str = ""
    reply: str = ""
    follows: "Turn | Literal[False] | None" = None
    """The turn that it goes on with; False if it stands alone, and None if that is not known."""
    expects_reply: bool = True
    complains_of: str = ""
    """The message whose work it says was not done."""
    relayed_after: str | None = None
    """Set if the host or another agent wrote it: the message before it, if there is one."""

    def come_after(self, before: "Turn | None") -> None:
        """Works out how its request stands to the one before."""
        text = self.request
        was_asked = before is not None and ends_by_asking(before.reply)
        # A request that is taken for assent is lost, so a letter or a sentence is never one.
        is_letter = len(text) == 1 and text.isascii()
        only_assents = not was_asked and len(text) <= _ASSENT and not is_letter and is_assent(text)
        self.expects_reply = not (only_assents or is_greeting(text))
        if is_relayed(text):
            self.follows, self.relayed_after = False, before.message if before else ""
        elif before is None:
            self.follows = False
        elif is_go_on(text) or not self.expects_reply or text == before.request:
            self.follows = before
        elif may_be_an_answer(text):
            self.follows = before if was_asked else None
        else:
            self.follows = False
        if before and self.relayed_after is None and is_complaint(text, before.request):
            self.complains_of = before.message
        if self.follows:
            older = fit(self.follows.actions[:-_CARRIED], MAX_ACTION_BYTES // 2)
            self.actions[:0] = [*map(unhashed, older), *self.follows.actions[-_CARRIED:]]


class Conversation(NamedTuple):
    source: str
    agent: str
    thread: str
    file: str
    project: str = ""
    parent_thread: str = ""
    copy: Copy = ""


class Sourced(msgspec.Struct, frozen=True, gc=False):
    """A signal, and the record that it comes from."""

    file: str
    line: int
    signal: Signal
    is_about_sending: bool = False
    """A failed send, or its repair: the sender's concern as well as the recipient's."""


def signals_of(
    place: Conversation, turn: Turn, prompt: HostEvent, steps: list[TurnStep]
) -> Iterator[Sourced]:
    """Of these steps, after those of the request itself if they have not been given out."""
    if not turn.is_open:
        turn.is_open = True
        is_pending = bool(steps) and steps[0].kind == "queued"
        arrival = [] if is_pending else [TurnStep("delivered", prompt)]
        received = TurnStep("received", prompt, turn.request or None)
        received.run_fields, turn.follows = _request_fields(place, turn), None
        steps = [received, *arrival, *steps]
    for step in steps:
        is_own = step.kind in ("ack_received", "answered")
        route = (place.agent, turn.sender) if is_own else (turn.sender, place.agent)
        signal = make_signal(
            place.source,
            step.kind,
            place.thread,
            turn.message,
            route,
            at if (at := step.event.at) > prompt.at else prompt.at,
            text=step.text,
            reason=step.reason,
            expects_reply=turn.expects_reply or step.kind != "received",
            actions=step.actions if step.shows_all_calls else None,
            unknown=step.run_fields,
        )
        # Added once it has its id, which was always made without them.
        if step.actions and not step.shows_all_calls:
            signal.actions = [*for_signal(step.actions), LEFT_OUT]
        yield Sourced(place.file, step.event.line, signal)


def _request_fields(place: Conversation, turn: Turn) -> dict[str, object]:
    fields: dict[str, object] = {"project": place.project} if place.project else {}
    if place.parent_thread:
        fields["parent_thread"] = place.parent_thread
    if earlier := turn.complains_of or turn.relayed_after:
        fields["continues"] = fit_name(earlier)
    elif turn.follows is not None:
        fields["continues"] = (turn.follows and fit_name(turn.follows.message)) or False
    if turn.complains_of:
        fields["complains"] = True
    if turn.relayed_after is not None:
        fields["relayed"] = True
    return fields | {"copy": place.copy} if place.copy else fields


def make_signal(
    source: str,
    kind: SignalKind,
    thread: str,
    message: str,
    route: tuple[str, str],
    at: datetime,
    *,
    text: str | None = None,
    reason: str | None = None,
    expects_reply: bool = True,
    actions: list[Action] | None = None,
    unknown: dict[str, object] | None = None,
) -> Signal:
    """The id is a hash of the content, so no reading, however partial, can bring a conflict."""
    sender, to = route
    if len(f"{thread}{message}{sender}{to}") > MAX_NAME_LENGTH:
        thread, message, sender, to = map(fit_name, (thread, message, sender, to))
    signal = Signal(
        kind=kind,
        thread=thread,
        message=message,
        sender=sender or None,
        to=to or None,
        at=at,
        text=text,
        reason=reason,
        expects_reply=expects_reply,
        # A reply that was imported before runs had commands, endings and todos must keep its id.
        actions=actions and outline(actions),
    )
    (digest := _new_digest()).update(_encode(signal))
    signal.id = digest.hexdigest()
    signal.actions, signal.unknown = actions and for_signal(actions), unknown or None
    signal.v, signal.source = FORMAT_VERSION, source
    return signal


def in_batches(found: Iterable[Sourced]) -> Iterator[Batch]:
    """File by file, each in the order of time."""
    by_file: dict[str, list[Sourced]] = defaultdict(list)
    for each in found:
        by_file[each.file].append(each)
    for file, own in by_file.items():
        own.sort(key=attrgetter("signal.at"))
        for start in range(0, len(own), _BATCH):
            part = own[start : start + _BATCH]
            yield Batch(file, [each.signal for each in part], [each.line for each in part])


def fit_name(name: str) -> str:
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[: MAX_NAME_LENGTH - 17]}…{blake2b(name.encode(), digest_size=8).hexdigest()}"
