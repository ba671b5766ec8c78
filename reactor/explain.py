"""Why an obligation is as it is, and what would close it now."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import msgspec

from omega.demands import A_REAL_ANSWER, contract_in_words
from omega.review import FORM
from reactor.fold.costs import usage_of
from reactor.fold.records import Logged
from reactor.obligation import WORK, Kind, Obligation, State, routing_of
from signalstream.entries import Entry
from signalstream.signals import Contract, Signal, Usage
from signalstream.wire import entry_fields

RULES = {
    "received": "The request was received.",
    "queued": "The host queued the message.",
    "delivered": "The host delivered the message.",
    "acked": "The agent acknowledged it. That closes nothing.",
    "ack_grace_passed": "It was acknowledged, and no answer followed in time (ack_grace).",
    "answered": "The agent answered.",
    "answer_waits": "An answer arrived, and waits for an attempt, a verdict or other work.",
    "answer_from_another": "An answer came, but its `from` is not the agent who owes.",
    "answer_predates_reopening": "An answer came that is no later than the reopening.",
    "review_predates_answer": "A review came that is older than the answer under review.",
    "answer_predates_request": "An answer came that names no `message`, and is dated too early.",
    "clock_corrected": "The log's clock had run ahead, so its times were put right.",
    "accepted": "The verdict accepted the answer.",
    "rejected": "The verdict rejected the answer.",
    "interrupted": "The requester stopped the run. That is no fault of the agent's.",
    "unverifiable": "The answer could not be verified.",
    "unsure": "The verdict found no fault in the answer, and no reason to accept it.",
    "closed": "The thread was closed. That completes nothing.",
    "semantic_debt": "A source reported it as a debt.",
    "stale": "It went stale.",
    "stale_but_attended": "A source reported it stale, but someone was on it.",
    "delivery_failed": "The message could not be delivered.",
    "review_opened": "A review was opened.",
    "review_ended": "Its review ended with the work still open, so another will follow.",
    "reconciliation_opened": "A reconciliation was opened.",
    "message_arrived": "The message reached its recipient after all.",
    "work_found": "The request that it concerns arrived.",
    "work_ended": "The work that it concerns ended.",
    "reopened": "Work that had ended was reopened.",
    "complained": "The requester said that work which had completed was not done.",
    "requester_moved_on": "The requester saw that it was not done, and asked for something else.",
    "work_went_on": "The agent went on working in a later turn, which may have delivered it.",
    "copy_has_no_reply": "It was read from a copy that may have been saved before the reply.",
    "copy_went_on": "A later copy of the conversation showed what an earlier one left out.",
    "relayed": "The host or another agent sent a message, and the agent went on with it.",
    "contract_arrived": "The request arrived with a contract, so the work starts again under it.",
    "requester_replied": "The requester wrote again.",
    "joined": "Another occurrence of its schedule, which nobody had begun, holds the work.",
    "continues_work": "It goes on with an earlier request, which holds the work.",
    "replied": "An operator replied to its question.",
    "answer_judged_by_hook": "An answer came that its host's hook has already judged.",
    "freed": "Duty loops may now claim it.",
    "watched": "It is now only watched.",
    "claimed": "An attempt began.",
    "baseline": "The workspace's baseline was logged.",
    "lease_expired": "The attempt went silent, and its lease expired.",
    "released": "The attempt was handed back, and does not count.",
    "runner_paused": "The runner could not work, and paused. The attempt does not count.",
    "limited": "The agent met a usage or rate limit, and rests. The attempt does not count.",
    "stopped": "The attempt had lost its lease, and its agent was stopped.",
    "asked_within": "It was asked for from inside an attempt, and counts as that work's child.",
    "asked_too_deep": "Work has been passed on more than max_depth times, so a person must look.",
    "asked_over_budget": "The work that led to it has spent its budget, so a person must look.",
    "refunded": "The runner itself was failing, so its failed attempts do not count.",
    "backoff_passed": "The wait before the next attempt is over.",
    "attempts_exhausted": "It has had its max_attempts.",
    "late_report": "A report came after its lease had ended, and changed nothing.",
    "report_refused": "A report was refused.",
    "blocked_by_agent": "The agent blocked it.",
    "suppressed_by_agent": "The agent suppressed it.",
    "delegated": "It was delegated.",
    "delegated_here": "It was delegated to this agent.",
    "delegation_ended": "The obligation it was delegated from no longer waits for it.",
    "delegation_cycle": "A delegation was refused: that agent has already held this work.",
    "delegation_too_deep": "A delegation was refused: the chain would pass max_depth.",
    "unknown_agent": "A delegation was refused: the recipient is unknown.",
    "child_completed": "The agent it was delegated to completed it.",
    "child_suppressed": "The agent it was delegated to did not do it.",
    "review_asked": "The work was found sound, and waits for its contract's reviewer.",
    "answer_during_review": "An answer came while an earlier one was in review, and is not judged.",
    "approved": "The reviewer approved what it saw.",
    "review_withdrawn": "The work no longer waits for this review.",
    "unreviewed": "Its review ended with no verdict, so nothing is approved.",
    "waits_in_queue": "It only waits in a queue, so it is not stale yet.",
    "dependency_met": "Work that it waited for has completed.",
    "dependency_stuck": "Work that it waits for cannot complete as things stand.",
    "dependency_resumed": "The work that it waits for is moving again.",
    "released_by_operator": "An operator released it from its dependencies.",
    "goal_broken": "A goal's check failed, so this was opened to repair it.",
    "goal_damped": "Its goal may spend no more runs on it.",
    "goal_withdrawn": "Its goal holds again, or was paused or dropped.",
    "blocked_by_operator": "An operator blocked it.",
    "requeued_by_operator": "An operator requeued it.",
    "suppressed_by_operator": "An operator suppressed it.",
    "reopened_by_operator": "An operator reopened it.",
}

VERDICT_RULES = frozenset({"accepted", "rejected", "interrupted", "unverifiable", "unsure"})


class Step(msgspec.Struct):
    at: datetime
    """Log time."""
    rule: str
    says: str
    kind: Kind
    state: State
    reason: str | None
    sequence: int | None = None
    """The log message that caused it; None for a deadline."""
    entry: dict[str, Any] | None = None
    refusal: str | None = None
    usage: Usage | None = None
    """What the run that it reports cost."""


class Explanation(msgspec.Struct):
    obligation: Obligation
    steps: list[Step]
    related: list[Obligation]
    """The other obligations on the same message."""
    closes_when: list[str]
    route: str | None = None
    """The latest attempt's, from the log; None before one has reported."""
    route_reason: str | None = None
    expected_route: str | None = None
    """In words, for the attempt under way or the next, if a duty loop with isolation makes it."""


def is_question(rule: str, reason: str | None) -> bool:
    """A verdict files a question among the rejections, though it is no fault."""
    return (rule, reason) == ("rejected", "needs_input")


def sentence_of(rule: str, reason: str | None) -> str:
    return "The agent asked a question." if is_question(rule, reason) else RULES[rule]


def steps_of(
    rows: Iterable[tuple[Any, ...]], entries: Mapping[int, Logged[Signal | Entry]]
) -> list[Step]:
    steps = []
    for number, at, rule, kind, state, reason in rows:
        step = Step(at, rule, sentence_of(rule, reason), kind, state, reason)
        if logged := entries.get(number):
            step.sequence, step.entry = logged.sequence, entry_fields(logged.entry)
            if logged.result:
                step.refusal, step.usage = logged.result.refusal, logged.result.usage
            elif isinstance(logged.entry, Signal) and rule in ("answered", "closed"):
                step.usage = usage_of(logged.entry)
        steps.append(step)
    return steps


def routes(obligation: Obligation, steps: list[Step]) -> tuple[str | None, str | None, str | None]:
    """The last three fields of an explanation."""
    expected = routing_of(obligation).says if obligation.state in ("queued", "reviewing") else None
    for step in reversed(steps):
        if step.entry and step.entry.get("type") == "report" and "route" in step.entry:
            return step.entry["route"], step.entry.get("route_reason"), expected
    return None, None, expected


def closes_when(obligation: Obligation) -> list[str]:
    short, agent = obligation.id[:8], obligation.agent
    if obligation.continues:
        return [f"Its work is that of {obligation.continues[:8]}, which it goes on with."]
    if obligation.ended_at is not None:
        again = (
            f" `reactor reopen {short}` opens the work again." if obligation.kind in WORK else ""
        )
        return [f"Nothing: it is {obligation.state}, which is final.{again}"]
    if obligation.state == "delegated":
        ways = [f"{obligation.delegated_to} completes the obligation that was delegated to it."]
    elif obligation.is_approval:
        ways = [f"{agent} answers with {FORM}."]
    else:
        wanted = contract_in_words(obligation.contract or Contract()) or [A_REAL_ANSWER]
        ways = [f"{agent} gives an answer that is accepted. {' '.join(wanted)}"]
    ways += _first_step(obligation)
    if obligation.kind not in WORK and obligation.reason != "unknown_recipient":
        arrives = ", or its message arrives" if obligation.kind == "reconciliation" else ""
        ways.append(f"The work that it concerns ends{arrives}.")
    accept = f"`reactor accept {obligation.as_seen} --reason …`"
    if obligation.is_unsure:
        ways.append(f"An operator reads the reply, and finds the work done: {accept}.")
    elif obligation.is_approval:
        accept = f"`reactor accept {(obligation.parent or '')[:8]} --reason …`"
        ways.append(f"An operator accepts the work without a review: {accept}.")
    elif obligation.verdict and obligation.verdict.evidence:
        ways.append(f"An operator accepts it as it is: {accept}.")
    elif obligation.asks and obligation.verdict and (obligation.answer or "").strip():
        ways.append(f"An operator finds the work done as it is: {accept}.")
    elif obligation.verdict and (obligation.answer or "").strip():
        ways.append(f"An operator overrules the refusal: {accept}.")
    suppress = f"`reactor suppress {obligation.as_seen} --reason …`"
    return [*ways, f"An operator ends it unmet: {suppress}."]


def _first_step(obligation: Obligation) -> list[str]:
    requeue = f"`reactor requeue {obligation.as_seen} --reason …`"
    if obligation.awaits:
        causes = ", ".join(cause[:8] for cause in obligation.awaits)
        release = f"`reactor release {obligation.id[:8]} --reason …`"
        return [f"First {causes} must complete, unless an operator runs {release}."]
    if obligation.is_in_review:
        waited = obligation.review_rounds[-1]
        return [f"It waits for {waited.reviewer}'s review, {waited.obligation[:8]}."]
    if obligation.is_approved and obligation.state == "queued":
        return [f"It is approved, and {obligation.agent}'s duty loop will land it."]
    if obligation.state == "reviewing":
        return [f"Attempt {obligation.attempts} is under way, held by {obligation.holder}."]
    reply = f"`reactor reply {obligation.as_seen} TEXT`"
    if obligation.state == "blocked" and obligation.reason == "needs_input":
        return [f"It waits for {reply}, or {obligation.sender}'s next message in the thread."]
    if obligation.question:
        return [f"It waits for {reply}, or {requeue}."]
    if obligation.state == "blocked" or obligation.reason == "unverifiable":
        return [f"No duty loop will try it again before {requeue}."]
    if obligation.state == "queued" and not obligation.claimable:
        return [f"It is only watched: no duty loop will claim it before {requeue}."]
    if obligation.is_unsure and obligation.state == "queued":
        return ["A duty loop will ask once more for a plain result."]
    if obligation.retry_at:
        return [f"A duty loop can try again from {obligation.retry_at:%Y-%m-%d %H:%M:%S} UTC."]
    return []
