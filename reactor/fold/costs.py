"""What runs cost: charged to the obligation, and to the agent's day."""

from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from omega.usage import read_usage
from reactor.fold.ledger import Ledger
from reactor.fold.records import Limits, Record
from reactor.obligation import FINAL
from signalstream.entries import Verdict
from signalstream.signals import Signal, Usage


def usage_of(signal: Signal) -> Usage | None:
    given = signal.unknown.get("usage") if signal.unknown else None
    if isinstance(given, str):  # a spreadsheet's cell
        try:
            given = msgspec.json.decode(given)
        except (msgspec.DecodeError, RecursionError):
            return None
    if not isinstance(given, dict):
        return None
    return read_usage(given, given.get("model"), given.get("usd"))


def charge(ledger: Ledger, record: Record, usage: Usage | None, at: datetime) -> Usage | None:
    """Returns it with its price."""
    if usage is None or ledger.rules < 3:
        return None
    if usage.usd is None and (price := ledger.policy.price_of(usage.model)):
        usage = replace(usage, usd=price.of(usage))
    if record.state not in FINAL:
        record.usage = record.usage.plus(usage) if record.usage else usage
        ledger.changes.obligations[record.id] = record
    if at.astimezone(UTC).date() == ledger.now.date():
        own = _today(ledger, record.agent)
        own.today = usage.plus(own.today)
        own.unpriced = (usage.model or "an unnamed model") if usage.usd is None else None
        if record.origin and record.origin.agent != record.agent:
            asker = _today(ledger, record.origin.agent)
            asker.passed_on = usage.plus(asker.passed_on)
    return usage


def note_refusal(record: Record, verdict: Verdict, usage: Usage | None) -> None:
    if usage and verdict.error not in (None, "needs_input"):
        record.refused_usage = usage.plus(record.refused_usage)


def spent_today(limits: Limits, now: datetime) -> Usage:
    """With what the agent's requests to others cost."""
    if limits.day != now.date():
        return Usage()
    return (limits.today or Usage()).plus(limits.passed_on)


def _today(ledger: Ledger, agent: str) -> Limits:
    limits = ledger.limits.setdefault(agent, Limits())
    if limits.day != ledger.now.date():
        limits.day = ledger.now.date()
        limits.today = limits.passed_on = limits.unpriced = None
    return limits
