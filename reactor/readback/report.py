"""What a readback finds."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from reactor.fold.ledger import Ledger
from reactor.fold.records import Result
from reactor.forecast.cases import WorkSteps
from reactor.obligation import WORK, Obligation
from reactor.readback.batch import BadLine


class PastEvents(msgspec.Struct, gc=False):
    ack: str | None = None
    """The words of its latest ACK that had any."""
    rejections: tuple[str, ...] = ()
    """The error of each rejected reply, mended or not."""


PAST_RULES = frozenset({"acked", "rejected"})


def follow(steps: Iterable[tuple[str, str, str | None, str | None]]) -> dict[str, PastEvents]:
    """Each step is an obligation's id, the rule, the reason it left, and its signal's text."""
    pasts: dict[str, PastEvents] = {}
    for obligation, rule, reason, text in steps:
        if rule == "rejected":
            pasts.setdefault(obligation, PastEvents()).rejections += (reason or "rejected",)
        elif text:
            pasts.setdefault(obligation, PastEvents()).ack = text
    return pasts


class Summary(msgspec.Struct):
    signals: int
    duplicates: int
    rejected: int
    orphans: int
    open: int
    completed: int
    unsure: int
    """The open work that needs a look."""


class Readback(msgspec.Struct, kw_only=True):
    as_of: datetime
    summary: Summary
    obligations: list[Obligation] | msgspec.UnsetType = msgspec.UNSET
    """In the order they were opened. Left out of a summary."""
    rejected: list[BadLine]
    evidence: dict[str, int] = {}
    """The completed obligations, by grade."""
    pasts: dict[str, PastEvents] = {}
    """By obligation, for those that have one. Left out of a summary."""
    works: list[WorkSteps] = []
    """With their steps, for a forecast. Only if they were asked for."""
    corrected: list[Result] = []
    """What became of each correction that was about one of these threads."""


def summarise(ledger: Ledger, rejected: int) -> Summary:
    counts = ledger.counts
    return Summary(
        signals=counts.signals,
        duplicates=counts.duplicates,
        rejected=rejected,
        orphans=len(ledger.waiting.orphans),
        open=len(ledger.open),
        completed=counts.completed,
        unsure=sum(r.needs_a_look and r.kind in WORK for r in ledger.open.values()),
    )
