"""What is particular to each layout, and that reading leaves both as they were."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import zstandard

from adapters.hosts.history import HostHistory
from adapters.hosts.openclaw.history.reader import OpenClawHistory
from adapters.hosts.openclaw.layout import is_openclaw
from adapters.hosts.openclaw.wording import prompt_text
from adapters.hosts.prompts import is_thank_you
from signalstream.errors import BadInput
from tests.adapters.hosts.openclaw.hosts import Host, outcomes, settle

PORT = "Which port does the proxy use?"
DATABASE = "agents/ada/agent/openclaw-agent.sqlite"
MET, WAITING = [("ada:main", PORT, "met")], [("ada:main", PORT, "waiting")]


@pytest.fixture
def new(tmp_path):
    host = Host(tmp_path / "new #1?", "direct")
    yield host
    host.stop()


@pytest.fixture
def old(tmp_path):
    return Host(tmp_path / "old", "jsonl")


def asked(host, answer=None):
    ada = host.session("ada:main")
    ada.hears(PORT)
    if answer:
        ada.says(answer)
    return ada


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_layout_is_recognised_from_the_path(new, old, tmp_path):
    asked(new)
    for path in (new.state, new.state / "agents/ada", new.state / DATABASE, asked(old).file):
        assert is_openclaw(path)
        assert outcomes(OpenClawHistory(path).read()) == WAITING
    (new.state / "signals.jsonl").touch()
    for path in (tmp_path, tmp_path / "absent", new.state / "signals.jsonl"):
        assert not is_openclaw(path)
    with pytest.raises(BadInput, match="holds no OpenClaw history"):
        OpenClawHistory(tmp_path)


@pytest.mark.parametrize("left", ["nothing", "wal", "wal and shm"])
def test_nothing_changes_whatever_the_gateway_left(new, tmp_path, left):
    asked(new, "3128")
    if left == "nothing":
        new.stop()
    copy = shutil.copytree(new.state, tmp_path / "copy")
    if left == "wal":
        (copy / f"{DATABASE}-shm").unlink()
    before = contents(copy)
    assert len(before) == {"nothing": 2, "wal": 3, "wal and shm": 4}[left]
    assert outcomes(OpenClawHistory(copy).read()) == MET
    assert contents(copy) == before


@pytest.mark.slow
def test_another_process_reads_the_newest_rows_beside_a_writer(new):
    asked(new, "3128").sql("BEGIN IMMEDIATE")
    count = (
        "import sys, pathlib; from adapters.hosts.openclaw.history.reader import OpenClawHistory;"
        "print(sum(len(b.signals) for b in OpenClawHistory(pathlib.Path(sys.argv[1])).read()))"
    )
    assert subprocess.check_output([sys.executable, "-c", count, new.state]).strip() == b"3"


@pytest.mark.parametrize(
    "changes",
    [
        "PRAGMA user_version = 41; ALTER TABLE transcript_events ADD message_role",
        "ALTER TABLE transcript_events DROP event_zstd; DROP TABLE transcript_rewrite_watermarks",
        "ALTER TABLE session_windows RENAME TO sessions; DROP TABLE session_pending_inputs",
    ],
)
def test_a_database_is_read_by_its_tables_and_columns(new, changes):
    asked(new, "3128")
    new.database("ada").executescript(changes)
    assert outcomes(new.read()) == MET


def test_files_are_read_beside_a_database_that_holds_no_sessions(old):
    file = asked(old, "3128").file
    file.write_text(file.read_text().replace('"version": 3', '"version": 8'))
    (folder := old.state / "agents/ada/agent").mkdir()
    with closing(sqlite3.connect(folder / "openclaw-agent.sqlite")) as database:
        database.executescript("PRAGMA user_version = 1; CREATE TABLE cache_entries (key)")
    assert outcomes(old.read()) == MET


def test_an_agent_with_an_unknown_layout_is_named_and_stops_no_other(new):
    asked(new, "3128")
    new.follower = None
    new.database("bob").execute("ALTER TABLE transcript_events RENAME event_json TO body")
    report = settle(new.read())
    assert report.summary.completed == 1
    assert "no column event_json in its table transcript_events" in report.rejected[0].reason


def test_a_cold_archive_is_read_from_its_chunks(new):
    ada = asked(new, "3128")
    ada.sql("DELETE FROM transcript_events")
    ada.sql("INSERT INTO session_transcript_cold_archives VALUES (?, 'g', 'whole', NULL)", ada.id)
    columns = "session_id, chunk_index, archive_name, archive_blob"
    ada.sql(f"CREATE TABLE session_transcript_cold_archive_chunks ({columns})")
    for index, line in reversed(list(enumerate(ada.lines))):
        blob = zstandard.compress(
            json.dumps({"kind": "event", "row": {"event_json": line}}).encode()
        )
        insert = "INSERT INTO session_transcript_cold_archive_chunks VALUES (?, ?, ?, ?)"
        ada.sql(insert, ada.id, index, f"chunk{index}", blob)
    assert outcomes(new.read()) == MET


def test_a_named_transcript_is_read_alone(old):
    file = asked(old, "3128").file
    old.session("ada:other").write(type="message", message={"role": "user", "content": "Fix it"})
    assert outcomes(HostHistory([file]).read()) == MET


def test_a_damaged_database_or_row_leaves_the_rest(new):
    ada = asked(new, "3128")
    ada.sql("INSERT INTO transcript_events VALUES (?, 9, NULL, x'28b52ffd00')", ada.id)
    (new.state / "agents/bob/agent").mkdir(parents=True)
    (new.state / "agents/bob/agent/openclaw-agent.sqlite").write_text("rubbish" * 99)
    report = settle(new.read())
    assert report.summary.completed == 1
    row, file = (bad.reason for bad in sorted(report.rejected, key=lambda bad: bad.file))
    assert "broken compression" in row
    assert "cannot be read as a database" in file


def test_a_withdrawn_reply_answers_nothing_even_while_following(new, monkeypatch):
    monkeypatch.setattr("adapters.hosts.openclaw.history.reader._REPLY_SETTLES", timedelta(hours=1))
    new.now = datetime.now(UTC) - timedelta(minutes=1)
    ada = new.session("ada:main")
    prompt = ada.hears(PORT)
    ada.says("8080")
    ada.write(type="leaf", targetId=prompt)
    assert new.outcomes() == WAITING


def test_a_prompt_steered_into_a_run_shares_its_reply(new):
    ada = asked(new)
    run = ada.run
    ada.calls("read", {"path": "proxy.toml"})
    ada.hears("And which host?")
    ada.run = run
    ada.says("It listens on port 3128 of edge-1.")
    assert [standing for *_, standing in new.outcomes()] == ["met", "met"]


def test_a_rewritten_session_is_read_again(new):
    ada = asked(new, "On it.")
    better = ada.lines[-1].replace("On it.", "3128").replace('"id": "', '"id": "x')
    ada.sql("UPDATE transcript_events SET event_json = ? WHERE seq = 3", better)
    ada.sql("INSERT INTO transcript_rewrite_watermarks VALUES (?, 'second')", ada.id)
    assert new.outcomes() == MET


def test_cold_storage_is_read(new):
    ada = asked(new, "3128")
    rows = [json.dumps({"kind": "event", "row": {"event_json": line}}) for line in ada.lines]
    cold = new.state / "agents/ada/sessions/cold"
    cold.mkdir(parents=True)
    (cold / "a.jsonl.zst").write_bytes(zstandard.compress("\n".join(rows).encode()))
    insert = "INSERT INTO session_transcript_cold_archives VALUES (?, 'g', 'a.jsonl.zst', NULL)"
    ada.sql(insert, ada.id)
    ada.sql("DELETE FROM transcript_events")
    assert new.outcomes() == MET


def test_input_that_was_interrupted_is_owed_and_undelivered(new):
    ada = new.session("ada:main")
    message = json.dumps({"role": "user", "content": PORT})
    insert = "INSERT INTO session_pending_inputs VALUES (1, ?, ?, 'interrupted', ?, 'r', ?, NULL)"
    ada.sql(insert, ada.id, ada.key, new.milliseconds(), message)
    assert new.outcomes() == [("ada:main", PORT, "undelivered: interrupted"), *WAITING]
    ada.sql("DELETE FROM session_pending_inputs")
    ada.hears(PORT, run="r")
    ada.says("3128")
    assert new.outcomes() == MET


@pytest.mark.parametrize(("stop", "failures"), [("stop", 1), ("error", 0)])
def test_a_run_that_failed_after_replying_failed_to_deliver(new, stop, failures):
    ada = asked(new)
    ada.says("3128", stop)
    task = {"task_id": "t", "runtime": "cli", "status": "failed", "error": "Blocked."}
    new.record("task_runs", **task, run_id=ada.run, ended_at=new.milliseconds())
    assert new.outcomes().count(("ada:main", "3128", "undelivered: Blocked.")) == failures


def test_a_refused_channel_reply_is_tied_to_its_turn_by_time(new):
    ada = new.session("ada:main")
    host = {"__openclaw": {"senderName": "Kim", "transport": {"channel": "chat"}}}
    ada.hears(PORT, idempotencyKey="channel-user:v1:1", **host)
    ada.says("3128")
    at = new.milliseconds() + 5_000
    new.record(
        "delivery_queue_entries", id="q", queue_name="outbound", status="failed", failed_at=at
    )
    audit = {"action": "message.outbound.finished", "message_outcome": "unknown"}
    audit |= {"source_id": "message:outbound:queue:q:payload:0", "agent_id": "ada"}
    new.record("audit_events", **audit, occurred_at=at, duration_ms=4_900)
    assert new.outcomes() == [("ada:main", "3128", "undelivered: reply_not_delivered"), *MET]


def test_the_old_layout_keeps_failed_replies_in_files(old):
    ada = asked(old, "3128")
    entry = {"enqueuedAt": old.milliseconds(), "payloads": [{"text": "3128"}], "lastError": "403"}
    folder = old.state / "delivery-queue/failed"
    folder.mkdir(parents=True)
    (folder / "q.json").write_text(json.dumps(entry | {"mirror": {"sessionKey": ada.key}}))
    assert old.outcomes() == [("ada:main", "3128", "undelivered: 403"), *MET]


def test_a_prompt_stored_again_for_another_model_is_one_request(old):
    ada = asked(old)
    ada.says("", stop="error")
    ada.hears(PORT)
    ada.says("3128")
    assert old.outcomes() == MET


def test_a_half_written_line_waits_for_its_end(old):
    old.follower = None
    file = asked(old, "3128").file
    whole, follower = file.read_bytes(), OpenClawHistory(old.state)
    file.write_bytes(whole[:-20])
    first = list(follower.read())
    assert outcomes(first) == WAITING
    file.write_bytes(whole)
    assert outcomes([*first, *follower.read()]) == MET


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_an_editor_saved_read_the_same(old, encoding):
    file = asked(old, "3128").file
    for path in (file, file.with_name("sessions.json")):
        path.write_bytes(path.read_text().strip().replace("\n", "\r\n\r\n").encode(encoding))
    assert outcomes(old.read()) == MET


def test_only_bare_thanks_are_a_thank_you():
    thanks = ["Thanks!", "Perfect, thank you so much.", "Muchas gracias", "Спасибо!"]
    requests = ["ok", "Thanks, now deploy it.", "Thanks for that and run it", "Thanks. Is it up?"]
    assert [text for text in thanks + requests if is_thank_you(text)] == thanks


def test_a_channels_metadata_is_not_the_request():
    block = 'Sender (untrusted metadata):\n```json\n{"id": 5}\n```\n\n'
    assert prompt_text(f"{block}{block}[Sun 2025-05-04 08:00 UTC] {PORT}") == PORT
