"""The reaction to each kind of signal."""

from collections.abc import Callable

from reactor.fold import on_progress, on_trouble, requests
from reactor.fold.ledger import Ledger
from reactor.fold.records import Fact
from signalstream.signal import SignalKind

REACTIONS: dict[SignalKind, Callable[[Ledger, Fact], None]] = {
    "received": requests.received,
    "queued": on_progress.queued,
    "delivered": on_progress.delivered,
    "ack_received": on_progress.ack_received,
    "answered": on_progress.answered,
    "closed": on_progress.closed,
    "stale": on_trouble.stale,
    "semantic_debt": on_trouble.semantic_debt,
    "delivery_failed": on_trouble.delivery_failed,
    "semantic_debt_reopened": on_trouble.semantic_debt_reopened,
}

_TIMESTAMPS: frozenset[SignalKind] = frozenset({"queued", "delivered", "ack_received"})


def depends_on_verdict(ledger: Ledger, fact: Fact) -> bool:
    """Whether the fact's effect could change with a verdict that is not logged yet."""
    signal = fact.entry
    if signal.thread not in ledger.awaiting_verdict or signal.kind in _TIMESTAMPS:
        return False
    # A plain close touches only a queued request, which a verdict leaves only after a follow-up.
    if (
        signal.kind == "closed"
        and signal.reason != "cancelled"
        and len(ledger.without_follow_up.get(signal.thread, ()))
        == len(ledger.awaiting_verdict[signal.thread])
    ):
        return False
    message = signal.message or (signal.id if signal.kind == "received" else None)
    if message is None:
        return True
    return any(
        r.state == "answered" and r.answers for r in ledger.on_message(signal.thread, message)
    )
