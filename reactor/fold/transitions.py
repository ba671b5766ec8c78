"""Every way an obligation's state can change, and every reason to refuse an entry.

An ACK is not an event here, so it cannot end anything. Only two events lead to `completed`:
an accepted verdict, and the completion of a delegated child, which took one itself.
"""

from typing import Literal

from reactor.obligation import State
from signalstream.errors import ReactorError

Event = Literal[
    "claim", "answer", "accept", "requeue", "block", "delegate", "child_completed", "suppress"
]

_WHILE_OPEN: dict[Event, State] = {
    "answer": "answered",
    "requeue": "queued",
    "block": "blocked",
    "suppress": "suppressed",
}
TRANSITIONS: dict[State, dict[Event, State]] = {
    "queued": {**_WHILE_OPEN, "delegate": "delegated", "claim": "reviewing"},
    "reviewing": {**_WHILE_OPEN, "delegate": "delegated"},
    "answered": {**_WHILE_OPEN, "delegate": "delegated", "accept": "completed"},
    "blocked": {**_WHILE_OPEN, "delegate": "delegated"},
    "delegated": {**_WHILE_OPEN, "child_completed": "completed"},
    "completed": {},
    "suppressed": {},
}

Refusal = str
"""A key of `REFUSALS`."""

REFUSALS: dict[Refusal, str] = {
    "unknown_obligation": "There is no such obligation. `reactor queue --all` lists them.",
    "not_yours": "Another agent owes it. Only that agent can claim or report on it.",
    "already_final": "It has ended. `reactor reopen` opens the work again.",
    "already_claimed": "Another holder has a live lease on it. Wait for that attempt to end.",
    "not_queued": "It is not queued. `reactor requeue` puts it back in the queue.",
    "not_claimable": "It is only watched. `reactor requeue` hands it to a duty loop.",
    "backing_off": "It is waiting to be retried. `reactor requeue` ends the wait.",
    "paused": "The agent is paused. `reactor health` says why, and `reactor resume` ends it.",
    "over_budget": "The agent has spent this hour's attempts. Wait, or raise its `budget`.",
    "over_daily_limit": "The agent has spent today's limit. Wait for 00:00 UTC, or raise it.",
    "resting": "The agent is waiting out a usage or rate limit. `reactor resume` ends the wait.",
    "stale_fence": "This is not its latest attempt. Stop working on it.",
    "lease_lost": "The lease has expired or was taken back. Stop working on it.",
    "already_reported": "This attempt has already ended. Claim the work again.",
    "incomplete_report": "An answer needs a verdict, a block or suppression a reason.",
    "contract_changed": "The verdict was judged against another contract. Judge it again.",
    "evidence_too_weak": "The contract demands stronger evidence than the verdict records.",
    "attestation_not_allowed": "Only an operator can attest, with `reactor accept`.",
    "already_judged": "That answer is not waiting for a verdict. The first one logged stands.",
    "awaiting_verdict": "An answer is being judged. Try again in a moment.",
    "already_delegated": "It is delegated. Act on its child, or take it back with requeue.",
    "unknown_agent": "The recipient is missing, or not in the policy's `agents` list.",
    "delegation_cycle": "That agent has already held this work. Choose another.",
    "delegation_too_deep": "The chain would pass the policy's `max_depth`.",
    "not_final": "It is still open. `reactor requeue` puts it back in the queue.",
    "not_work": "A review or reconciliation cannot be reopened. Reopen the work it concerns.",
    "already_reopened": "That agent has later work on this message. Act on that.",
    "nothing_to_overrule": "No refused reply is on record. `reactor suppress` ends it without one.",
    "dependency_open": "It waits for other work. `reactor release` lets it go on without that.",
    "dependency_cycle": "The work would wait for itself. Release the work that awaits it.",
    "not_waiting": "It waits for no other work, so there is nothing to release.",
    "no_question": "It waits for no reply. `reactor requeue` gives its next attempt a note.",
    "answer_changed": "The agent has replied again since you read it. Read the new reply first.",
    "view_outdated": "It has changed since you looked, so nothing was done. Look at it again.",
    "unknown_rule": "That agent has learned no such rule. `reactor memory AGENT` lists its rules.",
    "own_work": "No conversation reviews its own work. Have a duty loop or another agent do it.",
    "unknown_goal": "There is no such goal. `reactor goal list` lists them.",
    "goal_exists": "A goal has that name. Choose another, or `reactor goal drop` it first.",
    "stale_finding": "The goal has changed since the check began. Check it again.",
    "id_conflict": "The entry's id was used before with other content. Give it a new id.",
}


class Refused(ReactorError):
    """The fold refused an entry, before it changed anything. `name` is stable."""

    def __init__(self, name: Refusal) -> None:
        super().__init__(f"Refused ({name}). {REFUSALS.get(name, '')}")
        self.name = name
