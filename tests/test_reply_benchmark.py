import json
import subprocess

import pytest

from bench.replies.scores import MissingTranscriptError, judge, read_cases, share, table
from bench.replies.transcripts import read_samples

EDIT = {"file_path": "a.py"}


def message(role, *blocks, **fields):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {"message": {"role": role, "content": content}} | fields


def lines(*records):
    return "\n".join(map(json.dumps, records))


CLAUDE = lines(
    message("user", "Fix a.py"),
    message("assistant", "Let me edit it:"),
    message("assistant", {"type": "tool_use", "id": "1", "name": "Edit", "input": EDIT}),
    message("user", {"type": "tool_result", "tool_use_id": "1"}),
    message("assistant", "A subagent's words.", isSidechain=True),
    message("assistant", "I fixed the off-by-one error in a.py."),
    message("user", "[Request interrupted by user]"),
    message("assistant", "No response requested."),
    message("user", "thanks"),
    message("assistant", "You are welcome."),
)
CODEX = lines(
    *(
        {"payload": payload}
        for payload in (
            {"type": "user_message", "message": "Run it"},
            {"type": "function_call", "name": "sh", "call_id": "1", "arguments": '{"cmd": "make"}'},
            {"type": "function_call_output", "call_id": "1", "output": "Exit code: 2"},
            {"type": "agent_message", "message": "It failed."},
        )
    )
)
SPECSTORY = """\
_**User**_

直して

---

_**Assistant**_

<think>考え中</think>
確認します。

---

```bash
make
```

```
ok
```

---

直しました。

---
"""


def test_a_message_is_cut_with_the_calls_before_it():
    note, report, thanks = read_samples("messages", CLAUDE)
    edit = {"tool": "Edit", "ok": True, "path": "a.py"}
    assert (note.request, note.stratum, note.actions) == ("Fix a.py", "mid_turn", [])
    assert (report.request, report.stratum, report.actions) == ("Fix a.py", "final", [edit])
    assert (thanks.actions, thanks.earlier_actions) == ([], [edit])
    assert thanks.earlier_requests == ["Fix a.py"]


def test_a_failed_command_of_codex_is_not_ok():
    [sample] = read_samples("codex", CODEX)
    assert sample.actions == [{"tool": "sh", "ok": False, "command": "make"}]


def test_a_markdown_export_loses_its_thoughts_and_tool_output():
    assert [(s.reply, s.stratum, s.actions) for s in read_samples("specstory", SPECSTORY)] == [
        ("確認します。", "mid_turn", None),
        ("直しました。", "final", None),
    ]


def test_a_share_has_wilsons_interval():
    assert share([True] * 5 + [False] * 45) == "5 of 50, 10.0% (4% to 21%)"
    assert share([False] * 10) == "0 of 10, 0.0% (0% to 28%)"


@pytest.fixture
def label(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "made-up"], check=True)
    store = ["git", "-C", tmp_path / "made-up", "hash-object", "-w", "--stdin"]
    blob = subprocess.check_output(store, input=CLAUDE, text=True).strip()

    def write(labels):
        rows = [f"made-up,messages,{blob},{key},en,{name}" for key, name in labels]
        path = tmp_path / "labels.csv"
        path.write_text("\n".join(["repository,format,blob,key,language,label", *rows]))
        return path

    return write


@pytest.mark.parametrize(
    ("labels", "errors"),
    [
        (("ack", "answer", "no_request"), "0 of 1, 0.0% (0% to 79%)"),
        (("answer", "ack", "no_request"), "1 of 1, 100.0% (21% to 100%)"),
    ],
)
def test_verdicts_are_scored_against_the_labels(tmp_path, label, labels, errors):
    keys = [sample.key for sample in read_samples("messages", CLAUDE)]
    cases = read_cases(tmp_path, label(zip(keys, labels, strict=True)))
    rows = list(table([(case, judge(case.sample)) for case in cases]))
    assert f"| en | {errors} | {errors} | 0 of 2 |" in rows


def test_a_label_without_its_reply_stops_the_run(tmp_path, label):
    labels = label([("0123456789ab", "ack")])
    with pytest.raises(MissingTranscriptError, match="0123456789ab"):
        list(read_cases(tmp_path, labels))
    with pytest.raises(MissingTranscriptError, match="Clone that repository"):
        list(read_cases(tmp_path / "elsewhere", labels))
