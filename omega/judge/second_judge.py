"""A second judge reads the words of a close call. Every other gate still holds."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from omega.judge.gates import Submission, decide_on_words
from omega.judge.unwrapping import unwrap
from omega.replies import Reading
from omega.run import Earlier, Run
from signalstream.entries import Verdict
from signalstream.signals import Contract

Decision = Literal["answer", "ack", "question", "declined"]


class Opinion(NamedTuple):
    model: str
    decision: Decision | None
    failure: str | None = None
    """Why there is no decision."""


SecondJudge = Callable[[str | None, str], Awaitable[Opinion]]
"""Takes the request and the reply. It keeps to its own time limit, and never raises."""


def is_close_call(verdict: Verdict) -> bool:
    return verdict.outcome == "unsure" or (verdict.rule or "").startswith("unsure_")


async def ask_second_judge(
    judge: SecondJudge, submission: Submission, first: Verdict
) -> dict[str, Any]:
    """Puts its reading into the submission, and returns what the receipt says of it."""
    opinion = await judge(submission.request, submission.run.text or "")
    if opinion.decision:
        submission.reading = Reading(opinion.decision, "second_judge")
    heard = {"model": opinion.model, "decision": opinion.decision, "first_rule": first.rule}
    return {"second_judge": heard | ({"failure": opinion.failure} if opinion.failure else {})}


async def reconsider(
    judge: SecondJudge,
    verdict: Verdict,
    request: str | None,
    run: Run,
    contract: Contract | None = None,
    earlier: Earlier | None = None,
) -> Verdict:
    """The verdict of `judge_run` on a close call, once the second judge has been heard."""
    submission = Submission(request, unwrap(run, request), contract, earlier)
    receipt = await ask_second_judge(judge, submission, verdict)
    return replace(decide_on_words(submission), receipt=receipt)
