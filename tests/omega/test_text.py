import subprocess
import sys

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omega.claims import claims_file_change
from omega.replies.tagger import LANGUAGES, sections
from omega.text import judge_text
from signalstream.contract import Contract

JSON, DISK = Contract(keys=["status"]), Contract(paths=["parse.py"])
BOTH = Contract(keys=["status"], checks=["tests"])
ORDER = "Fix the parser"


@pytest.mark.parametrize(
    ("reply", "contract", "result"),
    [
        (None, None, "unverifiable"),
        (None, JSON, "unverifiable"),
        (" \n\u200b", None, "empty_answer"),
        ("On it.", None, "ack_only"),
        ("Done.", None, "ack_only"),
        ("Fix the parser.", None, "echo"),
        ("I can't do that.", None, "declined"),
        ("Which parser?", None, "needs_input"),
        ("The bug was in the tokenizer.", None, "text"),
        ("The bug was in the tokenizer.", Contract(), "text"),
        ('{"status": "ok"}', JSON, "structure"),
        ("", JSON, "empty_answer"),
        ("On it.", JSON, "ack_only"),
        ("I can't do that.", JSON, "declined"),
        ('I can\'t give you {"status": "ok"}.', JSON, "declined"),
        ("Which parser?", JSON, "needs_input"),
        ("Done.", JSON, "invalid_structured_result"),
        ("The bug was in the tokenizer.", JSON, "invalid_structured_result"),
        ("I fixed parse.py.", DISK, "unverifiable"),
        ("I'll fix parse.py.", DISK, "ack_only"),
        ("Done.", DISK, "ack_only"),
        ('{"status": "ok"}', BOTH, "unverifiable"),
        ('{"state": "ok"}', BOTH, "invalid_structured_result"),
    ],
)
def test_verdicts(reply, contract, result):
    verdict = judge_text(ORDER, reply, contract)
    assert (verdict.error or verdict.evidence or verdict.outcome) == result


def test_wording_does_not_matter_where_a_json_contract_is_met():
    reply = 'I fixed parse.py, will check later.\n```json\n{"status": "ok"}\n```'
    assert judge_text(ORDER, reply, JSON, []).evidence == "structure"


def test_actions_cannot_stand_in_for_the_disk():
    edit = [{"tool": "edit", "ok": True}]
    assert judge_text(ORDER, "Done.", DISK, edit).rule == "needs_workspace"
    assert judge_text(ORDER, "I fixed parse.py.", DISK, []).error == "unsupported_claim"


@pytest.mark.parametrize("reply", ["Ich kümmere mich gleich darum.", "我马上处理"])
def test_another_language_passes_but_is_marked_unsure(reply):
    verdict = judge_text(ORDER, reply)
    assert (verdict.outcome, verdict.rule) == ("accepted", "unsure_unknown_words")


def test_jsonschema_is_imported_only_for_a_schema():
    code = "import sys, omega.text; sys.exit('jsonschema' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


CLASSES = [entries for language in LANGUAGES for entries in sections(language).values() if entries]
MARKS = [*'.,?!:\n"`{}—', "```", "\n- ", "42", "a.py", "parser", "\ud800", '{"status": 1}']
PIECES = st.sampled_from(CLASSES).flatmap(st.sampled_from) | st.sampled_from(MARKS)
TEXTS = st.lists(PIECES, max_size=12).map(" ".join) | st.text(max_size=30)
FIELDS = st.none() | st.booleans() | st.sampled_from(["edit", "read", 3, []])
ACTIONS = st.lists(st.dictionaries(st.sampled_from(["tool", "ok", "path"]), FIELDS), max_size=3)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.none() | TEXTS, TEXTS, st.sampled_from([None, JSON, DISK]), st.none() | ACTIONS)
def test_any_input_gets_a_verdict_that_can_be_logged(asked, reply, contract, actions):
    verdict = judge_text(asked, reply, contract, actions)
    assert verdict.rule
    assert verdict.outcome == "accepted" or verdict.detail
    assert msgspec.json.decode(msgspec.json.encode(verdict), type=type(verdict)) == verdict
    assert claims_file_change(reply) in (True, False)
