"""Erasure on a real server and store, with the reactor running, stopped or killed half way."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from duty_loop import DutyLoop
from reactor import BadInput, connect
from reactor.attempt_logs import LogWriter
from reactor.backup import back_up, restore
from reactor.erasure import swap
from reactor.erasure.copies import Copies, state_folder
from reactor.erasure.draft import Draft
from reactor.erasure.order import Order
from reactor.forgetting import forget_in
from reactor.home import Home
from reactor.reads import GetMemory
from reactor.rebuild import rebuild
from reactor.repair import repair
from signalstream.masked_values import MaskedValues
from signalstream.private_file import write_private
from signalstream.redaction import Redactor
from tests.support.cli import cli, cli_json, json_lines, resident
from tests.support.running import eventually

pytestmark = pytest.mark.slow
SECRET = "hunter2-Xq9vLm"
REQUEST = {"id": "1", "kind": "received", "thread": "t", "from": "u", "to": "a"}
SIGNALS = [
    REQUEST | {"text": f"Which user has {SECRET}?"},
    REQUEST | {"id": "2", "kind": "answered", "message": "1", "from": "a", "to": "u"}
    | {"text": f"The user admin has {SECRET}, since Monday.", "usage": {"usd": 0.25}},
    REQUEST | {"id": "3", "thread": "other", "to": "b", "text": "Which port?"},
]  # fmt: skip


def quietly(*_):
    pass


def holders(*folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    found = []
    for file in files:
        try:
            data = file.read_bytes()
        except FileNotFoundError:
            continue
        found += [file.name] * (SECRET.encode() in data)
    return found


async def outcomes(client):
    works = await client.queue(ended=True)
    return {w.id: (w.state, w.evidence, w.opened_at, w.ended_at, w.usage) for w in works}


async def leak(client):
    await client.emit(SIGNALS)
    (work,) = await client.queue("a", ended=True)
    assert work.state == "completed"
    await client.read(GetMemory("a"))  # The journal catches up.
    return work.id


async def assert_erased(home, before):
    async with connect(home=home.path) as client:
        assert await outcomes(client) == before
        rows = await client.sql("FROM entries"), await client.sql("FROM obligations")
        assert SECRET not in str(rows) and "Which port?" in str(rows)
        assert "damage" not in str(await client.health())
    assert holders(home.path) == []
    assert not list(home.path.glob("erasing-*"))
    assert (await rebuild(home, quietly, check=True)).identical


async def test_it_leaves_no_copy_and_nothing_brings_it_back(home, reactor, client, tmp_path):
    work, state = await leak(client), state_folder()
    before = await outcomes(client)
    LogWriter(home, work, 1).write(f"$ login {SECRET}\n")
    LogWriter(home, "ab12", 1).write("other work\n")
    hook = {"request": SIGNALS[0]["text"], "earlier": ["Hello"], "workspace": "/w"}
    write_private(state / "hooks" / "session", json.dumps(hook).encode())
    branch = {"home": str(home.path), "subject": SECRET, "reply": SECRET, "commit": "c0"}
    write_private(state / "branches/p/work" / work, json.dumps(branch).encode())
    write_private(state / "branches/p/diffs/c0.patch", f"+{SECRET}".encode())
    write_private(state / "branches/p/worktrees/1/files/a.py", SECRET.encode())
    output = [
        {"obligation": work, "why": f"Is {SECRET} right?"},
        {"obligation": "ab12", "why": "No"},
    ]
    write_private(home.path / "services/a.log", json_lines(*output).encode())
    correction = {"at": "2026-01-01T00:00:00Z", "action": "accept", "source": "s", "thread": "t"}
    home.corrections_file.write_text(
        json_lines(correction | {"obligation": work, "reason": SECRET})
    )
    write_private(home.path / "damaged-log-1/SIGNALS_main/1.blk", SECRET.encode())
    write_private(home.path / "reactor.duckdb.corrupt-1", SECRET.encode())
    order, held = Order(reason=f"it holds {SECRET}", ids=(work,)), holders(home.path, state)

    shown = await forget_in(home, order, quietly, for_real=False)
    assert (shown.is_done, shown.entries, shown.obligations) == (False, 2, [work])
    assert len(shown.files) == 9
    assert {"1.blk", "a.jsonl"} < set(held) <= set(holders(home.path, state))

    assert (await forget_in(home, order, quietly, for_real=True)).files == shown.files
    await client.emit(SIGNALS)
    assert await client.ask("a", SIGNALS[0]["text"], thread="t", key="1", source="default") == work
    await assert_erased(home, before)
    assert holders(state) == []
    assert not (state / "branches/p/worktrees/1").exists()
    assert json.loads((state / "hooks/session").read_text())["earlier"] == ["Hello"]
    assert json.dumps(output[1]) in (home.path / "services/a.log").read_text()
    assert (home.path / "attempts/ab12/1-0.log").exists()
    assert (await client.read(GetMemory("a"))).timeline
    assert "[forgotten]" in (home.memory_folder("main") / "journal/a.jsonl").read_text()

    await back_up(home, tmp_path / "later.zip", quietly)
    await restore(copy := Home(tmp_path / "copy"), tmp_path / "later.zip", quietly)
    assert list(copy.server_folder.rglob("*.blk")) and holders(copy.path) == []

    await reactor.stop()
    for block in home.server_folder.rglob("*.blk"):
        block.write_bytes(b"")
    assert (await repair(home))[0].recovered
    await reactor.start()
    await assert_erased(home, before)


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "step", "is_running"),
    [(Draft, "snapshot", False), (swap, "load_snapshot", False), (swap, "load_snapshot", True)],
)
async def test_one_that_is_cut_short_is_finished(
    home, reactor, monkeypatch, owner, step, is_running
):
    async with connect() as client:
        await leak(client)
        before = await outcomes(client)
    if not is_running:
        await reactor.stop()

    async def die(*_):
        # A killed process cleans nothing up.
        patch.setattr(swap, "reopen", die)
        raise Killed

    order = Order(reason="r", pattern=SECRET)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, die)
        await forget_in(home, order, quietly, for_real=True)
    if is_running:
        await eventually(home.store_file("main").with_suffix(".erased.json").exists)
        await eventually(lambda: not list(home.path.glob("erasing-*")))
    else:
        if step == "load_snapshot":
            with pytest.raises(BadInput, match="erasure was cut short"):
                await repair(home)
            assert (await forget_in(home, order, quietly, for_real=True)).finished_earlier
            assert holders(home.path) == []
        await reactor.start()
    await assert_erased(home, before)


async def test_writes_go_on_and_running_work_is_refused(home, reactor, client):
    work, asked = await leak(client), []
    running = await client.ask("c", f"Use {SECRET}")
    began, may_end = asyncio.Event(), asyncio.Event()

    async def agent(_):
        began.set()
        await may_end.wait()
        return "It is 8443."

    async def keep_asking():
        while not may_end.is_set():
            asked.append(await client.ask("d", "Which port?"))
            await asyncio.sleep(0.02)

    attempt = asyncio.create_task(DutyLoop(client, "c", agent).run_once())
    await began.wait()
    with pytest.raises(BadInput, match="is running"):
        await forget_in(home, Order(reason="r", ids=(running,)), quietly, for_real=True)
    asking = asyncio.create_task(keep_asking())
    await forget_in(home, Order(reason="r", ids=(work,)), quietly, for_real=True)
    may_end.set()
    await asyncio.gather(asking, attempt)
    assert sorted(w.id for w in await client.queue("d")) == sorted(asked)
    assert (await client.obligation(running)).answer == "It is 8443."
    assert (await client.obligation(work)).text == "[forgotten]?"


async def test_a_write_outwaits_its_patience_while_the_log_is_replaced(home, client, monkeypatch):
    await leak(client)
    load, log, writes = swap.load_snapshot, client.session.log, []

    async def load_slowly(*given):
        body = json.dumps(REQUEST | {"id": "9", "to": "late", "text": "Why?"}).encode()
        writes.append(asyncio.create_task(log.append("fact.default", body, patience=0.01)))
        await asyncio.sleep(0.3)
        await load(*given)

    monkeypatch.setattr(swap, "load_snapshot", load_slowly)
    await forget_in(home, Order(reason="r", pattern=SECRET), quietly, for_real=True)
    await writes[0]
    assert len(await client.queue("late")) == 1


@pytest.mark.parametrize("policy", ['[retention]\ntext = "1s"\n'])
async def test_retention_ages_out_ended_work(home, reactor, client):
    await client.emit(SIGNALS)
    before = await outcomes(client)
    await eventually(home.store_file("main").with_suffix(".erased.json").exists)
    await reactor.stop()
    home.policy_file.write_text("")
    await reactor.start()
    async with connect() as again:
        await again.emit(SIGNALS)
    await assert_erased(home, before)
    assert [usage.usd for *_, usage in before.values() if usage] == [0.25]


@pytest.mark.parametrize("way", [{"thread": "t"}, {"sender": "boss"}])
async def test_a_follower_does_not_bring_a_threads_or_a_senders_text_back(
    home, client, tmp_path, way
):
    async def have_arrived(count):
        return len(await client.queue(ended=True)) == count

    signals = [SIGNALS[0] | {"from": "boss"}, SIGNALS[1] | {"to": "boss"}, SIGNALS[2]]
    (source := tmp_path / "signals.jsonl").write_text(json_lines(*signals))
    await client.emit(signals)
    await forget_in(home, Order(reason="r", **way), quietly, for_real=True)
    source.write_text(json_lines(*signals, REQUEST | {"id": "4", "thread": "new", "text": "Why?"}))
    with resident("follow", source):
        await eventually(lambda: have_arrived(3))
    await assert_erased(home, await outcomes(client))


def test_age_takes_the_words_of_a_hooks_turn_once_it_is_over(home):
    files = {}
    for name, year, is_over in (("old", 2025, True), ("live", 2025, False), ("new", 2027, True)):
        turn = {"request": SECRET, "began": f"{year}-01-01T00:00:00Z", "let_stop": is_over}
        write_private(file := state_folder() / "hooks" / name, json.dumps(turn).encode())
        files[name] = str(file)
    order = Order(reason="r", ended_before=datetime(2026, 1, 1, tzinfo=UTC))
    assert Copies(home, order).erase(for_real=True) == [files["old"]]
    assert sorted(holders(state_folder())) == ["live", "new"]


def test_the_command_needs_no_reactor_for_a_hooks_state(home):
    write_private(file := state_folder() / "hooks/s", json.dumps({"request": SECRET}).encode())
    home.policy_file.write_text(f"# {SECRET}")
    words = ("--pattern", "-", "--reason", "a password")
    assert "add --yes" in cli("forget", *words, stdin=f"{SECRET}\n").stdout
    assert "add --yes" in cli("forget", *words, stdin=f"\ufeff{SECRET}\r\n").stdout
    assert SECRET in file.read_text()
    said = cli_json("forget", *words, "--yes", stdin=SECRET, code=1)
    assert (said["files"], said["left"]) == ([str(file)], [str(home.policy_file)])
    assert json.loads(file.read_text()) == {"request": "[forgotten]"}
    assert "empty text" in cli("forget", "--pattern", "a*", "--reason", "r", code=2).stderr
    assert "one way" in cli("forget", "ab", "--thread", "t", "--reason", "r", code=2).stderr


@pytest.mark.filterwarnings("ignore::reactor.MaskedWarning")
async def test_a_hash_goes_with_its_ended_thread_or_its_value(home, client):
    def remembering(file):
        (values := MaskedValues(file)).refresh()
        return [thread for thread in threads if values.find(thread, SECRET)]

    async def left_after(**way):
        await forget_in(home, Order(reason="r", **way), quietly, for_real=True)
        assert remembering(hooks) == remembering(home.masked_values_file)
        return remembering(hooks)

    threads, hooks = ["ended", "open", "other"], state_folder() / "masked-values/session"
    ids = [await client.ask("a", f"Log in. Password: {SECRET}", thread=t) for t in threads]
    await client.act("suppress", ids[0], reason="r")
    of_hooks = MaskedValues(hooks)
    for thread in threads:
        of_hooks.add(thread, [SECRET], Redactor())
    of_hooks.save()
    assert await left_after(pattern="something else") == threads
    assert await left_after(ids=tuple(ids[:2])) == ["open", "other"]
    assert await left_after(pattern=SECRET) == []
