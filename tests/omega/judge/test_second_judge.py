import pytest

from omega.judge import Opinion, Submission, is_close_call, judge_run, unwrap, with_opinion
from omega.run import Run
from signalstream.signals import Contract

ASKED, POLISH = "Dlaczego eksport się nie udał?", "Zabrakło miejsca na dysku."


def heard(decision, request=ASKED, run=None, contract=None):
    run = run or Run(POLISH)
    submission = Submission(request, unwrap(run, request), contract)
    return with_opinion(Opinion("tiny", decision), judge_run(request, run, contract), submission)


def test_only_a_doubt_is_a_close_call():
    assert is_close_call(judge_run(ASKED, Run(POLISH)))
    for reply in ("On it.", "I edited parse.py."):
        assert not is_close_call(judge_run("Fix parse.py", Run(reply, actions=[])))


@pytest.mark.parametrize(
    ("decision", "result"),
    [
        ("answer", "text"),
        ("unfinished",) * 2,
        ("ack", "ack_only"),
        ("question", "needs_input"),
        ("declined",) * 2,
    ],
)
def test_it_decides_what_the_words_are(decision, result):
    verdict = heard(decision)
    assert (verdict.evidence or verdict.error, verdict.rule) == (result, "second_judge")
    assert verdict.receipt["second_judge"]["decision"] == decision


def test_without_a_decision_the_doubt_stands():
    assert (heard(None)).outcome == "unsure"


def test_the_other_gates_still_hold():
    claim = Run("I edited parse.py.", actions=[])
    assert (heard("answer", "Fix parse.py", claim)).error == "unsupported_claim"
    assert (heard("answer", "Fix parse.py", Run(POLISH, actions=[]))).outcome == "unsure"
    assert (heard("answer", contract=Contract(paths=["a"]))).outcome == "unverifiable"
