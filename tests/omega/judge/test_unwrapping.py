import json

import pytest

from omega.judge import unwrap
from omega.run import Run

SAID = "It is 8443."


def lines(*events):
    return "\n".join(map(json.dumps, events))


@pytest.mark.parametrize(
    "printed",
    [
        f"\x1b[32m{SAID}\x1b[0m",
        f"\x1b]0;title\x07Thinking…\r{SAID}",
        f"<think>Maybe 80?</think>\n{SAID}",
        f"Maybe 80?</think>{SAID}",
        f"<thinking>80?</thinking><final>{SAID}</final>",
        f"Which port?\n{SAID}",
        lines({"type": "result", "subtype": "success", "result": SAID}),
        json.dumps({"response": SAID, "stats": {}}, indent=2),
        lines({"runId": "r", "status": "ok", "result": {"payloads": [{"text": SAID}]}}),
        lines({"model": "m", "choices": [{"message": {"content": f"80?</think>{SAID}"}}]}),
        lines({"type": "message", "role": "assistant", "content": [{"text": SAID}]}),
    ],
)
def test_the_last_words_are_found(printed):
    assert unwrap(Run(printed), "Which port?").text == SAID


@pytest.mark.parametrize(
    "text",
    [
        '{"type": "result", "port": 8443}',
        '{"response": "ok"}',
        "Its reasoning ends with `</think>`.",
        "So:\n```\n<think>a</think> b\n```",
        'It prints:\n```\n{"type": "result", "subtype": "success"}\n```',
        "One\nTwo",
    ],
)
def test_an_agents_own_words_are_kept(text):
    assert unwrap(Run(text), "Which port?") == Run(text)


@pytest.mark.parametrize(
    ("event", "ending"),
    [
        ({"type": "result", "subtype": "success", "is_error": True, "result": SAID}, "failed"),
        ({"type": "result", "subtype": "error_max_turns"}, "truncated"),
        ({"stats": {}, "error": {"message": "no"}}, "failed"),
        ({"runId": "r", "status": "timeout"}, "failed"),
        (
            {"model": "m", "choices": [{"message": {"content": "It"}, "finish_reason": "length"}]},
            "truncated",
        ),
    ],
)
def test_an_envelopes_flag_is_the_ending(event, ending):
    assert unwrap(Run(json.dumps(event), "finished")).ending == ending


def test_an_envelope_cannot_mend_a_crash():
    printed = lines({"type": "result", "subtype": "success", "result": SAID})
    assert unwrap(Run(printed, "failed", failure="exit 1")) == Run(SAID, "failed", failure="exit 1")


def block(role, **fields):
    return {"type": role, "message": {"content": [fields]}}


CLAUDE = [
    {"type": "system", "subtype": "init", "session_id": "s"},
    block("assistant", type="tool_use", id="1", name="Bash", input={"command": "make"}),
    block("user", type="tool_result", tool_use_id="1", is_error=True),
    block("assistant", type="text", text=SAID),
    {"type": "result", "subtype": "success", "result": SAID},
]
CODEX = [
    {"type": "thread.started", "thread_id": "t"},
    {
        "type": "item.completed",
        "item": {"type": "command_execution", "command": "make", "exit_code": 2},
    },
    {"type": "item.completed", "item": {"type": "agent_message", "text": SAID}},
    {"type": "turn.completed"},
]
GEMINI = [
    {"type": "init", "session_id": "s"},
    {"type": "message", "role": "assistant", "content": "Let me look."},
    {"type": "tool_use", "tool_id": "1", "tool_name": "shell", "parameters": {"command": "make"}},
    {"type": "tool_result", "tool_id": "1", "status": "error"},
    {"type": "message", "role": "assistant", "content": SAID},
    {"type": "result", "status": "success"},
]


@pytest.mark.parametrize("events", [CLAUDE, CODEX, GEMINI])
def test_a_stream_gives_the_whole_record(events):
    run = unwrap(Run(f"warning: an old version\n{lines(*events)}"))
    calls = [(action["command"], action["ok"]) for action in run.actions]
    assert (run.text, run.ending, calls) == (SAID, "finished", [("make", False)])
    assert unwrap(Run(lines(*events)[:-5], "finished")).ending == "truncated"


def test_a_stream_gives_the_open_todos():
    listed = [{"content": "Test", "status": "pending"}, {"content": "Fix", "status": "completed"}]
    call = block("assistant", type="tool_use", id="2", name="TodoWrite", input={"todos": listed})
    result = block("user", type="tool_result", tool_use_id="2")
    assert unwrap(Run(lines(CLAUDE[0], call, result, CLAUDE[-1]))).todos == ["Test"]
    item = {"type": "todo_list", "items": [{"text": "Test", "completed": False}]}
    assert unwrap(Run(lines(*CODEX, {"type": "item.updated", "item": item}))).todos == ["Test"]


def test_a_failed_codex_turn_keeps_its_calls_plan_and_last_words():
    def item(kind, **more):
        return {"type": "item.completed", "item": {"type": kind, **more}}

    run = unwrap(
        Run(
            lines(
                item("reasoning", text="Hm."),
                item("file_change", changes=[{"path": "a.py"}], status="failed"),
                item("mcp_tool_call", server="db", tool="query", status="completed"),
                item("web_search"),
                item("todo_list", items=[{"text": "Test it"}, {"text": "Read", "completed": True}]),
                item("agent_message", text=SAID),
                {"type": "turn.failed", "error": {"message": "stream closed"}},
            )
        )
    )
    assert (run.text, run.ending) == (SAID, "failed")
    assert "stream closed" in run.failure
    assert run.actions == [
        {"tool": "apply_patch", "ok": False, "path": "a.py"},
        {"tool": "mcp__db__query", "ok": True},
        {"tool": "web_search", "ok": True},
    ]


def test_a_claude_stream_that_lost_its_start_still_gives_its_open_tasks():
    def created(number, subject):
        task = {"task": {"id": number, "subject": subject}}
        return block("user", type="tool_result", tool_use_id="lost") | {"tool_use_result": task}

    update = {"taskId": "1", "status": "completed"}
    done = {"type": "tool_use", "id": "c", "name": "TaskUpdate", "input": update}
    printed = lines(
        created(1, "Fix it"),
        created(2, "Document it"),
        {"type": "assistant", "message": {"content": [done]}},
        block("user", type="tool_result", tool_use_id="c"),
        {"type": "result", "subtype": "success", "result": SAID},
    )
    assert unwrap(Run(printed)).todos == ["Document it"]


def test_a_masked_reply_stays_so_outside_its_envelope():
    bare = unwrap(Run('{"response": "It is [redacted].", "stats": {}}', is_masked=True))
    assert (bare.text, bare.is_masked) == ("It is [redacted].", True)
