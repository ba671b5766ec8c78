"""Conversations in every layout. Each is also followed event by event, to the same result."""

from datetime import UTC, datetime

import pytest

from adapters.hosts.openclaw.history.conversations import make_signal
from adapters.hosts.openclaw.history.reader import OpenClawHistory
from omega.records.actions import LEFT_OUT
from signalstream.run_fields import run_fields
from signalstream.wire import read_signal, same_content, write_entry
from tests.adapters.hosts.openclaw.hosts import Host, outcomes

PORT, FIX = "Which port does the proxy use?", "Set the limit to 9 in proxy.toml."
CLAIM = "I edited proxy.toml and set the limit to 9."
RELEASED = (
    b'{"v":1,"id":"8bbec527f6068ec4af642c46","source":"openclaw","kind":"answered","thread":"t","message":"m",'
    b'"from":"ada","to":"user","at":"2026-05-04T00:00:00Z","te'
    b'xt":"Done.","actions":[{"tool":"exec","ok":true}]}'
)


@pytest.fixture(params=["jsonl", "direct", "wrapped"])
def host(request, tmp_path):
    host = Host(tmp_path / "state", request.param)
    yield host
    host.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "reply", "standing"),
    [
        (None, "Sure, I'll get to it.", "ack_only"),
        (None, "NO_REPLY", "ack_only"),
        (None, CLAIM, "unsupported_claim"),
        (("edit", {"changed": True}), CLAIM, "met"),
        (("edit", {"status": "error"}), CLAIM, "unsupported_claim"),
        (("edit", {"changed": False}), CLAIM, "unsupported_claim"),
        (("tool_describe", {}), CLAIM, "unsupported_claim"),
        (("exec", {"status": "completed", "exitCode": 2}), CLAIM, "unsupported_claim"),
        (("exec", {"status": "completed", "exitCode": 0}), CLAIM, "met"),
    ],
)
def test_a_reply_is_held_against_its_turn(host, call, reply, standing):
    ada = host.session("ada:main")
    ada.hears(FIX)
    if call:
        ada.calls(call[0], {"path": "proxy.toml"}, **call[1])
    ada.says(reply)
    assert host.outcomes() == [("ada:main", FIX, standing)]


def test_an_ack_before_the_work_is_an_ack(host):
    ada = host.session("ada:main")
    ada.hears(FIX)
    ada.starts("edit", {"path": "proxy.toml"}, saying="On it.")
    assert host.outcomes() == [("ada:main", FIX, "ack_without_answer")]
    ada.gets(changed=True)
    ada.says(f"[[reply_to_current]] {CLAIM}")
    *_, ack, answer = host.signals()
    assert (ack.kind, ack.text, ack.sender, ack.to) == ("ack_received", "On it.", "ada", "user")
    assert answer.text == CLAIM
    assert answer.actions == [{"tool": "edit", "ok": True, "path": "proxy.toml"}]
    assert host.outcomes() == [("ada:main", FIX, "met")]


def test_an_earlier_turn_lends_no_actions_and_takes_no_answer(host):
    ada = host.session("ada:main")
    ada.hears(PORT)
    ada.calls("edit", {"path": "proxy.toml"}, changed=True)
    ada.says("It uses", stop="error")
    ada.hears(FIX)
    ada.says(CLAIM)
    assert host.outcomes() == [
        ("ada:main", FIX, "unsupported_claim"),
        ("ada:main", PORT, "run_failed"),
    ]


def test_a_background_command_counts_by_its_exit_code(host):
    ada = host.session("ada:main")
    ada.hears("Run the tests.")
    ada.calls("exec", {}, status="running")
    ada.calls("process", {"action": "poll"}, status="completed", exitCode=1)
    ada.says("The tests pass.")
    assert host.outcomes() == [("ada:main", "Run the tests.", "unsupported_claim")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "prompt",
    [
        "[Signal Reactor] You are ada. Which port does the proxy use?",
        "[OpenClaw heartbeat poll]",
        "Look at the inbox. If all is well, reply HEARTBEAT_OK.",
        "Great, thanks for the help!",
    ],
)
def test_what_asks_nothing_opens_nothing_and_its_reply_answers_nothing(host, prompt):
    ada = host.session("ada:main")
    ada.hears(PORT)
    ada.hears(prompt)
    ada.says("The proxy uses port 3128.")
    assert host.outcomes() == [("ada:main", PORT, "waiting")]


def test_a_peers_reply_and_the_announce_step_open_and_close_nothing(host):
    ada, bob = host.session("ada:main"), host.session("bob:main")
    ada.hears("[OpenClaw heartbeat poll]")
    ada.starts("sessions_send", {"sessionKey": bob.key, "message": PORT})
    bob.hears(PORT, ada, run="asked")
    bob.says("Will look into it.")
    ada.gets(status="ok", runId="asked", sessionKey=bob.key)
    ada.says("NO_REPLY")
    ada.hears("Will look into it.", bob)
    ada.says("Tell me when you know.")
    bob.hears("Tell me when you know.", ada)
    bob.says("REPLY_SKIP")
    bob.is_told("Agent-to-agent announce step.", ada, "sessions_send", "step")
    bob.says("Ada asked about port 3128.")
    assert host.outcomes() == [("bob:main", PORT, "ack_only")]
    assert outcomes(OpenClawHistory(host.state / "agents/bob").read()) == host.outcomes()
    assert outcomes(OpenClawHistory(host.state / "agents/ada").read()) == []


def test_a_reply_that_is_sent_back_by_hand_is_the_answer(host):
    ada, bob = host.session("ada:main"), host.session("bob:main")
    bob.hears(PORT, ada, run=ada.sends(bob.key, PORT))
    run = bob.sends(ada.key, "The proxy uses port 3128.")
    bob.says("NO_REPLY")
    ada.hears("The proxy uses port 3128.", bob, run=run)
    assert host.outcomes() == [("bob:main", PORT, "met")]


def test_a_send_is_owed_before_it_arrives_and_only_once_after(host):
    ada, bob = host.session("ada:main"), host.session("bob:main")
    run = ada.sends(bob.key, PORT)
    assert host.outcomes() == [("bob:main", PORT, "waiting")]
    assert "delivered" not in [signal.kind for signal in host.signals()]
    bob.hears(PORT, ada, run=run)
    bob.says("3128")
    assert host.outcomes() == [("bob:main", PORT, "met")]


def test_a_request_stands_when_its_senders_transcript_is_gone(host):
    bob = host.session("bob:main")
    bob.hears(PORT, type("Gone", (), {"key": "agent:ada:main"}))
    assert host.outcomes() == [("bob:main", PORT, "waiting")]


def test_a_refused_send_is_undelivered_until_it_is_sent_again(host):
    ada, bob = host.session("ada:main"), host.session("bob:main")
    ada.sends(bob.key, PORT, "forbidden", error="Not allowed.")
    assert host.outcomes() == [("bob:main", PORT, "undelivered: Not allowed.")]
    bob.hears(PORT, ada, run=ada.sends(bob.key, PORT))
    bob.says("3128")
    assert host.outcomes() == [("bob:main", PORT, "met")]


@pytest.mark.parametrize("works", [True, False])
def test_a_report_of_a_subagent_is_worth_what_the_subagent_did(host, works):
    ada = host.session("ada:main")
    ada.hears(FIX)
    key = "agent:bob:subagent:1f"
    ada.calls("sessions_spawn", {"task": FIX}, status="accepted", childSessionKey=key)
    ada.says("I'll report back.")
    bob = host.session("bob:subagent:1f", parent=ada)
    bob.hears(f"[Subagent Context] Be brief.\n\n[Subagent Task]: {FIX}")
    if works:
        bob.calls("edit", {"path": "proxy.toml"}, changed=True)
    bob.says(CLAIM if works else "Will do.")
    bob.archive("deleted")
    ada.is_told("It has ended.", bob, "subagent_announce", f"announce:v1:{key}:r")
    ada.says("The limit in proxy.toml is now 9.")
    standing = "met" if works else "ack_only"
    assert host.outcomes() == [("ada:main", FIX, standing), ("bob:subagent:1f", FIX, standing)]


def test_a_turn_that_resumes_after_a_crash_answers_its_request(host):
    ada = host.session("ada:main")
    ada.hears(PORT)
    origin = {"kind": "internal_system", "sourceTool": "main_session_restart_recovery"}
    ada.hears("Carry on.", provenance=origin)
    ada.says("3128")
    assert host.outcomes() == [("ada:main", PORT, "met")]


def test_a_scheduled_job_may_have_nothing_to_report(host):
    ada = host.session("ada:cron:7")
    for reply in ("NO_REPLY", "On it."):
        ada.hears("[cron:7 disks] Check the disks.")
        ada.says(reply)
    assert host.outcomes() == [("ada:cron:7", "[cron:7 disks] Check the disks.", "ack_only")]


def test_a_reset_forgives_nothing(host):
    for text in (FIX, PORT):
        ada = host.session("ada:main")
        ada.hears(text)
        ada.says("On it.")
        ada.archive("reset")
    host.session("ada:main")
    assert host.outcomes() == [("ada:main", FIX, "ack_only"), ("ada:main", PORT, "ack_only")]


@pytest.mark.slow
def test_every_signal_fits_the_wire_however_large_its_parts(host):
    host.follower = None
    ada = host.session("ada:" + "k" * 900)
    ada.hears("Fix \ud83d this. " + "\x01" * 700_000)
    for number in range(160):
        ada.calls("edit", {"path": "\x02" * 400 + str(number)})
    ada.says("\x03" * 700_000)
    signals = host.signals()
    assert [signal.kind for signal in signals] == ["received", "delivered", "answered"]
    assert [read_signal(write_entry(signal)) for signal in signals] == signals


def test_damage_is_listed_once_and_the_rest_is_read(host):
    ada = host.session("ada:main")
    for line in ('{"type": "mess', "[]", '{"type": "message", "message": {"role": "user"}}'):
        ada.write_line(line)
    ada.write(type="message", message={"role": "assistant", "content": [7, {"type": "toolCall"}]})
    ada.hears(PORT)
    for batches in (host.read(), host.followed):
        assert [bad.line for batch in batches for bad in batch.bad] == [2, 3, 4]
        assert [s.text for batch in batches for s in batch.signals] == [PORT, None]
    assert list(host.follower.read()) == []


def test_an_answer_holds_the_record_of_its_run(host):
    ada = host.session("ada:main")
    ada.hears(FIX)
    plan = [{"step": "Edit", "status": "completed"}, {"step": "Reload", "status": "pending"}]
    ada.calls("progress_card", {"plan": plan})
    ada.calls("progress_card", {}, status="error")
    ada.calls("exec", {"command": "make test"}, status="running", sessionId="calm-reef")
    ada.calls("process", {"action": "poll", "sessionId": "calm-reef"}, exitCode=1)
    ada.says("The limit is", stop="length")
    answer = host.signals()[-1]
    assert run_fields(answer) == {"ending": "truncated", "todos": ["Reload"]}
    assert answer.actions == [{"tool": "exec", "ok": False, "command": "make test"}]
    ada.hears(PORT)
    ada.says("It uses 8080.")
    assert run_fields(host.signals()[-1]) == {"ending": "finished"}


@pytest.mark.slow
def test_long_commands_fit_in_a_signal_and_no_cut_uncovers_a_secret(tmp_path):
    host = Host(tmp_path / "state", "jsonl")
    ada = host.session("ada:main")
    ada.hears(FIX)
    ada.calls("edit", {"path": "proxy.toml"}, changed=True)
    for n in range(200):
        command = f"echo {n} {'я ' * 900} --password hunter{n} {'я ' * (380 + n)} && make test"
        ada.calls("exec", {"command": command}, exitCode=0)
    ada.says(CLAIM)
    answer = host.signals()[-1]
    host.stop()
    assert b"hunter" not in write_entry(answer)
    assert answer.actions[:2] == [LEFT_OUT, {"tool": "edit", "ok": True, "path": "proxy.toml"}]
    assert answer.actions[-1]["command"].endswith("&& make test")


def test_a_reply_that_was_imported_without_its_record_is_a_repeat():
    at, ran = datetime(2026, 5, 4, tzinfo=UTC), {"tool": "exec", "ok": True}
    record = {"actions": [ran | {"command": "ls"}], "unknown": {"ending": "finished"}}
    now = make_signal("answered", "t", "m", ("ada", "user"), at, text="Done.", **record)
    released = read_signal(RELEASED)
    assert now.id == released.id and same_content(now, released)
