import json

import pytest

from adapters.hosts.registry import programs
from omega.judge.envelopes import read_envelope
from signalstream.signals import Usage
from tests.adapters.hosts.writers import claude_call

INIT = {"type": "system", "subtype": "init", "session_id": "s"}


def recorded(*events):
    return read_envelope("\n".join(map(json.dumps, events)))


@pytest.mark.parametrize(("status", "ok"), [("failed", False), ("completed", True), (None, None)])
@pytest.mark.parametrize("place", [1, 2])
def test_a_background_command_ends_with_its_notification(status, ok, place):
    events = claude_call(
        "c", "Bash", {"command": "make"}, "Command running in background with ID: b"
    )
    notice = {"type": "system", "subtype": "task_notification", "task_id": "b", "tool_use_id": "c"}
    events[place:place] = [notice | {"status": status}] if status else []
    assert recorded(INIT, *events).actions[0].get("ok") is ok


@pytest.mark.parametrize(
    ("output", "more", "ok"),
    [
        ("Command exited with code: 1", {}, False),
        ("Output: x\nExit Code: 0", {}, True),
        ("Command terminated by signal: 9", {}, False),
        ("make: *** Error 2", {}, None),
        ("", {}, True),
        ("", {"is_background": True}, None),
    ],
)
def test_geminis_success_says_nothing_of_a_command(output, more, ok):
    given = {"command": "make"} | more
    run = recorded(
        {"type": "init", "session_id": "s"},
        {"type": "tool_use", "tool_id": "1", "tool_name": "run_shell_command", "parameters": given},
        {"type": "tool_result", "tool_id": "1", "status": "success", "output": output},
    )
    assert run.actions[0].get("ok") is ok


def test_a_codex_command_is_on_record_once_from_its_start():
    item = {"type": "command_execution", "id": "1", "command": "make", "status": "in_progress"}
    events = [{"type": "turn.started"}, {"type": "item.started", "item": item}]
    assert recorded(*events).actions == [{"tool": "exec", "command": "make"}]
    end = {"type": "item.completed", "item": item | {"exit_code": 0}}
    assert recorded(*events, end).actions == [{"tool": "exec", "command": "make", "ok": True}]


def response(name, **more):
    message = {"id": name, "content": [], "usage": {"input_tokens": 1000}}
    return {"type": "assistant", "message": message, **more}


def result(own, total):
    by_model = {"large": {"inputTokens": total - 500}, "small": {"inputTokens": 500}}
    counts = {"usage": {"input_tokens": own}, "modelUsage": by_model, "total_cost_usd": 0.5}
    return {"type": "result", "subtype": "success", **counts}


@pytest.mark.parametrize(
    ("events", "tokens"),
    [
        ([response("a"), response("b", parent_tool_use_id="c"), result(2000, 5000)], 5000),
        ([response("a"), result(2000, 9000), response("b"), result(1000, 9000)], 3000),
        ([response("a"), response("a"), response("b")], 2000),
        ([result(1000, 5000)], 5000),
    ],
)
def test_claude_codes_tokens_include_subagents_and_wake_ups(events, tokens):
    assert recorded(INIT, *events).usage.input_tokens == tokens


@pytest.mark.parametrize(("total", "usd", "own"), [(9000, 0.75, 5000), (3000, 0.25, 2000)])
def test_a_resumed_run_pays_only_for_itself(total, usd, own):
    runner = programs()["claude-code"].runner([], {})
    share = runner.own_share(Usage(total, usd=usd), Usage(4000, usd=0.5), Usage(2000))
    assert (share.input_tokens, share.usd) == (own, 0.25)
