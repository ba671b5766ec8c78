"""The reaction to `received`."""

from msgspec.structs import replace

from reactor.fold import (
    continuation,
    lifecycle,
    matching,
    nesting,
    occurrences,
    on_progress,
    verdicts,
    watching,
)
from reactor.fold.default_contract import contract_for
from reactor.fold.ledger import Ledger
from reactor.fold.occurrences import SCHEDULE
from reactor.fold.records import Fact, FollowUp, Record
from reactor.obligation import FINAL, WORK, obligation_id, request_id
from signalstream.run_fields import text_field
from signalstream.signals import WITHIN, Contract


def received(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    thread, message = signal.thread, signal.message or signal.id
    if thread in ledger.threads and (work := continuation.continued_work(ledger, fact, message)):
        continuation.join(ledger, work, new_work(ledger, fact, message, work.agent), signal)
        adopt_orphans(ledger, thread, message)
        return
    if thread in ledger.threads and not watching.is_relayed(ledger, signal):
        if thread in ledger.awaiting_input or thread in ledger.awaiting_verdict:
            _follow_up(ledger, fact, message)
        watching.requester_wrote(ledger, fact, message)
    to = signal.to
    for agent in (to,) if type(to) is str else matching.recipients_or_any(signal):
        if agent is not None and ledger.policy.knows(agent):
            _request(ledger, fact, message, agent)
        else:
            misaddressed(ledger, fact, message, agent)
    if ledger.waiting.orphans:
        adopt_orphans(ledger, thread, message)
    if ledger.early_answers:
        on_progress.take_early_answer(ledger, fact)


def misaddressed(ledger: Ledger, fact: Fact, message: str, agent: str | None) -> None:
    """The reconciliation stands in for the request, so only one that is still queued will do."""
    signal, reason = fact.entry, "unknown_recipient"
    known = ledger.ever_on_message(signal.thread, message)
    side_tasks = [r for r in known if r.kind == "reconciliation" and not r.chain]
    own_id = obligation_id(signal.thread, message, f"misaddressed {agent or ''}")
    if any(task.id == own_id or (task.announced and task.about == agent) for task in side_tasks):
        return
    for task in side_tasks:
        if task.about == agent and task.parent is None and task.state == "queued":
            task.announced, task.reason, task.text = True, reason, signal.text or task.text
            ledger.changes.obligations[task.id] = task
            return
    task = matching.lone_side_task(ledger, fact, message, agent, "reconciliation", reason)
    task.id, task.announced = own_id, True
    ledger.add(task)
    ledger.note(task, "reconciliation_opened")


def adopt_orphans(ledger: Ledger, thread: str, message: str) -> None:
    if ledger.waiting.adopt(thread, message):
        ledger.threads_to_resume.append(thread)


def new_work(ledger: Ledger, fact: Fact, message: str, agent: str) -> Record:
    signal = fact.entry
    work = Record(
        id=request_id(signal.thread, message, agent),
        agent=agent,
        kind="request",
        thread=signal.thread,
        message=message,
        sender=signal.sender,
        text=signal.text,
        opened_at=fact.at,
        source=signal.source,
        contract=signal.contract,
        priority=signal.priority,
        due=signal.due,
        too_old=matching.is_too_old(ledger, fact, agent),
    )
    if signal.unknown and ledger.rules > 2:
        work.project = text_field(signal, "project")
        work.parent_thread = text_field(signal, "parent_thread")
    return work


def _request(ledger: Ledger, fact: Fact, message: str, agent: str) -> None:
    work = new_work(ledger, fact, message, agent)
    work.announced = True
    if fact.entry.after_obligations:
        work.after = work.awaits = tuple(dict.fromkeys(fact.entry.after_obligations))
    ended = ledger.history.on_message(work.thread, message)
    if work.id in ledger.open or (ended and any(record.id == work.id for record in ended)):
        known = [*ledger.on_message(work.thread, message), *ended]
        _announce(ledger, work, [r for r in known if r.agent == agent and r.kind in WORK])
    elif work.source == SCHEDULE and ledger.rules > 3 and fact.entry.expects_reply:
        occurrences.open_or_join(ledger, work)
    elif fact.entry.expects_reply and not fact.entry.unknown:
        lifecycle.open_work(ledger, work, "received")
    elif fact.entry.expects_reply and not watching.is_relayed(ledger, fact.entry):
        watching.note_request(ledger, work, fact.entry)
        is_complaint = watching.take_as_complaint(ledger, work, fact.entry)
        lifecycle.open_work(ledger, work, "complained" if is_complaint else "received")
        if ledger.rules > 2 and (within := text_field(fact.entry, WITHIN)):
            nesting.adopt(ledger, work, within)
    else:
        earlier = ledger.on_message(work.thread, message)
        ledger.add(work)
        if earlier:
            # A notice cannot be stale, but it can still have failed to arrive.
            lifecycle.adopt_side_tasks(ledger, work, [r for r in earlier if r.kind == "review"])
        lifecycle.suppress(ledger, work, "no_reply_expected", "received", fact.at)


def _announce(ledger: Ledger, request: Record, known: list[Record]) -> None:
    """The request itself, after a `semantic_debt` signal has already opened its work."""
    known = [record for record in known if not record.chain]
    if any(record.announced for record in known):
        return
    work = max(known, key=lambda record: (record.state not in FINAL, record.number))
    contract = contract_for(ledger, work, request.contract)
    is_new_contract = request.contract not in (None, Contract()) and contract != work.contract
    if work.state not in FINAL:
        _supply(ledger, work, request)
    elif work.state == "completed" and is_new_contract:
        final = replace(request, id=work.id)
        at = max(work.ended_at or ledger.now, request.opened_at)
        reopened = lifecycle.reopen(ledger, final, "contract_arrived", at)
        reopened.too_old, reopened.due = request.too_old, request.due
        lifecycle.open_work(ledger, reopened, "reopened")


def _supply(ledger: Ledger, work: Record, request: Record) -> None:
    work.announced, work.priority = True, request.priority
    work.text, work.sender = request.text or work.text, request.sender or work.sender
    if work.kind != "reopened":
        work.opened_at = min(work.opened_at, request.opened_at)
        ledger.open_threads.pop(work.thread, None)
    if request.due and not work.went_stale:
        work.due = request.due
        ledger.schedule(work, "stale_at", request.due)
    ledger.queues.offer(work)
    ledger.note(work, "received")
    if request.awaits:
        _supply_dependencies(ledger, work, request.awaits)
    contract = contract_for(ledger, work, request.contract)
    if request.contract is not None and contract != work.contract:
        work.contract, work.baseline = contract, None
        ledger.revise(work)
        # Whoever is on it was never told this contract.
        if work.state == "reviewing":
            lifecycle.hand_back(ledger, work, "contract_arrived")
        elif work.child:
            lifecycle.rest(ledger, work, "requeue", "contract_arrived")


def _supply_dependencies(ledger: Ledger, work: Record, causes: tuple[str, ...]) -> None:
    work.after = work.awaits = causes
    ledger.start_awaiting(work.id, causes)
    ledger.acyclic.clear()
    ledger.stir(work)
    if work.state == "reviewing":
        lifecycle.hand_back(ledger, work, "released")
    elif work.state in ("delegated", "answered"):
        lifecycle.rest(ledger, work, "requeue", "received")
    lifecycle.refresh_claimable(ledger, work)


def _follow_up(ledger: Ledger, fact: Fact, message: str) -> None:
    """The requester's next message to an agent ends that agent's wait for input."""
    signal = fact.entry

    def is_followed(work: Record) -> bool:
        return (
            work.kind in WORK
            and work.message != message
            and work.sender == signal.sender
            and matching.addressed(signal, work.agent)
            and (work.answered_at or work.opened_at) <= fact.at
        )

    for _, work in sorted(ledger.awaiting_input.get(signal.thread, {}).items()):
        if work.state == "blocked" and is_followed(work):
            verdicts.end_wait_for_input(ledger, work, FollowUp(fact.at, signal.text))
    # A reply that is still being judged may turn out to have been a question.
    without_follow_up = ledger.without_follow_up.get(signal.thread, {})
    for work in [work for work in without_follow_up.values() if is_followed(work)]:
        work.follow_up = FollowUp(fact.at, signal.text)
        ledger.changes.obligations[work.id] = without_follow_up.pop(work.id)
