"""What the screens ask of the reactor: never more than a page."""

from datetime import datetime
from typing import TypeVar

import msgspec

from reactor.client.client import Client
from reactor.obligation import Kind, State

T = TypeVar("T")

PAGE_SIZE = 100


class Owed(msgspec.Struct):
    id: str
    agent: str
    kind: Kind
    state: State
    reason: str | None
    claimable: bool
    opened_at: datetime
    text: str | None
    awaits_others: bool


class Heard(msgspec.Struct):
    number: int
    logged_at: datetime
    kind: str
    sender: str | None
    recipients: list[str]
    thread: str
    message: str | None
    id: str | None
    text: str | None


async def queue_page(client: Client, agent: str, page: int) -> list[Owed]:
    offset = page * PAGE_SIZE
    return await _ask(client, "queue_page", Owed, agent=agent, limit=PAGE_SIZE, offset=offset)


async def debts_page(client: Client, page: int) -> list[Owed]:
    return await _ask(client, "debts_page", Owed, limit=PAGE_SIZE, offset=page * PAGE_SIZE)


async def newest_signals(client: Client) -> list[Heard]:
    (found,) = await _ask(client, "signal_floor", dict[str, int], limit=PAGE_SIZE)
    return await _ask(client, "newest_signals", Heard, floor=found["floor"], limit=PAGE_SIZE)


async def concerned(client: Client, signal: Heard) -> str | None:
    message = signal.message or (signal.id if signal.kind == "received" else None)
    found = await _ask(client, "concerned", dict[str, str], thread=signal.thread, message=message)
    return found[0]["id"] if found else None


async def _ask(client: Client, name: str, row: type[T], **values: str | int | None) -> list[T]:
    table = await client.query(name, **values)
    return [msgspec.convert(found, row) for found in table.as_objects()]
