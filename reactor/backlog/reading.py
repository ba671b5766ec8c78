"""Reads runs from the log: their records, and their obligations as these move."""

import msgspec

from reactor.backlog.plan import RunRecord
from reactor.backlog.report import RunReport, run_report
from reactor.client.client import Client
from reactor.obligation import FINAL, Obligation

_MOST_RUNS = 50


class RunReader:
    """Work that has ended is read only once."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        self._known: dict[str, Obligation] | None = None

    async def read(self) -> dict[str, Obligation]:
        """The run's obligations and their reviews, by id."""
        client, before = self._client, self._known
        known = {id_: o for id_, o in (before or {}).items() if o.state in FINAL}
        known |= {o.id: o for o in await client.queue(self._name, ended=before is None)}
        for id_, work in (before or {}).items():
            if id_ not in known and work.agent == self._name:
                known[id_] = await client.obligation(id_)
        for id_ in [each.obligation for work in known.values() for each in work.review_rounds]:
            if id_ not in known:
                known[id_] = await client.obligation(id_)
        self._known = known
        return known


async def recent_runs(client: Client) -> list[RunRecord]:
    """The last start of each, the newest first."""
    records = []
    for (text,) in (await client.query("runs", limit=_MOST_RUNS)).rows:
        try:
            records.append(msgspec.json.decode(text, type=RunRecord))
        except msgspec.DecodeError:
            continue  # Anyone can send a signal from this source.
    return records


async def read_report(client: Client, record: RunRecord) -> RunReport:
    return run_report(record, await RunReader(client, record.name).read())
