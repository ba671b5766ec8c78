import pytest

from omega.demands import demands
from omega.judge import judge_run
from omega.run import Earlier, Run
from reactor.policy.contracts import merge_contracts
from signalstream.signals import Contract, contract_digest

ASKED, SAID = "Refund order 1003", "Order 1003 is settled: $20 goes back to the card."
REFUND = Contract(calls=["issue_refund"])


def call(tool, ok=True):
    return {"tool": tool, "ok": ok}


@pytest.mark.parametrize(
    ("actions", "outcome", "rule"),
    [
        ([call("issue_refund")], "accepted", "calls_made"),
        ([call("mcp__shop__issue_refund")], "accepted", "calls_made"),
        ([call("issue_refund", False), call("shop.issue_refund")], "accepted", "calls_made"),
        ([call("add_note"), call("issue_refund", False)], "rejected", "call_failed"),
        ([call("reissue_refund")], "rejected", "call_not_made"),
        ([call("issue_refund", None)], "unverifiable", "call_outcome_unknown"),
        (None, "unverifiable", "no_record_of_calls"),
    ],
)
def test_a_contract_demands_a_successful_call(actions, outcome, rule):
    verdict = judge_run(ASKED, Run(SAID, actions=actions), REFUND)
    assert (verdict.outcome, verdict.rule) == (outcome, rule)
    assert verdict.evidence == ("observed" if outcome == "accepted" else None)


def test_a_call_keeps_its_credit_when_the_run_is_refused():
    crashed = judge_run(ASKED, Run(SAID, "failed", [call("issue_refund")]), REFUND)
    assert crashed.receipt == {"calls": ["issue_refund"]}
    assert crashed.detail.endswith("Do not repeat it.")
    again = Run("I refunded order 1003.", actions=[])
    assert judge_run(ASKED, again, REFUND, Earlier(calls=("issue_refund",))).evidence == "observed"


def test_the_call_of_another_request_gives_no_credit():
    earlier = Earlier(("Refund order 1002",), (call("issue_refund"),))
    assert judge_run(ASKED, Run(SAID, actions=[]), REFUND, earlier).outcome == "rejected"


def test_calls_are_shown_and_merged_and_leave_older_digests_alone():
    assert 'Each of these tools is called, and succeeds: ["issue_refund"].' in demands(REFUND)
    assert merge_contracts(Contract(calls=["log"]), REFUND).calls == ["issue_refund", "log"]
    assert contract_digest(Contract(paths=["a.py"])) == "ff387a7eb307dacb7d96"
