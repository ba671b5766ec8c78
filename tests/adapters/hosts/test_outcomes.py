"""What a history says of how each call ended."""

import json

import pytest

from adapters.hosts.history import HostHistory
from omega.records.actions import LEFT_OUT
from signalstream.wire import write_entry
from tests.adapters.hosts.writers import Claude, Codex, read

FIX, DONE, FAILED = "Fix the parser.", "I fixed parse.py.", "1 failed, 2 passed in 0.10s"
LAUNCHED = "Command running in background with ID: b1. Output is being written to: b1.output"


def answers(folder):
    found = (signal for batch in HostHistory([folder]).read() for signal in batch.signals)
    return [signal for signal in found if signal.kind == "answered"]


def outcomes(answer):
    return [(a.get("ok"), a.get("failed")) for a in answer.actions if "command" in a]


def notice(status, summary):
    told = f"<task-id>b1</task-id><status>{status}</status><summary>{summary}</summary>"
    return lambda chat: chat.steer(f"<task-notification>{told}</task-notification>")


def look(tool, given, text):
    return lambda chat: chat.call(tool, given, result=text)


@pytest.mark.parametrize(
    ("then", "outcome"),
    [
        (lambda chat: None, (None, None)),
        (notice("completed", 'Background command "x" completed (exit code 0)'), (True, None)),
        (notice("completed", 'Background command "x" completed (exit code 2)'), (False, None)),
        (notice("killed", 'Background command "x" was stopped'), (False, None)),
        (look("TaskOutput", {"task_id": "b1"}, "<status>running</status>"), (None, None)),
        (look("TaskOutput", {"task_id": "b2"}, "<status>completed</status>"), (None, None)),
        (look("TaskStop", {"task_id": "b1"}, "Stopped."), (None, None)),
        (
            look("BashOutput", {"bash_id": "b1"}, f"<exit_code>1</exit_code><stdout>{FAILED}"),
            (False, 1),
        ),
        (look("Read", {"file_path": "/t/tasks/b1.output"}, f"     1\t{FAILED}"), (None, 1)),
    ],
)
@pytest.mark.parametrize(
    "launched",
    [
        LAUNCHED,
        "." * 300 + f"\n{LAUNCHED}",
        "Command was manually backgrounded by user with ID: b1.",
    ],
)
def test_a_background_command_is_unknown_until_its_end_is_seen(tmp_path, launched, then, outcome):
    chat = Claude(tmp_path, True)
    chat.ask(FIX)
    chat.shell("pytest", output=launched)
    then(chat)
    chat.reply(DONE)
    assert outcomes(answers(tmp_path)[-1]) == [outcome]


def test_what_is_learned_of_a_call_changes_no_id(tmp_path):
    chat = Claude(tmp_path, True)
    chat.ask(FIX)
    chat.shell("pytest", output=LAUNCHED)
    chat.call("TaskOutput", {"task_id": "b1"}, result="<status>running</status>")
    chat.reply(DONE)
    (before,) = answers(tmp_path)
    chat.file.write_text(chat.file.read_text().replace(">running<", ">failed<"))
    (after,) = answers(tmp_path)
    assert (after.id, after.actions) == (before.id, [before.actions[0] | {"ok": False}])


def test_a_subagents_call_has_its_description_and_its_report(tmp_path):
    chat = Claude(tmp_path, True)
    chat.ask(FIX)
    chat.call("Agent", {"description": "Audit it", "prompt": "Look."}, False, "Overloaded")
    chat.reply(DONE)
    assert answers(tmp_path)[0].actions == [
        {"tool": "Agent", "description": "Audit it", "ok": False, "output": "Overloaded"}
    ]


def running(folder):
    chat = Codex(folder, False)
    chat.ask(FIX)
    output = "Process running with session ID 7\nOutput:\n1 failed, "
    chat.call("exec_command", {"cmd": "pytest"}, output)
    return chat


@pytest.mark.parametrize(
    ("printed", "outcome"),
    [
        ("Process running with session ID 7\nOutput:\n", (None, None)),
        ("Process exited with code 1\nOutput:\n2 passed in 0.10s", (False, 1)),
        ("write_stdin failed: stdin is closed", (None, None)),
    ],
)
def test_codex_learns_a_commands_end_by_writing_to_it(tmp_path, printed, outcome):
    chat = running(tmp_path)
    chat.call("write_stdin", {"session_id": 7}, printed)
    chat.reply(DONE)
    assert outcomes(answers(tmp_path)[0]) == [outcome]


@pytest.mark.parametrize(
    ("printed", "outcome"),
    [
        ("No code is given.", (None, None)),
        (json.dumps({"output": FAILED, "metadata": {"exit_code": 0}}, separators=",:"), (True, 1)),
    ],
)
def test_a_codex_command_has_worked_only_with_an_exit_code(tmp_path, printed, outcome):
    chat = Codex(tmp_path, False)
    chat.ask(FIX)
    chat.call("shell", {"command": "pytest"}, printed)
    chat.reply(DONE)
    assert outcomes(answers(tmp_path)[0]) == [outcome]


@pytest.mark.parametrize("is_between_turns", [False, True])
def test_a_codex_command_that_ends_after_its_turn(tmp_path, is_between_turns):
    item = {"type": "CommandExecution", "id": "late", "command": "pytest", "exit_code": 1}
    late = {"turn_id": "earlier", "item": item | {"aggregated_output": FAILED}}
    chat = Codex(tmp_path, True)
    chat.ask(FIX)
    chat.reply("On it, I'll fix that.")
    if is_between_turns:
        chat.event("item_completed", **late)
    chat.ask("Which port is it?")
    if not is_between_turns:
        chat.event("item_completed", **late)
    chat.reply("It is 8443.")
    assert outcomes(answers(tmp_path)[1]) == [(False, 1)] * (not is_between_turns)
    # Work that ends in a later turn may have kept the promise, but it is no interruption.
    assert read(tmp_path)[0] == (FIX, "ack_only" if is_between_turns else "unsure")


def test_a_codex_id_follows_an_exit_code_that_comes_after_the_output(tmp_path):
    ids = set()
    for printed in ("No code is given.", "Exit code: 1"):
        chat = Codex(tmp_path, False)
        chat.ask(FIX)
        chat.response("function_call", call_id="c", name="shell", arguments='{"command": "make"}')
        chat.response("function_call_output", call_id="c", output=printed)
        chat.event("exec_command_end", call_id="c", exit_code=1)
        chat.reply(DONE)
        (answer,) = answers(tmp_path)
        assert outcomes(answer) == [(False, None)]
        ids.add(answer.id)
    assert len(ids) == 1


def test_codex_goes_on_in_another_file_after_a_revert(tmp_path):
    chat = Codex(tmp_path, True)
    for number, more in enumerate([{}, {"history_base": {"end_ordinal_exclusive": 4}}, {}]):
        chat.file = tmp_path / f"{number}.jsonl"
        chat.begin(history_mode="paginated", **more)
        chat.ask(f"Which port has server {number}?")
        chat.reply(f"It has 8{number}.")
    (tmp_path / "copy.jsonl").write_bytes(chat.file.read_bytes())
    found = [(answer.thread, answer.text) for answer in answers(tmp_path)]
    assert sorted(found) == [("s1", f"It has 8{number}.") for number in range(3)]


def test_a_long_turn_keeps_its_first_edit_for_the_turn_that_goes_on(chat):
    chat.ask(FIX)
    chat.edit("parse.py")
    for number in range(310):
        chat.shell(f"cat {number}.py", output="x = 1\n" * 160)
    chat.reply("On it, I'll report back.")
    chat.ask("Go on.")
    chat.reply(DONE)
    for answer in answers(chat.folder):
        assert (len(answer.actions), answer.actions[0]["path"]) == (311, "parse.py")
        assert LEFT_OUT not in answer.actions and b"$hashed" not in write_entry(answer)
