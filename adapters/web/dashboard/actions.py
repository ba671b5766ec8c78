"""What an operator can do from a page. Each goes on record with its reason."""

from collections.abc import Mapping

from adapters.web.http import choice
from reactor.client.client import Client
from reactor.obligation import FINAL, Obligation
from signalstream.entries import ActionName
from signalstream.errors import BadInput

_BY = "dashboard"
_ON_OBLIGATIONS: Mapping[str, ActionName] = {
    "requeue": "requeue",
    "reassign": "delegate",
    "suppress": "suppress",
    "accept": "accept",
}
MEANINGS = {
    "requeue": "It goes back in the queue with fresh attempts. The agent is told your reason.",
    "reassign": "Another agent owes it under the same contract. It completes when they do.",
    "suppress": "It ends unmet, and stays on record as suppressed.",
    "accept": "Its latest reply completes it, with the evidence “attested”.",
    "pause": "Its duty loops claim nothing more. Attempts under way go on.",
    "resume": "Its duty loops claim work again.",
}


def offered(work: Obligation) -> list[str]:
    if work.state in FINAL:
        return []
    can = {
        "requeue": True,
        "reassign": work.state != "delegated",
        "accept": bool(work.verdict and (work.answer or "").strip()),
        "suppress": True,
    }
    return [action for action, is_possible in can.items() if is_possible]


async def perform(client: Client, form: Mapping[str, str]) -> None:
    action, target = choice(form, "action", list(MEANINGS)), form.get("target")
    reason, to = form.get("reason", "").strip(), form.get("to", "").strip()
    if not action or not target:
        raise BadInput("Name an action and its target.")
    if not reason:
        raise BadInput("Give a reason: it goes on record.")
    if action == "pause":
        await client.pause(target, reason=reason, by=_BY)
    elif action == "resume":
        await client.resume(target, reason=reason, by=_BY)
    elif action == "reassign" and not to:
        raise BadInput("Name the agent who is to take it over.")
    else:
        recipient = to if action == "reassign" else None
        await client.act(_ON_OBLIGATIONS[action], target, reason=reason, to=recipient, by=_BY)
