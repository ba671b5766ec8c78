"""A panel: one query, its values and its rows."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from reactor.client.client import Client
from reactor.obligation import Obligation
from reactor.protocol import Values
from reactor.reads import (
    GetTable,
)
from reactor.sql import HEALTH, PAGES
from signalstream.errors import BadInput


@dataclass
class Panel:
    query: str
    values: Values = field(default_factory=dict)
    rows: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    """A query that passes a limit fails its own panel, and leaves the others standing."""

    @property
    def obligations(self) -> list[Obligation]:
        return [msgspec.json.decode(row["record"], type=Obligation) for row in self.rows]


async def load(client: Client, name: str, **values: str | int | None) -> Panel:
    return await _filled(client, Panel(PAGES[name], dict(values)), None)


async def load_health(client: Client, name: str, limit: int | None = None) -> Panel:
    return await _filled(client, Panel(HEALTH[name].sql), limit)


async def _filled(client: Client, panel: Panel, limit: int | None) -> Panel:
    try:
        panel.rows = (await client.read(GetTable(panel.query, panel.values, limit))).as_objects()
    except BadInput as error:
        panel.error = str(error)
    return panel
