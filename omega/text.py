"""The verdict on an answer when there is only its text, and perhaps a record of tool calls."""

from functools import cache

from omega.claims import judge_claims, supports_done
from omega.replies import Reading, read_reply
from omega.structure import NO_JSON, judge_structure
from signalstream.contract import Contract
from signalstream.signal import Action
from signalstream.verdict import Error, Verdict

_NO_TEXT = Verdict(
    "unverifiable", rule="no_text", detail="The answer has no text to judge. Send it with `text`."
)
_NEEDS_WORKSPACE = Verdict(
    "unverifiable",
    rule="needs_workspace",
    detail="The contract needs files or a check, which text cannot show. "
    "Requeue the work for a duty loop that has the workspace.",
)
_DONE_WITH_ACTION = Verdict("accepted", evidence="text", rule="done_with_action")
_REJECTIONS: dict[str, tuple[Error, str]] = {
    "empty": ("empty_answer", "The reply is empty. Do the work, then reply with its result."),
    "ack": (
        "ack_only",
        "The reply acknowledges, promises or reports progress, but gives no result. "
        "Do the work first, then reply with what you found or changed.",
    ),
    "done": (
        "ack_only",
        "The reply only says that the work is done, and no successful action shows it. "
        "Say what you found or changed, and where.",
    ),
    "echo": ("echo", "The reply repeats the request. Do the work, then reply with its result."),
    "question": (
        "needs_input",
        "The reply asks for something and gives no result. Once you have it, do the work.",
    ),
    "declined": (
        "declined",
        "The reply refuses, or reports a failure. Remove the cause, then do the work again.",
    ),
}
# Without the JSON that a contract wants, these say more than "it is not JSON".
_INSTEAD_OF_JSON = frozenset({"empty", "ack", "echo", "question", "declined"})


def judge_text(
    request: str | None,
    reply: str | None,
    contract: Contract | None = None,
    actions: list[Action] | None = None,
) -> Verdict:
    """Pure, and never raises. `actions` is None when unknown, and `[]` when none were made."""
    if reply is None:
        return _NO_TEXT
    if contract is not None and contract.wants_json:
        verdict = judge_structure(reply, contract, request)
        if verdict.rule == NO_JSON:
            reading = read_reply(request, reply)
            return verdict_on(reading) if reading.kind in _INSTEAD_OF_JSON else verdict
    else:
        reading = read_reply(request, reply)
        verdict = verdict_on(reading)
        if actions is not None:
            verdict = _against_record(request, reply, reading, actions) or verdict
    if contract is not None and verdict.outcome == "accepted" and contract.needs_workspace:
        return _NEEDS_WORKSPACE
    return verdict


@cache  # Readings are a handful of constants, so their verdicts are too.
def verdict_on(reading: Reading) -> Verdict:
    if reading.kind == "answer":
        return Verdict("accepted", evidence="text", rule=reading.rule)
    error, detail = _REJECTIONS[reading.kind]
    return Verdict("rejected", error=error, rule=reading.rule, detail=detail)


def _against_record(
    request: str | None, reply: str, reading: Reading, actions: list[Action]
) -> Verdict | None:
    if reading.kind == "answer":
        return judge_claims(request, reply, actions)
    if reading.kind == "done" and supports_done(request, actions):
        return judge_claims(request, reply, actions) or _DONE_WITH_ACTION
    return None
