"""The fold's history: committed rows, fetched a batch ahead, and the rows not yet committed."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from reactor.fold.ended_work import MemoryHistory
from reactor.fold.records import Logged, Record, Result
from reactor.obligation import Obligation
from reactor.store.database import Database
from reactor.store.keys import KeySet, entry_keys, id_key, message_keys, sorted_keys
from reactor.store.pages import EntryPage, FinalPage, json_array, read_logged, read_record
from signalstream.entries import Entry
from signalstream.signals import Signal, Usage
from signalstream.wire import Malformed

read_obligation = msgspec.json.Decoder(Obligation).decode
_LOOKS_AT_THREAD = ("stale", "semantic_debt_reopened")
_ROW_GROUP = 122_880

LaneEntries = tuple[str, Sequence[Signal | Entry | Malformed]]
Page = EntryPage | FinalPage


class StoreHistory:
    """A row is first an object in `_recent`, then on a page, and at last in the file."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.committed_keys = KeySet(database.column("all_keys"))
        self._recent = MemoryHistory()
        self._pages: list[Page] = []
        self._paged_keys = KeySet(np.empty(0, np.uint64))
        self._forget_fetched()

    def seal(self) -> list[Page]:
        """Moves the recent rows onto pages, where they can be found until `drop_pages`."""
        recent, self._recent = self._recent, MemoryHistory()
        self._forget_fetched()
        pages: list[Page] = [EntryPage(list(recent.entries.values()))] if recent.entries else []
        if recent.finals:
            pages.append(FinalPage(list(recent.finals.values())))
        for page in pages:
            self._paged_keys.add(page.keys)
        self._pages += pages
        return pages

    def drop_pages(self, count: int) -> None:
        """Call once the oldest pages are in the file, and their keys in `committed_keys`."""
        del self._pages[:count]
        self._paged_keys = KeySet(np.concatenate([sorted_keys([]), *(p.keys for p in self._pages)]))

    def prefetch(self, batch: Iterable[LaneEntries], still_open: Container[str]) -> None:
        """Must come before the batch is folded, with no sealing in between."""
        self._forget_fetched()
        identities: list[int] = []
        threads: set[str] = set()
        for lane, entries in batch:
            valid: list[Any] = [entry for entry in entries if type(entry) is not Malformed]
            identities += entry_keys(lane, [entry.id for entry in valid])
            if lane.startswith("fact."):
                self._messages |= {
                    (s.thread, s.message or (s.id if s.kind == "received" else None)) for s in valid
                }
                threads |= {s.thread for s in valid if not s.message and s.kind in _LOOKS_AT_THREAD}
            else:
                named = {getattr(entry, "obligation", None) for entry in valid}
                self._ids |= {name for name in named if name and name not in still_open}
        finals = [*message_keys(self._messages), *map(id_key, self._ids)]
        # Nearly always nothing is known, and one search for both kinds of key shows that.
        if any(self._hits(identities + finals)):
            self._fetch_entries(identities)
            self._fetch_finals(finals)
        self._fetch_threads(threads)

    def remember(self, logged: Logged[Any]) -> Logged[Any] | None:
        identity = (logged.lane, logged.entry.id)
        if self._fetched.entries and identity in self._fetched.entries:
            return self._fetched.entries[identity]
        first = self._recent.entries.setdefault(identity, logged)
        return None if first is logged else first

    def archive(self, record: Record) -> None:
        self._recent.archive(record)

    def on_message(self, thread: str, message: str | None) -> Sequence[Record]:
        if (thread, message) not in self._messages:
            self._messages.add((thread, message))
            self._fetch_finals(message_keys([(thread, message)]))
        recent = self._recent.on_message(thread, message)
        return (
            [*recent, *self._fetched.on_message(thread, message)]
            if self._fetched.finals
            else recent
        )

    def in_thread(self, thread: str) -> Sequence[Record]:
        if thread not in self._threads:
            self._fetch_threads({thread})
        return [*self._recent.in_thread(thread), *self._fetched.in_thread(thread)]

    def final(self, obligation: str) -> Record | None:
        if recent := self._recent.final(obligation):
            return recent
        self.fetch_ids([obligation])
        return self._fetched.final(obligation)

    def fetch_ids(self, obligations: Iterable[str]) -> None:
        wanted = set(obligations) - self._ids
        self._ids |= wanted
        self._fetch_finals([id_key(obligation) for obligation in wanted])

    def results(self, lane: str, entry_ids: Sequence[str]) -> dict[str, Result]:
        """The first answer to each of these entries that has been folded."""
        return {
            name: each.result or Result() for name, each in self.firsts(lane, entry_ids).items()
        }

    def firsts(self, lane: str, entry_ids: Sequence[str]) -> dict[str, Logged[Any]]:
        self._fetch_entries(entry_keys(lane, entry_ids))
        return {
            entry_id: logged
            for layer in (self._recent, self._fetched)
            for entry_id in entry_ids
            if (logged := layer.entries.get((lane, entry_id)))
        }

    def _forget_fetched(self) -> None:
        self._fetched = MemoryHistory()
        self._messages: set[tuple[str, str | None]] = set()
        self._threads: set[str] = set()
        self._ids: set[str] = set()

    def _hits(self, keys: Sequence[int]) -> tuple[list[int], list[int]]:
        """Those that are on a page, and those that are in the file."""
        if not keys:
            return [], []
        wanted = sorted_keys(keys)
        return self._paged_keys.present(wanted), self.committed_keys.present(wanted)

    def _fetch_entries(self, keys: Sequence[int]) -> None:
        paged, committed = self._hits(keys)
        found: list[Logged[Any]] = []
        for page in self._pages if paged else ():
            found += page.find(paged) if isinstance(page, EntryPage) else ()
        if committed:
            numbers = self._database.rows("entry_numbers", keys=json_array(committed))
            found += read_entries(self._database, [number for (number,) in numbers])
        for logged in found:
            self._fetched.remember(logged)

    def _fetch_finals(self, keys: Sequence[int]) -> None:
        paged, committed = self._hits(keys)
        for page in self._pages if paged else ():
            self._keep(page.find(paged) if isinstance(page, FinalPage) else ())
        if committed:
            self._keep(self._committed_finals("final_numbers", keys=json_array(committed)))

    def _fetch_threads(self, threads: set[str]) -> None:
        if threads:
            self._threads |= threads
            for page in self._pages:
                self._keep(page.find_threads(threads) if isinstance(page, FinalPage) else ())
            self._keep(
                self._committed_finals("final_numbers_in_threads", threads=json_array(threads))
            )

    def _committed_finals(self, query: str, **parameters: str) -> Iterator[Record]:
        numbers = [number for (number,) in self._database.rows(query, **parameters)]
        return (read_record(text) for (text,) in by_numbers(self._database, "finals", numbers))

    def _keep(self, records: Iterable[Record]) -> None:
        for record in records:
            # While a commit is under way, a row can be both on a page and in the file.
            if record.id not in self._fetched.finals:
                self._fetched.archive(record)


def add_late_usage(obligations: list[Obligation], rows: Iterable[tuple[Any, ...]]) -> None:
    """`rows` are those of the query `late_usage`."""
    late = [(id_, msgspec.json.decode(text, type=Usage)) for id_, text in rows]
    by_id = {work.id: work for work in obligations} if late else {}
    for id_, usage in late:
        if work := by_id.get(id_):
            work.usage = usage.plus(work.usage)


def read_entries(database: Database, numbers: list[int]) -> Iterator[Logged[Signal | Entry]]:
    return (read_logged(*row) for row in by_numbers(database, "entries", numbers))


def read_records(database: Database, numbers: Iterable[int]) -> dict[int, Record]:
    records = (read_record(text) for (text,) in by_numbers(database, "records", numbers))
    return {record.number: record for record in records}


def by_numbers(database: Database, query: str, numbers: Iterable[int]) -> Iterator[tuple[Any, ...]]:
    """Asks for near neighbours together, so that the rows between far ones are skipped."""
    groups: dict[int, list[int]] = {}
    for number in numbers:
        groups.setdefault(number // _ROW_GROUP, []).append(number)
    for group in groups.values():
        yield from database.rows(query, low=min(group), high=max(group), numbers=json_array(group))
