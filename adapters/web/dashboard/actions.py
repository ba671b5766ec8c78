"""What an operator can do from a page. Each goes on record with its reason."""

from collections.abc import Mapping

from adapters.web.http import choice
from reactor.client.client import Client
from reactor.obligation import FINAL, Obligation
from signalstream.entries import ActionName, OperatorAction, answer_digest
from signalstream.errors import BadInput

_BY = "dashboard"
_ON_OBLIGATIONS: Mapping[str, ActionName] = {
    "reply": "reply",
    "requeue": "requeue",
    "reassign": "delegate",
    "suppress": "suppress",
    "accept": "accept",
}
MEANINGS = {
    "reply": "The same work goes on. The agent is told the request, its question and your reply.",
    "requeue": "It goes back in the queue with fresh attempts. The agent is told your reason.",
    "reassign": "Another agent owes it under the same contract. It completes when they do.",
    "suppress": "It ends unmet, and stays on record as suppressed.",
    "accept": "This reply completes it, with the evidence “attested”.",
    "pause": "Its duty loops claim nothing more. Attempts under way go on.",
    "resume": "Its duty loops claim work again.",
}


class Unconfirmed(BadInput):
    """The name may be mistyped. The same form with `sure` set to it goes through."""

    def __init__(self, doubt: str, name: str) -> None:
        super().__init__(doubt)
        self.name = name


def bound_words(action: str, work: Obligation) -> tuple[str, str]:
    """The agent's words that the action is about, and the digest that binds it to them."""
    if action not in ("accept", "reply"):
        return "", ""
    return (work.question if action == "reply" else work.answer) or "", answer_digest(work.answer)


def offered(work: Obligation) -> list[str]:
    if work.state in FINAL:
        return []
    can = {
        "reply": bool(work.question),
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
        raise BadInput(
            "Write a reply." if action == "reply" else "Give a reason: it goes on record."
        )
    named = {"pause": target, "reassign": to}.get(action)
    if named and form.get("sure") != named and (doubt := await client.doubt_about(named)):
        raise Unconfirmed(doubt, named)
    if action == "pause":
        await client.pause(target, reason=reason, by=_BY)
    elif action == "resume":
        await client.resume(target, reason=reason, by=_BY)
    elif action == "reassign" and not to:
        raise BadInput("Name the agent who is to take it over.")
    elif action in ("accept", "reply") and not form.get("seen"):
        raise BadInput("This page does not say which reply you have read. Load it again.")
    else:
        entry = OperatorAction(
            action=_ON_OBLIGATIONS[action],
            obligation=(await client.obligation(target)).id,
            reason=reason,
            to=to if action == "reassign" else None,
            by=_BY,
            answer=form.get("seen") or None,
        )
        await client.control(entry)
