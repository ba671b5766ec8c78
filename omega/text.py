"""The verdict on a reply's text."""

from omega.claims import claims_file_change
from omega.replies import read_reply
from omega.structure import judge_structure
from signalstream.contract import Contract
from signalstream.signal import Action
from signalstream.verdict import Error, Verdict

_ERRORS: dict[str, Error] = {"ack": "ack_only", "done": "ack_only", "empty": "empty_answer", "echo": "echo", "question": "needs_input", "declined": "declined"}


def judge_text(
    request: str | None,
    reply: str | None,
    contract: Contract | None = None,
    actions: list[Action] | None = None,
) -> Verdict:
    if reply is None:
        return Verdict("unverifiable", rule="no_text")
    verdict = Verdict("accepted", evidence="text", rule="substantive")
    reading = read_reply(request, reply)
    acted = any(action.get("ok") for action in actions or ())
    if reading.kind != "answer" and not (reading.kind == "done" and acted):
        return Verdict("rejected", error=_ERRORS[reading.kind], rule=reading.rule, detail="Give the result.")
    if contract is not None and contract.wants_json:
        verdict = judge_structure(reply, contract)
    elif actions is not None and not acted and claims_file_change(reply):
        return Verdict("rejected", error="unsupported_claim", rule="no_action", detail="Do the work.")
    if verdict.evidence and contract is not None and contract.needs_workspace:
        return Verdict("unverifiable", rule="needs_workspace")
    return verdict
