"""A panel: one query, and its rows."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from reactor.client.client import Client
from reactor.obligation import Obligation
from signalstream.errors import BadInput


@dataclass
class Panel:
    query: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    """A query that passes a limit fails its own panel, and leaves the others standing."""

    @property
    def obligations(self) -> list[Obligation]:
        return [msgspec.json.decode(row["record"], type=Obligation) for row in self.rows]


async def load(client: Client, query: str) -> Panel:
    try:
        return Panel(query, await client.sql(query))
    except BadInput as error:
        return Panel(query, error=str(error))
