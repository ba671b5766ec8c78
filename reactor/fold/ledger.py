"""The fold's state: open obligations, their indexes and their deadlines."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from omega.memory.rules import Experience
from reactor.fold.ended_work import History
from reactor.fold.indexes import DEADLINES, Deadline, Deadlines, Queues, WaitingRoom
from reactor.fold.records import Changes, Counts, Fact, Goal, Limits, Record
from reactor.fold.threads import OpenThread, Past
from reactor.fold.transitions import TRANSITIONS, Event
from reactor.obligation import FINAL
from reactor.policy.terms import RULES_VERSION, Policy

# A deadline that had passed when it was set waits this long, so an import can bring its answers.
IMPORT_GRACE = timedelta(seconds=30)
BEGINNING = datetime.min.replace(tzinfo=UTC)
_WORTH_CACHING, _CACHED_PASTS = 4, 64

ByThread = dict[str, dict[str, Record]]


class Ledger:
    def __init__(self, history: History, policy: Policy, *, judges_inline: bool) -> None:
        self.judges_inline = judges_inline
        self.history = history
        self.policy = policy
        self.rules = RULES_VERSION if judges_inline else 1
        """The version of the rules in force. A log says when it moves to a later one."""
        self.now = BEGINNING
        self.cause: int | None = None
        """The number of the entry being applied; None while a deadline fires."""
        self.counts = Counts()
        self.changes = Changes()
        self.keeps_steps = True
        """Off only where nothing but totals is wanted."""
        self.open: dict[str, Record] = {}
        self.threads: dict[str, dict[str | None, list[Record]]] = {}
        self.queues = Queues()
        self.waiting = WaitingRoom()
        self.awaiting_verdict: ByThread = {}
        self.without_follow_up: ByThread = {}
        """Those awaiting a verdict whose requester has not written again."""
        self.awaiting_input: ByThread = {}
        self.continued: dict[tuple[str, str | None], Record] = {}
        """By thread and message, the open work that it went on with."""
        self.unjudged: list[Record] = []
        """Obligations whose next answer nobody has been asked to judge yet."""
        self.threads_to_resume: list[str] = []
        """Threads whose held facts may be able to go on."""
        self.early_answers: dict[str, Fact] = {}
        """By thread, where signals are sorted by time: the last answer, if it met no work."""
        self.deadlines = Deadlines(self.open)
        self.limits: dict[str, Limits] = {}
        self.experience: dict[str, Experience] = {}
        self.goals: dict[str, Goal] = {}
        self.scheduled_since: dict[str, datetime] = {}
        """When each schedule got its present times. No earlier occurrence is owed."""
        self.awaited: dict[str, set[str]] = {}
        """Who waits for each obligation. While it is empty, no move is followed up."""
        self.moved: list[Record] = []
        """Obligations whose waiters have yet to hear that they moved."""
        self.acyclic: set[str] = set()
        """A cache: the obligations from which no cycle of dependencies can be reached."""
        self.open_threads: dict[str, OpenThread] = {}
        self._pasts: dict[tuple[str, str | None], Past] = {}

    def open_thread(self, thread: str) -> OpenThread:
        if (known := self.open_threads.get(thread)) is None:
            known = OpenThread(records := self.in_thread(thread))
            if len(records) >= _WORTH_CACHING:
                self.open_threads[thread] = known
        return known

    def past(self, thread: str, message: str | None) -> Past:
        """With no message, of the whole thread."""
        if (past := self._pasts.pop((thread, message), None)) is None:
            history = self.history
            ended = history.on_message(thread, message) if message else history.in_thread(thread)
            if len((past := Past(ended)).work) < _WORTH_CACHING:
                return past
        self._pasts[thread, message] = past
        if len(self._pasts) > _CACHED_PASTS:
            del self._pasts[next(iter(self._pasts))]
        return past

    def on_message(self, thread: str, message: str | None) -> Sequence[Record]:
        messages = self.threads.get(thread)
        return messages.get(message, ()) if messages else ()

    def ever_on_message(self, thread: str, message: str | None) -> Sequence[Record]:
        return (*self.on_message(thread, message), *self.history.on_message(thread, message))

    def find(self, obligation: str) -> Record | None:
        """Open or final."""
        return self.open.get(obligation) or self.history.final(obligation)

    def in_thread(self, thread: str) -> list[Record]:
        records = (r for records in self.threads.get(thread, {}).values() for r in records)
        return sorted(records, key=by_number)

    def note(self, record: Record, rule: str) -> None:
        """Records that a rule fired, for the store and for `explain`."""
        if not self.keeps_steps:
            return
        changes = self.changes
        changes.obligations[record.id] = record
        changes.steps.append(
            (record.number, self.cause, self.now, rule, record.kind, record.state, record.reason)
        )

    def stir(self, record: Record) -> None:
        """A delegate or a reopening moves for its parent, so someone may wait for it too."""
        if record.id in self.awaited or record.awaits or record.parent:
            self.moved.append(record)
            self.threads_to_resume.append(record.thread)

    def start_awaiting(self, waiter: str, obligations: Iterable[str]) -> None:
        for obligation in obligations:
            self.awaited.setdefault(obligation, set()).add(waiter)

    def stop_awaiting(self, waiter: str, obligations: Iterable[str]) -> None:
        for obligation in obligations:
            self.awaited.get(obligation, set()).discard(waiter)
            if not self.awaited.get(obligation):
                self.awaited.pop(obligation, None)

    def add(self, record: Record) -> None:
        if not record.number:
            record.number = self.counts.opened = self.counts.opened + 1
        self.open[record.id] = self.queues.owed[record.agent][record.id] = record
        messages = self.threads.get(record.thread)
        if messages is None:
            self.threads[record.thread] = {record.message: [record]}
        else:
            # A new list, so that a rule can open and end obligations while it walks the old one.
            messages[record.message] = [*messages.get(record.message, ()), record]
            if known := self.open_threads.get(record.thread):
                known.add(record)
        if self.acyclic and (record.parent or record.id in self.awaited):
            self.acyclic.clear()
        self.queues.offer(record)

    def restore(self, record: Record) -> None:
        """Takes a stored obligation back. Call it in the order of their numbers."""
        self.add(record)
        self._index_waits(record)
        self.continued |= {(record.thread, m): record for m in record.continued_by}
        if record.awaits:
            self.start_awaiting(record.id, record.awaits)
        for name in DEADLINES:
            if (moment := getattr(record, name)) is not None and moment > self.now:
                self.deadlines.add(record, name, moment)

    def move(self, record: Record, event: Event) -> None:
        """The only place where a state changes. A missing transition is a broken invariant."""
        before = record.state
        state = record.state = TRANSITIONS[before][event]
        self.revise(record)
        if before == "reviewing":
            record.holder = record.lease_until = None
        elif before == "answered" and self.awaiting_verdict:
            _leave(self.without_follow_up, record)
            if _leave(self.awaiting_verdict, record) and record.thread in self.waiting.held:
                self.threads_to_resume.append(record.thread)
        elif before == "blocked":
            record.blocked_by = None
            _leave(self.awaiting_input, record)
            if self.awaited:
                self.stir(record)
        record.retry_at = None
        if state in FINAL:
            self._archive(record)
        elif state == "queued":
            self.queues.offer(record)
        else:
            self._index_waits(record)

    def revise(self, record: Record) -> None:
        """Outdates every view of it. A count, since its text may be masked or erased."""
        if self.rules > 3:
            record.revision += 1

    def schedule(self, record: Record, name: Deadline, moment: datetime) -> None:
        if moment <= self.now:
            moment = self.now + IMPORT_GRACE
        setattr(record, name, moment)
        self.deadlines.add(record, name, moment)

    def _index_waits(self, record: Record) -> None:
        if record.state == "answered" and record.answers:
            self.unjudged.append(record)
            if not self.judges_inline:
                self.awaiting_verdict.setdefault(record.thread, {})[record.id] = record
                if record.follow_up is None:
                    self.without_follow_up.setdefault(record.thread, {})[record.id] = record
        elif record.state == "blocked" and record.reason == "needs_input":
            self.awaiting_input.setdefault(record.thread, {})[record.id] = record

    def _archive(self, record: Record) -> None:
        del self.open[record.id], self.queues.owed[record.agent][record.id]
        messages = self.threads[record.thread]
        siblings = messages[record.message]
        if len(siblings) > 1:
            messages[record.message] = [other for other in siblings if other is not record]
        elif len(messages) > 1:
            del messages[record.message]
        else:
            del self.threads[record.thread]
            if self.open_threads:
                self.open_threads.pop(record.thread, None)
        if self.open_threads and (known := self.open_threads.get(record.thread)):
            known.remove(record)
        for message in {None, record.message} if self._pasts else ():
            if past := self._pasts.get((record.thread, message)):
                past.add(record)
        for message in record.continued_by:
            del self.continued[record.thread, message]
        record.debt_at = record.stale_at = None
        if record.answers or record.follow_up or record.fence or record.chain:
            record.baseline = record.inherited_baseline = record.follow_up = None
            record.answers = ()
        self.history.archive(record)
        if self.awaited:
            self.stir(record)
        if self.acyclic:
            self.acyclic.discard(record.id)


def by_number(record: Record) -> int:
    return record.number


def _leave(index: ByThread, record: Record) -> bool:
    records = index.get(record.thread)
    if records is None:
        return False
    was_there = records.pop(record.id, None) is not None
    if not records:
        del index[record.thread]
    return was_there
