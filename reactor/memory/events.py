"""Reads events out of the store, with their secrets masked."""

from collections.abc import Sequence
from typing import Any

import msgspec

from reactor.memory.shapes import MemoryEvent
from reactor.store.database import Database
from reactor.store.pages import json_array
from reactor.store.store_history import by_numbers, read_records
from signalstream.entries import Verdict
from signalstream.redaction import Redactor

# The fold's rules that make an event, and the outcome that each stands for.
OUTCOMES = {
    "accepted": "accepted",
    "rejected": "rejected",
    "interrupted": "interrupted",
    "unverifiable": "unverifiable",
    "unsure": "unsure",
    "lease_expired": "lease_expired",
    "blocked_by_agent": "blocked",
    "suppressed_by_agent": "suppressed",
    "delegated": "delegated",
}
EVERY_RULE = json_array(list(OUTCOMES))
SUCCESSES = json_array(["accepted"])
FAILURES = json_array(["rejected", "lease_expired"])
SETBACKS = json_array([rule for rule in OUTCOMES if rule != "accepted"])

_READ, _SHOWN = 4000, 240


class _Cause(msgspec.Struct, gc=False):
    """What a report, a judgement or an operator's action says of its event."""

    verdict: Verdict | None = None
    reason: str | None = None
    constraints: list[str] = []


_read_cause = msgspec.json.Decoder(_Cause).decode


def excerpt(text: str | None, redactor: Redactor) -> str:
    """One short line. It is masked before it is cut, so that no secret is left in part."""
    if text and len(text) > _READ:
        text = text[:_READ].rpartition(" ")[0] or text[:_READ]
    line = " ".join(redactor.text(text or "").split())
    return line if len(line) <= _SHOWN else f"{line[:_SHOWN]}…"


def read_events(
    database: Database, steps: Sequence[tuple[Any, ...]], redactor: Redactor
) -> list[MemoryEvent]:
    records = read_records(database, (step[1] for step in steps))
    entries = dict(by_numbers(database, "event_entries", (step[2] for step in steps if step[2])))
    events = []
    for step, number, entry, at, rule in steps:
        record = records[number]
        cause = _read_cause(entries[entry]) if entry in entries else _Cause()
        verdict = cause.verdict or (record.verdict if rule == "accepted" else None)
        event = MemoryEvent(
            step=step,
            at=at,
            agent=record.agent,
            thread=redactor.text(record.thread),
            obligation=record.id,
            task=excerpt(record.text, redactor),
            outcome=OUTCOMES[rule],
            detail=excerpt(verdict.detail if verdict else cause.reason, redactor) or None,
            constraints=[redactor.text(name) for name in cause.constraints],
        )
        if verdict:
            event.evidence, event.error = verdict.evidence, verdict.error
            event.files = [redactor.text(path) for path in _touched(verdict.receipt or {})]
        events.append(event)
    return events


def _touched(receipt: dict[str, Any]) -> list[str]:
    def listed(key: str) -> list[dict[str, Any]]:
        items = receipt.get(key)
        return [i for i in items if isinstance(i, dict)] if isinstance(items, list) else []

    changed = [item for item in listed("changed") if item.get("by") == "this_work"]
    met = [
        item
        for item in listed("targets")
        if item.get("result") == "met" and item.get("before") != item.get("after")
    ]
    return list(dict.fromkeys(str(item.get("path")) for item in [*met, *changed]))
