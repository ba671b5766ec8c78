"""Replies that never reached their reader. A transcript shows them just like those that did."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from adapters.hosts.database import DatabaseSnapshot, HostDatabase
from adapters.hosts.openclaw.history.conversations import Conversations, agent_of, make_signal
from adapters.hosts.openclaw.history.transcript import SessionTurn
from adapters.hosts.openclaw.layout import STATE_DATABASE
from adapters.hosts.openclaw.wording import is_silence
from adapters.hosts.records import (
    Damaged,
    bad_line,
    clip,
    fields_of,
    read_fields,
    read_time,
    string,
)
from adapters.hosts.turns import Sourced
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine

UNKNOWN_THREAD = "openclaw:outbound"
_LAYOUT = {
    "task_runs?": (
        "task_id? runtime? status? delivery_status? error? agent_id? child_session_key? run_id? "
        "created_at? ended_at?"
    ),
    "audit_events?": (
        "source_id? action? message_outcome? occurred_at? duration_ms? agent_id? run_id? "
        "session_key? error_code?"
    ),
    "delivery_queue_entries?": (
        "id? queue_name? status? enqueued_at? failed_at? last_error? session_key?"
    ),
}
_STATEMENTS = ("failed_tasks", "failed_audits", "failed_deliveries")
_SEND_FOLLOWS_REPLY = timedelta(seconds=3)
_TOO_CLOSE_TO_TELL = timedelta(seconds=0.5)
# The host writes one failure to several tables, and not in one transaction.
_SETTLES = timedelta(seconds=3)


@dataclass(frozen=True)
class _Failure:
    id: str
    at: datetime
    reason: str
    file: str = field(compare=False)
    agent: str = ""
    thread: str = ""
    run: str = ""
    began: datetime | None = None
    to: str = ""
    text: str = ""
    is_certain: bool = True
    """False for a failed run, which is a failed send only if the run had replied."""


class Outbox:
    def __init__(self, state: Path, conversations: Conversations) -> None:
        self._conversations = conversations
        self._database = HostDatabase(state / STATE_DATABASE, __package__)
        self._folder = state / "delivery-queue" / "failed"
        self._waiting: dict[str, _Failure] = {}
        self._done: set[str] = set()

    def read(self) -> list[BadLine]:
        bad: list[BadLine] = []
        try:
            for failure in self._database.read_if_changed(self._read_tables) or ():
                self._note(failure)
        except Damaged as damage:
            bad.append(bad_line(shown(self._database.path), None, damage))
        for path in sorted(self._folder.glob("*.json")):
            if shown(path) not in self._done:
                try:
                    self._note(_read_file(path))
                    self._done.add(shown(path))
                except (Damaged, OSError) as damage:
                    bad.append(bad_line(shown(path), None, damage))
        return bad

    def take_facts(self, now: datetime | None) -> list[Sourced]:
        """With `now`, failures too fresh to be on record in full are kept for the next call."""
        ripe = [f for f in self._waiting.values() if not now or abs(now - f.at) > _SETTLES]
        transcripts = self._conversations.transcripts.values() if ripe else ()
        runs = {run: turn for t in transcripts for run, turn in t.runs.items() if turn.message}
        facts = {}
        for failure in ripe:
            self._done.add(self._waiting.pop(failure.id).id)
            turn = runs.get(failure.run) or _channel_turn(failure, runs)
            if failure.is_certain or (turn and not is_silence(turn.reply) and not turn.has_failed):
                facts[turn or failure] = _fact(failure, turn)
        return list(facts.values())

    def _note(self, failure: _Failure) -> None:
        known = self._waiting.get(failure.id)
        if failure.id not in self._done and not (known and known.agent):
            self._waiting[failure.id] = failure

    def _read_tables(self, snapshot: DatabaseSnapshot) -> list[_Failure]:
        file = shown(self._database.path)
        snapshot.fit(_LAYOUT)
        return [_from_row(file, row) for name in _STATEMENTS for row in snapshot.rows(name)]


def _from_row(file: str, row: tuple[Any, ...]) -> _Failure:
    name, at, began, is_certain = row[:4]
    reason, agent, thread, run = (str(value or "") for value in row[4:])
    # The audit log names an entry of the delivery queue as message:outbound:queue:ID:payload:N.
    name = str(name).removeprefix("message:outbound:queue:").partition(":payload:")[0]
    sent_at = read_time(began) if began else None
    return _Failure(
        name, read_time(at), reason, file, agent, thread, run, sent_at, is_certain=bool(is_certain)
    )


def _read_file(path: Path) -> _Failure:
    entry = read_fields(path.read_bytes())
    thread = string(fields_of(entry.get("mirror")), "sessionKey")
    payloads = entry.get("payloads")
    texts = [string(fields_of(p), "text") for p in payloads] if isinstance(payloads, list) else []
    return _Failure(
        shown(Path(path.stem)),
        read_time(entry.get("lastAttemptAt") or entry.get("enqueuedAt")),
        string(entry, "lastError"),
        shown(path),
        agent=agent_of(thread),
        thread=thread,
        to=string(entry, "to"),
        text=clip("\n".join(texts)),
    )


def _channel_turn(failure: _Failure, runs: dict[str, SessionTurn]) -> SessionTurn | None:
    """A reply to a channel is logged with no run. It is the one finished just before, if alone."""
    if failure.run or failure.began is None:
        return None
    gaps = {
        turn: failure.began - turn.replied_at
        for turn in runs.values()
        if turn.replied_at and timedelta() <= failure.began - turn.replied_at < _SEND_FOLLOWS_REPLY
        if turn.transcript.agent == failure.agent and turn.prompt and turn.prompt.is_from_channel
    }
    closest = [turn for turn, gap in gaps.items() if gap - min(gaps.values()) < _TOO_CLOSE_TO_TELL]
    return closest[0] if len(closest) == 1 else None


def _fact(failure: _Failure, turn: SessionTurn | None) -> Sourced:
    thread, message = failure.thread or UNKNOWN_THREAD, f"{failure.run or failure.id}:reply"
    route, text = (failure.agent, failure.to), failure.text
    if turn:
        # A message of its own: the request did arrive, and its work may well be completed.
        thread, message = turn.transcript.thread, f"{turn.message}:reply"
        route, text = (turn.transcript.agent, turn.sender), turn.reply
    reason = clip(failure.reason.partition("\n")[0], 200) or "reply_not_delivered"
    place, at = (thread, message, route), failure.at
    signal = make_signal("delivery_failed", *place, at, text=text or None, reason=reason)
    return Sourced(failure.file, 0, signal, is_about_sending=True)
