"""Keeps the episodes that recall searches, and makes the plan that travels with a grant."""

import asyncio
from collections.abc import Iterable, Sequence
from itertools import islice

from omega.memory.episode import Episode, Recalled
from omega.memory.plan import Plan, omega_reason
from omega.memory.recall import CAPACITY, Recall, cues
from omega.memory.rules import Experience, keys_of, scopes_of, targets_of
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record
from reactor.memory.events import excerpt
from reactor.protocol import Grant
from reactor.replica.replica import Replica
from reactor.store.store_history import read_records
from signalstream.redaction import Redactor

_SLICE = 200
_PAGE = 5000
_MOST_NAMED = 8


class Planner:
    """The rules are the fold's. Episodes come from the store once, and from the fold after that."""

    def __init__(self, ledger: Ledger, redactor: Redactor) -> None:
        self._ledger, self.redactor = ledger, redactor
        self.recall = Recall()
        self._noticed: dict[str, Record] = {}
        self.is_wanted = self._is_loaded = False
        self._loading = asyncio.Lock()

    def refusals(self) -> int:
        experiences = self._ledger.experience.values()
        return sum(tally.lessons for each in experiences for tally in each.tallies.values())

    def notice(self, changed: Iterable[Record]) -> None:
        """Only takes note, so that an import does not wait for the index."""
        if self.is_wanted:
            self._noticed |= {record.id: record for record in changed if record.lessons}
        if len(self._noticed) > CAPACITY // 4 and self._is_loaded:
            self._index(len(self._noticed) - CAPACITY // 4)

    async def load(self, replica: Replica) -> None:
        self.is_wanted, database = True, replica.database
        async with self._loading:
            if not self._is_loaded and self.refusals():
                await replica.commit()
                rows = await asyncio.to_thread(database.rows, "refused_numbers", limit=CAPACITY)
                numbers = [number for (number,) in reversed(rows)]
                for start in range(0, len(numbers), _PAGE):
                    page = numbers[start : start + _PAGE]
                    records = await asyncio.to_thread(read_records, database, page)
                    for count, number in enumerate(page, 1):
                        self._keep(records[number])
                        if not count % _SLICE:
                            await asyncio.sleep(0)
            self._is_loaded = True

    async def catch_up(self) -> None:
        while self._noticed and self._is_loaded:
            self._index(_SLICE)
            await asyncio.sleep(0)

    def add_plans(self, grants: Sequence[Grant], records: Sequence[Record]) -> None:
        """For one agent's grants. First attempts at work that is alike share one plan."""
        experience = self._ledger.experience.get(records[0].agent) if records else None
        if experience is None or not experience.tallies:
            return
        self.is_wanted = True
        if self._noticed and self._is_loaded:
            self._index(_SLICE)
        made: dict[object, Plan | None] = {}
        contract, named = records[0].contract, self._named(records[0])
        for grant, record in zip(grants, records, strict=True):
            if record.contract != contract:
                contract, named = record.contract, self._named(record)
            wanted = cues(excerpt(record.text, self.redactor), *named)
            key = record.id if record.lessons else (wanted, scopes_of(contract))
            if key not in made:
                made[key] = self._plan(experience, record, wanted)
            grant.plan = made[key]

    def search(self, agent: str, text: str, limit: int) -> list[Recalled]:
        return self.recall.search(agent, cues(text), limit=limit)

    def _plan(self, experience: Experience, record: Record, wanted: frozenset[str]) -> Plan | None:
        refusals = [lesson.error for lesson in record.lessons]
        error = refusals[-1] if refusals else None
        recalled = self.recall.search(record.agent, wanted, error=error, but=record.id)
        rules = experience.rules_for(record.contract)
        return omega_reason(refusals, experience.streak, rules, recalled)

    def _index(self, count: int) -> None:
        for obligation in list(islice(self._noticed, count)):
            self._keep(self._noticed.pop(obligation))

    def _keep(self, record: Record) -> None:
        if record.evidence == "attested" or not record.lessons:
            self.recall.forget(record.id)
            return
        lesson = record.lessons[-1]
        task, detail = (excerpt(text, self.redactor) for text in (record.text, lesson.detail))
        self.recall.add(
            Episode(
                record.id,
                record.agent,
                record.opened_at,
                task,
                lesson.error,
                detail,
                "mended" if record.state == "completed" else "unmended",
                *self._named(record),
            )
        )

    def _named(self, record: Record) -> tuple[tuple[str, ...], tuple[str, ...]]:
        def masked(names: list[str]) -> tuple[str, ...]:
            return tuple(excerpt(name, self.redactor) for name in names[:_MOST_NAMED])

        return masked(targets_of(record.contract)), masked(keys_of(record.contract))
