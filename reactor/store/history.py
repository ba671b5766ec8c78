"""The fold's history: committed rows, fetched a batch ahead, and the rows not yet committed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from reactor.fold.history import MemoryHistory
from reactor.fold.records import Logged, Record, Result
from reactor.obligation import Obligation
from reactor.store.database import Database
from reactor.store.keys import KeySet, entry_key, id_key, message_key
from signalstream.entries import AnyControlEntry, AnyDutyEntry, Entry
from signalstream.signal import Signal
from signalstream.wire import Malformed

read_record = msgspec.json.Decoder(Record).decode
read_obligation = msgspec.json.Decoder(Obligation).decode
_read_signal = msgspec.json.Decoder(Signal).decode
_read_entry = msgspec.json.Decoder(AnyDutyEntry | AnyControlEntry).decode
_read_result = msgspec.json.Decoder(Result).decode
_LOOKS_AT_THREAD = ("stale", "semantic_debt_reopened")
_ROW_GROUP = 122_880

LaneEntries = tuple[str, Sequence[Signal | Entry | Malformed]]


class StoreHistory:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.keys = KeySet(database.column("all_keys"))
        self.pending = MemoryHistory()
        self._committing = MemoryHistory()
        self._forget_fetched()

    def begin_commit(self) -> MemoryHistory:
        self._committing, self.pending = self.pending, MemoryHistory()
        return self._committing

    def end_commit(self) -> None:
        """Call once the rows are in the file and their keys are in `keys`."""
        self._committing = MemoryHistory()
        self._forget_fetched()

    def prefetch(self, batch: Iterable[LaneEntries]) -> None:
        """Must come before the batch is folded, with no commit ending in between."""
        self._forget_fetched()
        identities: list[int] = []
        threads = set()
        for lane, entries in batch:
            for entry in entries:
                if isinstance(entry, Signal):
                    message = entry.message or (entry.id if entry.kind == "received" else None)
                    self._messages.add((entry.thread, message))
                    if message is None and entry.kind in _LOOKS_AT_THREAD:
                        threads.add(entry.thread)
                elif isinstance(entry, Malformed):
                    continue
                elif obligation := getattr(entry, "obligation", None):
                    self._ids.add(obligation)
                identities.append(entry_key(lane, entry.id))
        self._fetch_entries(identities)
        self._fetch_finals([*(message_key(*m) for m in self._messages), *map(id_key, self._ids)])
        self._fetch_threads(threads)

    def remember(self, logged: Logged[Any]) -> Logged[Any] | None:
        identity = (logged.lane, logged.entry.id)
        first = self._committing.entries.get(identity) or self._fetched.entries.get(identity)
        if first is None:
            first = self.pending.entries.setdefault(identity, logged)
        return None if first is logged else first

    def archive(self, record: Record) -> None:
        self.pending.archive(record)

    def on_message(self, thread: str, message: str | None) -> Sequence[Record]:
        if (thread, message) not in self._messages:
            self._messages.add((thread, message))
            self._fetch_finals([message_key(thread, message)])
        return [
            *self.pending.on_message(thread, message),
            *self._committing.on_message(thread, message),
            *self._fetched.on_message(thread, message),
        ]

    def in_thread(self, thread: str) -> Sequence[Record]:
        if thread not in self._threads:
            self._fetch_threads({thread})
        layers = (self.pending, self._committing, self._fetched)
        return [record for layer in layers for record in layer.in_thread(thread)]

    def final(self, obligation: str) -> Record | None:
        recent = self.pending.final(obligation) or self._committing.final(obligation)
        if recent is None:
            self.fetch_ids([obligation])
        return recent or self._fetched.final(obligation)

    def fetch_ids(self, obligations: Iterable[str]) -> None:
        wanted = set(obligations) - self._ids
        self._ids |= wanted
        self._fetch_finals([id_key(obligation) for obligation in wanted])

    def results(self, lane: str, entry_ids: Sequence[str]) -> dict[str, Result]:
        """The first answer to each of these entries that has been folded."""
        self._fetch_entries([entry_key(lane, entry_id) for entry_id in entry_ids])
        return {
            entry_id: logged.result or Result()
            for layer in (self.pending, self._committing, self._fetched)
            for entry_id in entry_ids
            if (logged := layer.entries.get((lane, entry_id)))
        }

    def _forget_fetched(self) -> None:
        self._fetched = MemoryHistory()
        self._messages: set[tuple[str, str | None]] = set()
        self._threads: set[str] = set()
        self._ids: set[str] = set()

    def _fetch_entries(self, keys: Sequence[int]) -> None:
        if keys and (hits := self.keys.present(keys)):
            numbers = self._database.rows("entry_numbers", keys=_json(hits))
            for logged in read_entries(self._database, [number for (number,) in numbers]):
                self._fetched.remember(logged)

    def _fetch_finals(self, keys: Sequence[int]) -> None:
        if keys and (hits := self.keys.present(keys)):
            self._keep(self._database.rows("final_numbers", keys=_json(hits)))

    def _fetch_threads(self, threads: set[str]) -> None:
        if threads:
            self._threads |= threads
            self._keep(self._database.rows("final_numbers_in_threads", threads=_json(threads)))

    def _keep(self, numbers: list[tuple[Any, ...]]) -> None:
        for (text,) in _by_numbers(self._database, "finals", [number for (number,) in numbers]):
            record = read_record(text)
            # A commit under way may already show in the file.
            if record.id not in self._fetched.finals and record.id not in self._committing.finals:
                self._fetched.archive(record)


def read_entries(database: Database, numbers: list[int]) -> Iterator[Logged[Signal | Entry]]:
    for number, sequence, lane, logged_at, text, result in _by_numbers(
        database, "entries", numbers
    ):
        entry = (_read_signal if lane.startswith("fact.") else _read_entry)(text)
        outcome = _read_result(result) if result else None
        yield Logged(number, sequence, lane, logged_at, logged_at, entry, outcome)


def _by_numbers(database: Database, query: str, numbers: list[int]) -> Iterator[tuple[Any, ...]]:
    """Asks for near neighbours together, so that the rows between far ones are skipped."""
    groups: dict[int, list[int]] = {}
    for number in numbers:
        groups.setdefault(number // _ROW_GROUP, []).append(number)
    for group in groups.values():
        yield from database.rows(query, low=min(group), high=max(group), numbers=_json(group))


def _json(values: object) -> str:
    return msgspec.json.encode(values).decode()
