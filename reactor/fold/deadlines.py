"""What happens when log time passes a deadline."""

from collections.abc import Callable

from reactor.fold import attempts, lifecycle
from reactor.fold.agenda import Deadline
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record


def _ack_grace_passed(ledger: Ledger, work: Record) -> None:
    if lifecycle.is_attended(work):
        return
    work.debt_at = None
    standing = work.reason
    lifecycle.become_debt(ledger, work, "ack_without_answer")
    if work.state == "blocked":
        work.reason = standing
    ledger.note(work, "ack_grace_passed")


def _backoff_passed(ledger: Ledger, record: Record) -> None:
    record.retry_at = None
    ledger.queues.offer(record)
    ledger.note(record, "backoff_passed")


def _due_passed(ledger: Ledger, work: Record) -> None:
    if not lifecycle.is_attended(work):
        lifecycle.go_stale(ledger, work, ledger.now)


# A deadline that passes while its work is attended stays set; `lifecycle.resume` takes it up.
ON_DEADLINE: dict[Deadline, Callable[[Ledger, Record], None]] = {
    "debt_at": _ack_grace_passed,
    "lease_until": attempts.expire,
    "retry_at": _backoff_passed,
    "stale_at": _due_passed,
}
