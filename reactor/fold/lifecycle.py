"""The moves that facts, attempts, deadlines and operators share, with all that follows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from reactor.fold import default_contract
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record
from reactor.fold.transitions import Event, Refused
from reactor.obligation import IN_REVIEW, WORK, Kind, obligation_id
from reactor.policy.durations import doubled

_BLOCKERS: dict[str, Literal["agent", "operator"]] = {
    "blocked_by_agent": "agent",
    "blocked_by_operator": "operator",
}


def is_claimable(ledger: Ledger, record: Record) -> bool:
    if record.awaits or record.released:
        return not record.awaits
    if record.kind not in WORK and (work := ledger.open.get(record.parent or "")):
        return work.claimable
    if record.too_old:
        return False
    mode = ledger.policy.sources.get(record.source, "always")
    is_overdue = not record.is_fresh or record.went_stale
    return mode == "always" or (mode == "on_debt" and is_overdue)


def refresh_claimable(ledger: Ledger, record: Record) -> None:
    if record.claimable != is_claimable(ledger, record):
        record.claimable = not record.claimable
        ledger.queues.offer(record)
        ledger.note(record, "freed" if record.claimable else "watched")
        for task in side_tasks_of(ledger, record):
            refresh_claimable(ledger, task)


def side_tasks_of(ledger: Ledger, work: Record) -> list[Record]:
    """The open reviews and reconciliations of a piece of work."""
    siblings = ledger.on_message(work.thread, work.message)
    return [r for r in siblings if r.parent == work.id and r.kind not in WORK and not r.chain]


def open_work(ledger: Ledger, work: Record, rule: str) -> None:
    if work.due is None:
        work.due = work.opened_at + ledger.policy.terms(work.agent).stale_after
    work.claimable = is_claimable(ledger, work)
    default_contract.bind(ledger, work)
    earlier = work.thread in ledger.threads and ledger.on_message(work.thread, work.message)
    ledger.add(work)
    ledger.schedule(work, "stale_at", work.due)
    ledger.note(work, rule)
    if earlier:
        adopt_side_tasks(ledger, work, earlier)
    if work.awaits or ledger.awaited:
        ledger.start_awaiting(work.id, work.awaits)
        ledger.stir(work)


def adopt_side_tasks(ledger: Ledger, work: Record, earlier: Sequence[Record]) -> None:
    """Ties the reviews and reconciliations that were opened before their work to it."""
    for task in earlier:
        if task.kind not in WORK and task.parent is None and task.about in (None, work.agent):
            task.parent, task.about, task.text = work.id, work.agent, work.text
            ledger.note(task, "work_found")
            if task.kind == "review":
                work.went_stale = True
                refresh_claimable(ledger, work)
            refresh_claimable(ledger, task)


def derived(parent: Record, role: str, **own: Any) -> Record:
    """An obligation on its parent's message. `role` makes its id, and `own` is the rest."""
    return Record(
        id=obligation_id(parent.thread, parent.message, role),
        thread=parent.thread,
        message=parent.message,
        text=parent.text,
        parent=parent.id,
        source=parent.source,
        priority=parent.priority,
        **own,
    )


def open_side_task(ledger: Ledger, work: Record, kind: Kind, reason: str, at: datetime) -> None:
    terms = ledger.policy.terms(work.agent)
    work.reviews += kind == "review"
    role = f"review {work.id} {work.reviews}" if kind == "review" else f"{kind} {work.agent}"
    task = derived(
        work,
        role,
        agent=terms.reviewer if kind == "review" else terms.ops,
        kind=kind,
        sender=work.sender,
        reason=reason,
        opened_at=at,
        claimable=work.claimable,
        about=work.agent,
        depth=work.depth,
        origin=work.origin,
    )
    ledger.add(task)
    ledger.note(task, f"{kind}_opened")
    ledger.note(work, f"{kind}_opened")


def open_review(ledger: Ledger, work: Record, reason: str, at: datetime) -> None:
    if work.kind in WORK and not any(task.kind == "review" for task in side_tasks_of(ledger, work)):
        open_side_task(ledger, work, "review", reason, at)


def is_attended(record: Record) -> bool:
    """Delegated, under a live lease, or awaiting its verdict or review: someone is on it."""
    return record.state in ("delegated", "reviewing") or bool(record.answers or record.child)


def go_stale(ledger: Ledger, work: Record, at: datetime) -> None:
    work.stale_at, work.went_stale = None, True
    ledger.note(work, "stale")
    refresh_claimable(ledger, work)
    open_review(ledger, work, "stale", at)


def become_debt(ledger: Ledger, record: Record, reason: str) -> None:
    was_fresh = record.is_fresh
    record.reason, record.debt_at = reason, None
    if record.kind == "request":
        record.kind = "semantic_debt"
    if was_fresh and not record.claimable:
        refresh_claimable(ledger, record)


def rest(ledger: Ledger, record: Record, event: Event, rule: str) -> None:
    """Moves an obligation to a state in which nobody is working on it."""
    recall_child(ledger, record, "recalled")
    ledger.move(record, event)
    ledger.note(record, rule)
    resume(ledger, record)
    if ledger.awaited:
        ledger.stir(record)


def resume(ledger: Ledger, record: Record) -> None:
    """Takes up the answers and deadlines that waited while the obligation was attended."""
    if record.answers:
        present_answer(ledger, record)
        return
    for name in ("debt_at", "stale_at"):
        if (moment := getattr(record, name)) is not None and moment <= ledger.now:
            ledger.schedule(record, name, moment)


def present_answer(ledger: Ledger, record: Record) -> None:
    if record.awaits:
        ledger.note(record, "answer_waits")
        return
    answer = record.answers[0]
    record.answer, record.answered_at, record.debt_at = answer.text, answer.at, None
    ledger.move(record, "answer")
    ledger.note(record, "answered")


def block(ledger: Ledger, record: Record, reason: str, rule: str) -> None:
    record.reason = reason
    rest(ledger, record, "block", rule)
    if ledger.rules > 3 and record.state == "blocked":
        record.blocked_by = _BLOCKERS.get(rule)


def has_attempts_left(ledger: Ledger, record: Record) -> bool:
    return record.attempts - record.forgiven < ledger.policy.terms(record.agent).max_attempts


def retry(ledger: Ledger, record: Record, rule: str) -> None:
    """After a failed attempt: back to the queue with backoff, or blocked at the limit."""
    terms = ledger.policy.terms(record.agent)
    spent = record.attempts - record.forgiven
    if not (has_attempts_left(ledger, record) or record.answers):
        ledger.note(record, rule)
        block(ledger, record, "attempts_exhausted", "attempts_exhausted")
        open_review(ledger, record, "attempts_exhausted", ledger.now)
        return
    rest(ledger, record, "requeue", rule)
    if record.state == "queued" and terms.retry_backoff:
        backoff = doubled(terms.retry_backoff, max(spent - 1, 0))
        ledger.schedule(record, "retry_at", ledger.now + backoff)


def hand_back(ledger: Ledger, record: Record, rule: str) -> None:
    """Ends a live attempt that was not the agent's failure, so it is not counted."""
    record.attempts -= 1
    record.reported = record.fence
    rest(ledger, record, "requeue", rule)


def check_delegation(ledger: Ledger, record: Record, to: str | None) -> str:
    if not to or not ledger.policy.knows(to):
        raise Refused("unknown_agent")
    if to == record.agent or to in record.chain or (record.is_approval and to == record.about):
        raise Refused("delegation_cycle")
    if record.depth + len(record.chain) >= ledger.policy.terms(record.agent).max_depth:
        raise Refused("delegation_too_deep")
    return to


def delegate(ledger: Ledger, parent: Record, to: str, note: str | None) -> Record:
    recall_child(ledger, parent, "recalled")
    parent.delegations += 1
    child = derived(
        parent,
        f"child {parent.id} {parent.delegations}",
        agent=to,
        kind="request" if parent.kind in WORK else parent.kind,
        sender=parent.agent,
        reason=None if parent.kind in WORK else parent.reason,
        opened_at=ledger.now,
        contract=parent.contract,
        due=parent.due if parent.due and parent.due > ledger.now else None,
        about=parent.about,
        note=note,
        exchanges=parent.exchanges,
        announced=parent.kind in WORK,
        released=True,
        inherited_baseline=parent.baseline or parent.inherited_baseline,
        chain=(*parent.chain, parent.agent),
        depth=parent.depth,
        origin=parent.origin,
    )
    parent.child, parent.delegated_to = child.id, to
    ledger.move(parent, "delegate")
    ledger.note(parent, "delegated")
    if child.kind in WORK:
        open_work(ledger, child, "delegated_here")
    else:
        ledger.add(child)
        ledger.note(child, "delegated_here")
    return child


def reopen(ledger: Ledger, final: Record, reason: str, at: datetime) -> Record:
    """Builds, and does not yet open, the obligation that follows a final one."""
    count = ledger.past(final.thread, final.message).counts[final.agent]
    return derived(
        final,
        f"reopened {count} {final.agent}",
        agent=final.agent,
        kind="reopened",
        sender=final.sender,
        reason=reason,
        opened_at=at,
        contract=final.contract,
        announced=final.announced,
        project=final.project,
        parent_thread=final.parent_thread,
        exchanges=final.exchanges,
        after=final.awaits,
        awaits=final.awaits,
    )


def complete(
    ledger: Ledger, record: Record, event: Event, rule: str, at: datetime
) -> Record | None:
    """Returns the work that was waiting for this review, if there is any."""
    record.reason = None
    ledger.counts.completed += 1
    parent = _end(ledger, record, event, rule, at)
    if parent and not parent.is_in_review:
        parent.criteria, parent.review_rounds = record.criteria, record.review_rounds
        parent.answer, parent.answered_at = record.answer, record.answered_at
        parent.evidence, parent.verdict = record.evidence, record.verdict
        return complete(ledger, parent, "child_completed", "child_completed", at)
    return parent


def suppress(ledger: Ledger, record: Record, reason: str, rule: str, at: datetime) -> None:
    record.reason = reason
    ledger.counts.suppressed += 1
    parent = _end(ledger, record, "suppress", rule, at)
    if parent and parent.is_in_review:
        block(ledger, parent, "unreviewed", "unreviewed")
    elif parent:
        parent.note = f"{record.agent} did not do the work that was delegated to it: {reason}"
        retry(ledger, parent, "child_suppressed")


def _end(ledger: Ledger, record: Record, event: Event, rule: str, at: datetime) -> Record | None:
    """Returns the parent that was waiting on this obligation, if there is one."""
    if record.child:
        recall_child(ledger, record, "resolved" if event == "accept" else "parent_suppressed")
    record.ended_at = at if at > record.opened_at else record.opened_at
    record.diff = record.before_doubt = None
    ledger.move(record, event)
    ledger.note(record, rule)
    if record.thread not in ledger.threads:
        return None
    for task in side_tasks_of(ledger, record):
        suppress(ledger, task, "resolved", "work_ended", at)
    parent = ledger.open.get(record.parent or "")
    if parent and parent.kind in WORK and record.is_approval and parent.stale_at is None:
        # It went stale while this stood in the way of any other review.
        ledger.schedule(parent, "stale_at", parent.due or ledger.now)
    if parent and parent.child == record.id:
        parent.child = None
        return parent
    if parent and parent.kind in WORK and record.kind == "review" and not record.is_approval:
        interval = doubled(ledger.policy.terms(parent.agent).stale_after, parent.reviews)
        if parent.stale_at is None or record.ended_at + interval < parent.stale_at:
            ledger.schedule(parent, "stale_at", record.ended_at + interval)
        ledger.note(parent, "review_ended")
    return None


def recall_child(ledger: Ledger, parent: Record, reason: str) -> None:
    child = ledger.open.get(parent.child or "")
    parent.child = parent.delegated_to = None
    if child and parent.reason == IN_REVIEW:
        parent.reason = None
    if child:
        rule = (
            "review_withdrawn" if parent.kind in WORK and child.is_approval else "delegation_ended"
        )
        suppress(ledger, child, reason, rule, ledger.now)
