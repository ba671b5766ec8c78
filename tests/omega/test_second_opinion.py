import pytest

from omega.second_opinion import Opinion, is_close_call, reconsider
from omega.text import judge_text
from signalstream.contract import Contract
from signalstream.verdict import Verdict

PASSED = Verdict("accepted", "text", rule="unsure_unknown_words")
REFUSED = Verdict("rejected", error="ack_only", rule="unsure_remark")
CLAIM = "I edited parse.py."


async def heard(decision, verdict, reply="Fine weather.", actions=None):
    async def judge(request, reply):
        return Opinion("tiny", decision)

    return await reconsider(judge, verdict, "Fix parse.py", reply, actions)


def test_only_an_unsure_verdict_with_no_contract_is_a_close_call():
    assert is_close_call(PASSED, None) and is_close_call(REFUSED, Contract())
    for contract in (Contract(keys=["a"]), Contract(checks=["a"]), Contract(protected=["a"])):
        assert not is_close_call(REFUSED, contract)
    for reply in ("On it.", CLAIM):
        assert not is_close_call(judge_text("Fix parse.py", reply, None, []), None)


@pytest.mark.parametrize("first", [PASSED, REFUSED])
@pytest.mark.parametrize(
    ("decision", "result"),
    [("answer", "text"), ("ack", "ack_only"), ("question", "needs_input"), ("declined",) * 2],
)
async def test_the_judge_decides_a_close_call(first, decision, result):
    verdict = await heard(decision, first)
    assert (verdict.evidence or verdict.error, verdict.rule) == (result, "second_judge")


@pytest.mark.parametrize("first", [PASSED, REFUSED])
async def test_without_a_decision_the_rule_stands(first):
    verdict = await heard(None, first)
    assert (verdict.outcome, verdict.rule) == (first.outcome, first.rule)


async def test_the_judge_cannot_pass_a_claim_that_nothing_supports():
    assert (await heard("answer", REFUSED, CLAIM, [])).error == "unsupported_claim"
    watched = Verdict("rejected", error="ack_only", rule="unsure_remark", receipt={"changed": []})
    verdict = await heard("answer", watched, CLAIM)
    assert (verdict.outcome, verdict.receipt["changed"]) == ("rejected", [])
