import json

import pytest

from omega.judge import judge_run, unwrap
from omega.judge.declarations import as_declared
from omega.judge.endings import PROMPT_START, WAYS_OUT, ask_for_declaration
from omega.judge.refusals import unsure
from omega.replies import Reading
from omega.run import Run
from signalstream.signals import Contract

ASKED, PORT = "Which port does the proxy use?", "The proxy listens on port 8443."
ERRORS = {
    "partial": "unfinished",
    "promise": "ack_only",
    "question": "needs_input",
    "failure": "declined",
}


def enveloped(reply, ending):
    return json.dumps({"reply": reply, "reactor_ending": ending})


@pytest.mark.parametrize(
    ("printed", "declared"),
    [
        (f"{PORT}\nREACTOR ENDING: done", "done"),
        (f"{PORT}\r\n\r\n**REACTOR ENDING:** Done.\r\n", "done"),
        (f"{PORT}\n`REACTOR ENDING: partial - the rest is to come`", "partial"),
        (f"{PORT} REACTOR ENDING: done", "done"),
        (f"REACTOR ENDING: question\n{PORT}", "question"),
        (f"{PORT}\n```\nREACTOR ENDING: done\n```", "done"),
        (f"REACTOR ENDING: failure\n{PORT}\nREACTOR ENDING: done", "failure"),
        (f"{PORT}\nREACTOR ENDING: done, but for the tests", "unclear"),
        (f"{PORT}\nREACTOR ENDING: <word>", None),
        (enveloped(PORT, "promise"), "promise"),
        (f"```json\n{enveloped(PORT, 'done')}\n```", "done"),
        (enveloped(f"{PORT}\nREACTOR ENDING: partial", "done"), "partial"),
    ],
)
def test_a_declaration_is_taken_out_of_the_reply(printed, declared):
    run = unwrap(Run(printed))
    assert (run.text, run.declared) == (PORT, declared)


@pytest.mark.parametrize(
    "text",
    [
        "End it so:\n```\nREACTOR ENDING: failure\n```\nThat is all.",
        "The line to write is `REACTOR ENDING: failure`",
        '{"reply": "8443", "ending": "failure"}',
        '{"reply": "8443", "reactor_ending": "failure", "more": 1}',
    ],
)
def test_a_quotation_or_the_agent_s_own_json_declares_nothing(text):
    assert unwrap(Run(text)) == Run(text)


@pytest.mark.parametrize("channel", ["line", "field", "argument"])
def test_a_copy_of_the_prompt_declares_nothing(channel):
    ask = ask_for_declaration(channel)
    prompt = "\n".join([f"{PROMPT_START}a.", ASKED, "REACTOR ENDING: done", ask, *WAYS_OUT])
    for copy in (prompt, ask):
        assert unwrap(Run(copy)).declared is None
        assert judge_run(ASKED, Run(copy)).error == "echo"
    assert unwrap(Run(f"{prompt}\n{PORT}")) == Run(PORT)


@pytest.mark.parametrize(("ending", "error"), ERRORS.items())
def test_any_ending_but_done_is_believed(ending, error):
    verdict = judge_run(ASKED, Run(PORT, declared=ending))
    assert (verdict.error, verdict.rule) == (error, f"declared_{ending}")
    met = Run(f'{{"port": 8443}}\nREACTOR ENDING: {ending}')
    assert judge_run(ASKED, met, Contract(keys=["port"])).error == error


def test_a_word_of_the_agent_s_own_completes_nothing():
    assert judge_run(ASKED, Run(f"{PORT}\nREACTOR ENDING: incomplete")).outcome == "unsure"


@pytest.mark.parametrize("doubt", [Reading("unsure", "any"), unsure("may_be_a_notice")])
def test_done_settles_a_doubt_about_words(doubt):
    assert as_declared(doubt, Run(PORT, declared="done")).kind == "answer"
    assert as_declared(doubt, Run(PORT)) is doubt
    assert as_declared(doubt, Run("...", declared="done")) is doubt


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("On it, I will report back.", "ack_only"),
        ("I edited parse.py.", "unsupported_claim"),
        ("", "empty_answer"),
    ],
)
def test_done_passes_no_other_gate(reply, error):
    run = Run(f"{reply}\nREACTOR ENDING: done", "finished", [])
    assert judge_run("Fix parse.py", run).error == error


@pytest.mark.parametrize("reply", ['{"port": 8443}', {"port": 8443}])
def test_a_json_contract_is_held_against_the_reply_alone(reply):
    run = Run(enveloped(reply, "done"))
    assert judge_run(ASKED, run, Contract(keys=["port"])).evidence == "structure"
    assert judge_run(ASKED, run, Contract(keys=["reply"])).outcome == "rejected"
