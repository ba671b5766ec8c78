import gzip
import json
import os
import shutil
from datetime import UTC, datetime

import pytest
import zstandard

from adapters.hosts import history, prompts
from adapters.hosts.history import HostHistory
from adapters.sources.files import SignalFile
from adapters.sources.options import SourceOptions
from tests.adapters.hosts.writers import Claude, Codex, read, standings

FIX, DONE = "Fix the parser in parse.py.", "I fixed the quoting in parse.py."
PROMISE, ASK = "On it, I'll fix that.", "Which port is it?"


def fixed(chat, request=FIX):
    chat.ask(request)
    chat.remark("Let me look first.")
    chat.edit("parse.py")
    chat.reply(DONE)


def signals(source, **options):
    return [signal for batch in source.read(**options) for signal in batch.signals]


@pytest.mark.parametrize(
    ("work", "reply", "standing"),
    [
        (lambda c: None, PROMISE, "ack_only"),
        (lambda c: c.shell("cat parse.py"), DONE, "unsupported_claim"),
        (lambda c: c.edit("parse.py", ok=False), DONE, "unsupported_claim"),
        (
            lambda c: (c.edit("parse.py"), c.shell("pytest", False)),
            "Tests pass.",
            "unsupported_claim",
        ),
        (lambda c: (c.edit("parse.py"), c.shell("pytest")), f"{DONE} Tests pass.", "met"),
        (lambda c: c.edit("parse.py"), "Now returning 3 fields, not 4. The fix works.", "met"),
        (lambda c: (c.edit("parse.py"), c.plan("Write the manual")), DONE, "unfinished"),
        (lambda c: (c.edit("parse.py"), c.plan("Mend the quoting in parse.py")), DONE, "unsure"),
    ],
)
def test_a_reply_is_held_against_the_record_of_its_turn(chat, work, reply, standing):
    chat.ask(FIX)
    work(chat)
    chat.reply(reply)
    assert read(chat.file) == [(FIX, standing)]


@pytest.mark.parametrize(
    "again",
    ["ok", "Go on", "Try again, please.", "continúa", "hello?", FIX, "Logged in, continue", "eta?"],
)
@pytest.mark.parametrize("stop", [lambda c: c.reply(PROMISE), lambda c: c.fail()])
def test_a_nudge_continues_the_open_request(chat, stop, again):
    chat.ask(FIX)
    stop(chat)
    fixed(chat, again)
    assert read(chat.file) == [(FIX, "met")]


@pytest.mark.parametrize("reply", ["Not yet.", "Yes.", "Still working on it.", DONE])
def test_asking_how_it_goes_closes_nothing_without_the_work(chat, reply):
    chat.ask(FIX)
    chat.reply(PROMISE)
    chat.ask("Are you done?")
    chat.reply(reply)
    ((request, standing),) = read(chat.file)
    assert request == FIX and standing in ("ack_only", "unsupported_claim", "unsure")


def test_an_answer_continues_a_question_and_a_new_request_leaves_it(chat):
    chat.ask(FIX)
    chat.reply("Which quotes do you mean?")
    fixed(chat, "Use the double ones.")
    chat.ask("Rename the module.")
    chat.reply("Which module do you mean?")
    chat.ask(ASK)
    chat.reply("It is 8443.")
    assert read(chat.file) == [(FIX, "met"), ("Rename the module.", "superseded"), (ASK, "met")]


def test_a_go_ahead_after_finished_work_is_owed_and_a_courtesy_is_not(chat):
    for text in ("Hi Claude!", "Good morning"):
        chat.ask(text)
        chat.reply("Hello! How can I help?")
    fixed(chat)
    chat.ask("Great")
    chat.reply("Shall I commit it?")
    chat.ask("yes")
    chat.reply("I'll commit it now.")
    chat.ask("Thanks!")
    chat.reply("You're welcome.")
    assert read(chat.file) == [(FIX, "met"), ("Great", "no_reply_expected"), ("yes", "ack_only")]


def test_what_the_person_interrupted_is_not_owed_and_what_died_is(chat):
    chat.ask(FIX)
    chat.remark("Starting.")
    chat.interrupt()
    chat.ask(ASK)
    chat.remark("Let me look.")
    chat.shell("cat settings.ini")
    assert read(chat.file) == [(FIX, "cancelled"), (ASK, "ack_without_answer")]


@pytest.mark.parametrize(
    ("then", "standing"),
    [
        (lambda c: None, "needs_input"),
        (lambda c: c.interrupt(), "cancelled"),
        (lambda c: c.choose("Yes"), "ack_without_answer"),
        (lambda c: (c.choose("Yes"), c.reply(DONE)), "met"),
    ],
)
def test_a_question_put_by_the_hosts_tool_needs_input_until_it_is_answered(chat, then, standing):
    chat.ask(FIX)
    chat.remark("Let me look first.")
    chat.edit("parse.py")
    chat.put_question(f"{DONE} Shall I also sort the imports?")
    then(chat)
    assert read(chat.file) == [(FIX, standing)]


def test_a_question_that_was_followed_is_closed_by_the_later_result(chat):
    chat.ask(FIX)
    chat.put_question("Which quotes?")
    follower = HostHistory([chat.folder])
    batches = list(follower.read(is_following=True))
    assert standings(batches) == [(FIX, "needs_input")]
    chat.choose("Double")
    chat.edit("parse.py")
    chat.reply(DONE)
    assert standings([*batches, *follower.read()]) == [(FIX, "met")]


def test_a_plan_that_waits_for_approval_closes_nothing(tmp_path):
    chat, given = Claude(tmp_path, True), {"plan": "1. Quote each field.\n2. Add a test."}
    chat.ask("How would you fix the parser?")
    chat.block({"type": "tool_use", "id": "q", "name": "ExitPlanMode", "input": given}, "tool_use")
    assert read(chat.file) == [("How would you fix the parser?", "needs_input")]


def test_a_prompt_in_the_middle_of_a_turn_shares_its_reply(chat):
    chat.ask(ASK)
    chat.shell("cat settings.ini")
    chat.steer("And which host?")
    chat.reply("It is db1, on port 8443.")
    assert read(chat.file) == [(ASK, "met"), ("And which host?", "met")]


@pytest.mark.parametrize(
    ("feedback", "standing"), [("[reactor verify] No.", "ack_only"), ("Lint!", "met")]
)
def test_hook_feedback_is_no_request_and_only_ours_withdraws_the_reply(chat, feedback, standing):
    chat.ask(FIX)
    chat.edit("parse.py")
    chat.send_back(DONE, feedback)
    chat.reply("I'll do that next.")
    assert read(chat.file) == [(FIX, standing)]


def test_compaction_and_wake_prompts_ask_nothing_and_forks_and_copies_count_once(chat):
    fixed(chat)
    shutil.copy(chat.file, chat.folder / "z-earlier-copy.jsonl")
    chat.compact()
    fixed(chat, "[Signal Reactor] You are coder. Fix it.")
    fork = chat.fork("a-fork")
    fork.ask(ASK)
    fork.reply("I'll find out.")
    assert read(chat.folder) == [(FIX, "met"), (ASK, "ack_only")]
    asked = [s for s in signals(HostHistory([chat.folder])) if s.kind == "received"]
    assert [(s.thread, s.unknown["project"]) for s in asked] == [
        ("s1", "/work/app"),
        ("a-fork", "/work/app"),
    ]
    assert read(chat.file) == [(FIX, "met")]


def test_following_line_by_line_gives_the_signals_of_one_reading(chat, monkeypatch):
    monkeypatch.setattr(history, "_SEARCH_SHARE", 1e9)
    chat.now = datetime.now(UTC)
    fixed(chat)
    chat.ask(ASK)
    chat.reply("It is 8443.")
    whole, expected = chat.file.read_bytes(), signals(HostHistory([chat.folder]))
    chat.file.write_bytes(b"")
    follower, found = HostHistory([chat.folder]), []
    for end in range(0, len(whole) + 97, 97):
        with chat.file.open("ab") as stream:
            stream.write(whole[end : end + 97])
        found += signals(follower, is_following=True)
    assert found + signals(follower) == expected


def test_a_restart_reads_only_what_changed_and_still_knows_a_fork(chat):
    fixed(chat)
    os.utime(chat.file, (0, 0))
    first = HostHistory([chat.folder])
    assert signals(first)
    chat.fork("fork").ask(ASK)
    second = HostHistory([chat.folder], position=first.position())
    assert [s.text for s in signals(second) if s.text] == [ASK]


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        zstandard.compress,
        lambda raw: raw.decode().encode("utf-16"),
        lambda raw: b"\xef\xbb\xbf\n" + raw.replace(b"\n", b"\r\n\r\n"),
        lambda raw: raw.replace(b"\n", b"", 3).replace(b"}{", b"}\n{", 1).rstrip(),
        lambda raw: raw.replace(b"look first", b"look \\ud83d first") + b"\0\0\n",
    ],
)
def test_a_copy_reads_the_same_however_it_was_saved(chat, save):
    fixed(chat)
    chat.file.write_bytes(save(chat.file.read_bytes()))
    assert read(chat.folder) == [(FIX, "met")]


def test_an_unknown_record_is_counted_and_a_damaged_one_is_placed(chat):
    chat.ask(ASK)
    chat.write(type="hologram", payload={})
    with chat.file.open("a") as stream:
        stream.write('{"type": "user", "mess\n')
    chat.reply("It is 8443.")
    batches = list((source := HostHistory([chat.file])).read())
    (bad,) = (line for batch in batches for line in batch.bad)
    assert chat.file.read_text().splitlines()[bad.line - 1].endswith('"mess')
    assert source.unknown == {"hologram": 1}
    assert standings(batch for batch in batches if not batch.bad) == [(ASK, "met")]


@pytest.mark.parametrize(
    "saved", [lambda lines: f"[{','.join(lines)}]", "\r".join], ids=["array", "cr"]
)
def test_a_transcript_that_was_saved_in_another_shape_is_named_as_one(chat, tmp_path, saved):
    fixed(chat)
    (copy := tmp_path / "copy.json").write_bytes(saved(chat.file.read_text().splitlines()).encode())
    batches = list(SignalFile(str(copy), SourceOptions()).batches())
    assert not any(batch.signals for batch in batches)
    assert "one record on each line" in next(bad for batch in batches for bad in batch.bad).reason


def test_claudes_commands_subagents_and_notifications(tmp_path):
    chat = Claude(tmp_path, True)
    chat.ask(
        "<command-message>fix</command-message><command-name>/fix</command-name><command-args>it</command-args>"
    )
    chat.ask("Repair it.", isMeta=True)
    call = chat.call("Agent", {"run_in_background": True})
    chat.reply("I'll report when the agent is done.")
    chat.ask("<bash-input>ls</bash-input>")
    chat.ask(f"<ide_opened_file>a.py</ide_opened_file>{ASK}")
    chat.reply("It is 8443.")
    chat.ask(f"<task-notification><tool-use-id>{call}</tool-use-id><status>completed</status>")
    chat.reply(DONE)
    chat.ask("Count the tests.", isSidechain=True, agentId="a7")
    assert read(chat.file) == [("/fix it", "met"), (ASK, "met"), ("Count the tests.", None)]
    child = signals(HostHistory([chat.file]))[-2]
    assert (child.thread, child.to, child.unknown["parent_thread"]) == (
        "agent-a7",
        "claude-code-subagent",
        "s1",
    )


def test_codexs_subagents_and_its_first_format(tmp_path):
    child = Codex(tmp_path, True, "child")
    child.begin(source={"subagent": {"thread_spawn": {"parent_thread_id": "s1"}}})
    task = [{"text": "Message Type: NEW_TASK\nPayload:\n"}, {"encrypted_content": "gAAAAB"}]
    child.response("agent_message", recipient="/root/helper", content=task)
    child.reply(PROMISE)
    assert read(child.file) == [("(the encrypted task /root/helper)", "ack_only")]

    said = [
        {"type": "message", "role": r, "content": [{"text": t}]}
        for r, t in (("user", ASK), ("assistant", "It is 8443."))
    ]
    lines = [{"id": "s0", "timestamp": "2025-05-04T08:00:00Z"}, {"record_type": "state"}, *said]
    (old := tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert read(old) == [(ASK, "met")]


def test_a_service_that_was_never_reached_accepted_nothing(tmp_path):
    chat = Claude(tmp_path, True)
    for ok in (False, True):
        chat.ask(f"Work through ticket {ok}.")
        chat.edit("parse.py")
        chat.call("mcp__tracker__close", {}, ok)
        chat.reply(f"{DONE} The tracker has the ticket as closed.")
    assert [standing for _, standing in read(chat.file)] == ["unsupported_claim", "met"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "  \n"])
def test_specstorys_markdown_is_judged_on_its_words(tmp_path, newline):
    turns = [
        ("User", ASK),
        ("Agent", "Let me look.\n<tool-use >x</tool-use>\nIt is 8443."),
        ("User", FIX),
        ("Agent", PROMISE),
    ]
    export(tmp_path, turns, newline)
    assert read(tmp_path) == [(ASK, "met"), (FIX, "ack_only")]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("3/6/2025, 9:22:55\u202fPM", "2025-03-06 21:22:55"),
        ("3/6/2025, 12:22:55 AM", "2025-03-06 00:22:55"),
        ("03/06/2025, 9:22:55 pm", "2025-06-03 21:22:55"),
        ("03/06/2025 09:22:55", "2025-06-03 09:22:55"),
        ("3.6.2025, 19:22:55", "2025-06-03 19:22:55"),
        ("2025/3/6 9:22:55", "2025-03-06 09:22:55"),
        ("2025/3/6 下午9:22:55", "2025-03-06 21:22:55"),
        ("2025. 3. 6. 오후 9:22:55", "2025-03-06 21:22:55"),
    ],
)
def test_an_early_export_is_read_with_its_locales_time(tmp_path, written, meant):
    parts = ["_**User**_\n\nFix it", "_**Assistant**_\n\nLet me look."]
    parts += ["_****_\n\n<details><summary>Edit file: a.py</summary></details>", "_****_\n\nFixed."]
    text = f"## SpecStory\n\n## A title ({written})\n\n" + "\n\n---\n\n".join(parts)
    (tmp_path / "a-title.md").write_text(text)
    *_, answer = (signal for batch in HostHistory([tmp_path]).read() for signal in batch.signals)
    assert (answer.text, f"{answer.at:%F %T}") == ("Fixed.", meant)
    assert answer.actions == [{"tool": "edit_file"}, {"tool": "unknown"}]


def test_what_claude_code_writes_on_resuming_is_no_request_and_no_reply(tmp_path):
    resumed = [("User", "Continue from where you left off."), ("Agent", "No response requested.")]
    export(tmp_path, [("User", FIX), *resumed, ("User", ASK), ("Agent", "It is 8443.")])
    assert read(tmp_path) == [(FIX, "cancelled"), (ASK, "met")]


def export(folder, turns, newline="\n"):
    body = "".join(f"_**{who}**_\n\n{text}\n\n---\n\n" for who, text in turns)
    text = f"<!-- Generated by SpecStory -->\n# (2025-05-04 08:00Z)\n{body}"
    (folder / "a.md").write_bytes(text.replace("\n", newline).encode())


@pytest.mark.parametrize(
    "text",
    [
        "k, done",
        "oops, carry on",
        "alright let's keep going",
        "Could you please try again?",
        "Can we pick up where we left off?",
        "keep going until it's done",
        "Any progress?",
        "are you done yet?",
        "Retry. The VPN is back up.",
        "I've topped up the credits, so try again",
        "My laptop went to sleep for an hour, and the connection dropped. Please continue.",
        "perdón, sigue",
        "я обновил токен, продолжай",
    ],
)
def test_a_nudge_may_come_with_a_remark(text):
    assert prompts.is_go_on(text) and not prompts.asks_nothing(text)


@pytest.mark.parametrize(
    "text",
    [
        "hi, deploy",
        "ok, delete it",
        "hello, I need a parser",
        "yes and add a test",
        "yes, and change the port to 80",
        "Continue, and add a test",
        "Frobnicate the index, then continue",
        "I need a changelog too. Carry on.",
        "The port is wrong, so fix it and go on",
        "Is the port right? Continue.",
        "Continue with the billing module",
        "I saw it again",
        "The login page is broken, again",
        "any update on the billing module?",
    ],
)
def test_a_request_behind_a_courtesy_or_a_nudge_is_kept(text):
    assert not (prompts.asks_nothing(text) or prompts.is_go_on(text))
