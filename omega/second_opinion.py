"""What a second judge may change: a close call on words alone, and nothing else."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from msgspec.structs import replace

from omega.claims import claims_file_change, judge_claims
from omega.replies import Reading
from omega.text import verdict_on
from signalstream.contract import Contract
from signalstream.signal import Action
from signalstream.verdict import Verdict

Decision = Literal["answer", "ack", "question", "declined"]


class Opinion(NamedTuple):
    model: str
    decision: Decision | None
    failure: str | None = None
    """Why there is no decision."""


SecondJudge = Callable[[str | None, str], Awaitable[Opinion]]
"""Takes the request and the reply. It keeps to its own time limit, and never raises."""

_READINGS: dict[Decision, Reading] = {
    "answer": Reading("answer", "second_judge"),
    "ack": Reading("ack", "second_judge"),
    "question": Reading("question", "second_judge"),
    "declined": Reading("declined", "second_judge"),
}
_NO_CONTRACT = Contract()


def is_close_call(verdict: Verdict, contract: Contract | None) -> bool:
    is_unsure = verdict.rule is not None and verdict.rule.startswith("unsure_")
    return is_unsure and (contract is None or contract == _NO_CONTRACT)


async def reconsider(
    judge: SecondJudge,
    verdict: Verdict,
    request: str | None,
    reply: str,
    actions: list[Action] | None,
) -> Verdict:
    """The verdict on a close call, once the second judge has been heard."""
    opinion = await judge(request, reply)
    heard = {"model": opinion.model, "decision": opinion.decision, "first_rule": verdict.rule}
    if opinion.failure:
        heard["failure"] = opinion.failure
    receipt = (verdict.receipt or {}) | {"second_judge": heard}
    return replace(_weigh(opinion.decision, verdict, request, reply, actions), receipt=receipt)


def _weigh(
    decision: Decision | None,
    verdict: Verdict,
    request: str | None,
    reply: str,
    actions: list[Action] | None,
) -> Verdict:
    if decision is None:
        return verdict
    if decision == "answer" and verdict.outcome != "accepted":
        # A refused reply has not had its claims examined yet.
        if actions is not None and (unsupported := judge_claims(request, reply, actions)):
            return unsupported
        had_workspace = verdict.receipt is not None
        if had_workspace and claims_file_change(reply):
            return verdict
    return verdict_on(_READINGS[decision])
