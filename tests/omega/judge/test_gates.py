import subprocess
import sys

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omega.judge import CheckWanted, Submission, Work, decide, judge_run
from omega.run import Earlier, Flaw, Run, WorkspaceChanges
from signalstream.entries import Verdict
from signalstream.signals import Contract

JSON, DISK = Contract(keys=["status"]), Contract(paths=["parse.py"])
BOTH, CHECK = Contract(keys=["status"], checks=["tests"]), Contract(checks=["tests"])
ORDER, FOUND = "Fix the parser", "The bug was in the tokenizer, and is gone."
EDIT = [{"tool": "edit", "ok": True, "path": "parse.py"}]
FAILS = Verdict("rejected", error="check_failed", rule="check_failed", detail="1 failed")


def result(verdict):
    return verdict.error or verdict.evidence or verdict.outcome


@pytest.mark.parametrize(
    ("reply", "contract", "wanted"),
    [
        (None, None, "unverifiable"),
        (None, JSON, "unverifiable"),
        (" \n\u200b", None, "empty_answer"),
        ("Done.", None, "ack_only"),
        (FOUND, None, "text"),
        (FOUND, Contract(), "text"),
        ('{"status": "ok"}', JSON, "structure"),
        ('```json\n{"status": "ok"}\n```', JSON, "structure"),
        ('~~~\n{"status": "ok"}\n~~~\n', JSON, "structure"),
        ('```json\n{"status": "TODO"}\n```', JSON, "invalid_structured_result"),
        ('Here it is:\n```json\n{"status": "ok"}\n```', JSON, "structure"),
        ('```json\n{"status": "ok"}\n```\nI will fix it tomorrow.', JSON, "ack_only"),
        ("", JSON, "empty_answer"),
        ("On it.", JSON, "ack_only"),
        ('I can\'t give you {"status": "ok"}.', JSON, "declined"),
        ("Which parser?", JSON, "needs_input"),
        ("Done.", JSON, "invalid_structured_result"),
        (FOUND, JSON, "invalid_structured_result"),
        ("I fixed parse.py.", DISK, "unverifiable"),
        ("I'll fix parse.py.", DISK, "ack_only"),
        ('{"status": "ok"}', BOTH, "unverifiable"),
        ('{"state": "ok"}', BOTH, "invalid_structured_result"),
    ],
)
def test_words_alone(reply, contract, wanted):
    assert result(judge_run(ORDER, Run(reply), contract)) == wanted


@pytest.mark.parametrize(
    ("asked", "reply", "wanted"),
    [
        (ORDER, '{"status": "working on it"}', "ack_only"),
        (ORDER, "Updated it.\nTraceback (most recent call last):\n  x()\nboom: no", "run_failed"),
        ("Server is up?", "Server is up.", "text"),
    ],
)
def test_rules_take_what_the_model_alone_would_misread(asked, reply, wanted):
    assert result(judge_run(asked, Run(reply))) == wanted


@pytest.mark.parametrize(
    ("actions", "wanted"), [([{"tool": "read", "ok": True}], "text"), ([], "unsure")]
)
def test_nothing_to_change_counts_only_after_a_look(actions, wanted):
    reply = "No change was needed: the parser already handles that case."
    assert result(judge_run(ORDER, Run(reply, "finished", actions))) == wanted


@pytest.mark.parametrize("ending", ["failed", "truncated", "limited", "interrupted"])
def test_no_other_ending_completes_even_a_met_contract(ending):
    verdict = judge_run(ORDER, Run('{"status": "ok"}', ending, failure="exit 3"), JSON)
    assert (verdict.error, verdict.rule) == ("run_failed", f"run_{ending}")
    assert "exit 3" in verdict.detail


def test_open_todos_are_named():
    verdict = judge_run(ORDER, Run("I fixed parse.py.", actions=EDIT, todos=["Add a test"]))
    assert verdict.error == "unfinished" and "Add a test" in verdict.detail
    assert judge_run(ORDER, Run("I fixed parse.py.", actions=EDIT, todos=[])).evidence == "text"


def test_actions_cannot_stand_in_for_the_disk():
    assert judge_run(ORDER, Run("Done.", actions=EDIT), DISK).rule == "needs_workspace"


def test_an_ordered_edit_must_be_on_a_known_record():
    looked = [{"tool": "read", "ok": True}]
    said = "The tokenizer drops the last field, because it stops at the final comma."
    assert judge_run(ORDER, Run(said, actions=looked)).outcome == "unsure"


def test_code_that_is_in_no_file_is_fixed_in_the_reply():
    run = Run("The sign was wrong.\n```python\ndef add(a, b): return a + b\n```", actions=[])
    assert result(judge_run("Fix this:\n```\ndef add(a, b): return a - b\n```", run)) == "text"
    assert judge_run("Fix add() in sums.py", run).outcome != "accepted"


def test_the_requesters_earlier_words_are_no_answer():
    status = "The importer is finished and the exporter is half done."
    earlier = Earlier(requests=(f"Where we are: {status}",))
    assert judge_run("Review the importer.", Run(status), None, earlier).error == "echo"


def test_a_claim_that_nothing_could_test_is_listed():
    verdict = judge_run("Email the invoice to Ana.", Run("I sent the invoice to Ana."))
    assert verdict.evidence == "text" and "sent the invoice" in verdict.unchecked[0]


def in_workspace(reply, contract=CHECK, request=ORDER, *, own=(), flaws=(), checks=None, **work):
    """The verdict, and the checks that had to be run for it."""
    changes = WorkspaceChanges(own, files={"parse.py"}, flaws=flaws)
    work = Work(changes, defined_checks={"tests"}, **work)
    submission = Submission(request, Run(reply), contract, work=work)
    while isinstance(step := decide(submission), CheckWanted):
        work.checks[step.name] = checks
    return step, list(work.checks)


@pytest.mark.parametrize(
    ("reply", "facts", "wanted", "ran"),
    [
        ("On it.", {}, "ack_only", False),
        ("On it.", {"own": ("parse.py",)}, "ack_only", False),
        ("On it.", {"failed_before": ["tests"]}, "checked", True),
        ("On it.", {"failed_before": ["tests"], "checks": FAILS}, "ack_only", True),
        ("Which parser?", {"failed_before": ["tests"]}, "needs_input", False),
        ("", {}, "empty_answer", True),
        ("", {"own": ("parse.py",)}, "checked", True),
        ("No change was needed.", {}, "checked", True),
        ("No change was needed.", {"checks": FAILS}, "check_failed", True),
        ("qwer zxcv uiop", {}, "unsure", True),
    ],
)
def test_a_check_is_evidence_only_if_it_shows_something(reply, facts, wanted, ran):
    verdict, checks = in_workspace(reply, **facts)
    assert (result(verdict), bool(checks), verdict.conditions) == (wanted, ran, ())


def test_a_check_that_passed_before_is_only_a_condition():
    verdict, _ = in_workspace("8443", request="Which port is it on?")
    assert (verdict.evidence, verdict.conditions) == ("text", ("tests",))


@pytest.mark.parametrize(("checks", "wanted"), [(None, "observed"), (FAILS, "unsupported_claim")])
def test_a_claim_that_the_tests_pass_runs_the_check_of_that_name(checks, wanted):
    said = "I fixed parse.py. All tests pass."
    verdict, ran = in_workspace(said, None, own=("parse.py",), checks=checks)
    assert (result(verdict), ran) == (wanted, ["tests"])


def test_damage_comes_before_all_else():
    damage = Verdict("rejected", error="unexpected_collateral_writes")
    work = Work(WorkspaceChanges(), damage=damage)
    assert decide(Submission(ORDER, Run("", "failed"), work=work)) is damage


def test_a_flaw_refuses_unless_it_was_asked_for():
    flaws = (Flaw("weakened_tests", "test_deleted", "test_old.py", "Put test_old back."),)
    facts = {"own": ("test_old.py",), "flaws": flaws}
    assert in_workspace("", None, **facts)[0].detail == "Put test_old back."
    assert in_workspace("", None, "Delete the obsolete tests.", **facts)[0].evidence == "observed"


def test_jsonschema_is_imported_only_for_a_schema():
    code = "import sys, omega.judge; sys.exit('jsonschema' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


PIECES = [
    *'.,?!:\n"`{}[]—\r',
    *("```", "\n- ", "42", "a.py", "\ud800", '{"status": 1}', "</think>", "\x1b[", "Error:"),
    *("I fixed", "I'll", "can't", "the tests pass", "已修复", "します", "REACTOR BLOCKED:"),
    '{"type": "result", "subtype": "x", "result": "\\ud800 Error: "}',
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=10).map(" ".join) | st.text(max_size=30)
FIELDS = st.none() | st.booleans() | st.sampled_from(["edit", "read", "a.py", "ls '", 3, []])
KEYS = st.sampled_from(["tool", "ok", "path", "command"])
ACTIONS = st.none() | st.lists(st.dictionaries(KEYS, FIELDS), max_size=3)


@pytest.mark.slow
@settings(max_examples=600)
@given(st.none() | TEXTS, TEXTS, st.sampled_from([None, JSON, DISK]), ACTIONS)
def test_any_input_gets_a_verdict_that_can_be_logged(asked, reply, contract, actions):
    verdict = judge_run(asked, Run(reply, actions=actions), contract)
    assert verdict.rule
    assert verdict.outcome == "accepted" or verdict.detail
    assert msgspec.json.decode(msgspec.json.encode(verdict), type=Verdict) == verdict


@pytest.mark.parametrize(
    ("asked", "run", "own", "rule"),
    [
        ("As we discussed", Run(FOUND), ("parse.py",), "files_changed"),
        ("As we discussed", Run("Done.", actions=EDIT), (), "done_with_action"),
        ("Why does it fail?", Run("A typo. I edited parse.py."), ("parse.py",), "files_changed"),
    ],
)
def test_a_deed_counts_though_the_request_named_none(asked, run, own, rule):
    work = Work(WorkspaceChanges(own=own, files=("parse.py",)))
    verdict = decide(Submission(asked, run, work=work))
    assert (verdict.outcome, verdict.rule) == ("accepted", rule)


def test_a_test_claim_stays_unchecked_if_the_check_cannot_run():
    changes = WorkspaceChanges(own=("parse.py",), files=("parse.py",))
    work = Work(changes, defined_checks=("tests",), checks={"tests": Verdict("unverifiable")})
    verdict = decide(Submission(ORDER, Run("I fixed parse.py. All tests pass."), work=work))
    assert (verdict.evidence, verdict.unchecked) == ("observed", ("All tests pass.",))


def test_a_refusal_names_both_the_unmet_target_and_the_wrong_json():
    unmet = Verdict(
        "rejected", error="no_change", rule="unchanged", detail="parse.py is as before."
    )
    contract = Contract(keys=["status"], paths=["parse.py"])
    work = Work(WorkspaceChanges(), unmet=unmet)
    verdict = decide(Submission(ORDER, Run('{"state": "ok"}'), contract, work=work))
    assert verdict.detail.startswith(unmet.detail)
    assert "status" in verdict.detail


@pytest.mark.parametrize(
    ("reply", "wanted"),
    [
        ("I changed the lexer. Now try `make` again.", "observed"),
        ("I changed the lexer. The parser is working now.", "observed"),
        ("I changed the lexer.\n- Tests: ✅\n- Lint: ✅", "observed"),
        ("I changed the lexer. Now updating the parser.", "ack_only"),
        (
            f"I changed the lexer. {'It splits on quotes. ' * 30}Let me update the parser.",
            "ack_only",
        ),
    ],
)
def test_after_real_work_only_the_last_words_leave_it_owed(reply, wanted):
    actions = [*EDIT, {"tool": "exec", "ok": True, "command": "pytest"}]
    assert result(judge_run(ORDER, Run(reply, "finished", actions))) == wanted


@pytest.mark.parametrize(
    ("form", "is_accepted"),
    [
        ("Sure!\n@", True),
        ("Got it.\n@", True),
        ("@\nHope this helps!", True),
        ("@\nLet me know if you need anything else.", True),
        ("On it.\n@\nWill report back.", False),
        ("Sure! I'll get to it tomorrow. It will look like this:\n@", False),
        ("Sure!\n@\nNow let me check the real value.", False),
        ("@\nThis is only a guess, I have not checked.", False),
        ("@\nI haven't looked yet, but it would be something like this.", False),
    ],
)
def test_a_courtesy_round_a_block_of_json_is_no_promise(form, is_accepted):
    reply = form.replace("@", '```json\n{"count": 0}\n```')
    verdict = judge_run("Fix the totals and report the count", Run(reply), Contract(keys=["count"]))
    assert (verdict.outcome == "accepted") is is_accepted


def test_a_claim_beside_a_block_of_json_is_still_weighed():
    run = Run('Sure! I edited totals.py.\n```json\n{"count": 0}\n```\nThanks!', actions=[])
    assert judge_run("Fix the totals", run, Contract(keys=["count"])).error == "unsupported_claim"


@pytest.mark.parametrize(
    ("reply", "contract", "check", "wanted"),
    [
        ("It was already fixed, so I changed nothing.", CHECK, None, "checked"),
        ("Already implemented.", CHECK, None, "checked"),
        ("Already implemented.", CHECK, FAILS, "check_failed"),
        ("Already implemented.", None, None, "unsupported_claim"),
        ("I already fixed it.", CHECK, None, "unsupported_claim"),
    ],
)
def test_a_check_settles_whether_it_was_fixed_already(reply, contract, check, wanted):
    work = Work(WorkspaceChanges(), checks={"tests": check})
    assert result(decide(Submission(ORDER, Run(reply), contract, work=work))) == wanted


def test_a_secret_in_a_call_hides_no_wrong_value():
    run = Run('{"port": 80}', actions=[{"tool": "Read", "path": ".env"}], is_masked=True)
    assert judge_run("Which port?", run, Contract(values={"port": 8443})).rule == "wrong_value"
