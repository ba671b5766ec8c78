import asyncio
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from structlog.testing import capture_logs

from duty_loop import DutyLoop, interaction_lock
from duty_loop.interaction_lock import Holder, InteractionLock
from duty_loop.runners import Command
from reactor import Refused
from tests.support.cli import until
from tests.support.running import eventually


@pytest.fixture
def lock(tmp_path):
    return InteractionLock(tmp_path)


def touch(lock, age=0):
    lock.path.touch()
    os.utime(lock.path, (time.time() - age,) * 2)


def let_pass(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


async def answer(context):
    return "8443"


def test_no_holder_a_holder_and_release(lock, tmp_path):
    assert not lock.is_held()
    with Holder(tmp_path):
        assert lock.is_held()
    assert not lock.is_held()
    assert list(tmp_path.iterdir()) == []


def test_a_crashed_holder_expires_after_a_minute_and_is_removed(lock, monkeypatch):
    lock.record(b"crashed", stays=True)
    let_pass(monkeypatch, 57)
    assert lock.is_held()
    let_pass(monkeypatch, 3)
    assert (lock.is_held(), lock.path.exists()) == (False, False)


def test_a_holder_refreshes_every_ten_seconds_and_restores_a_removed_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(interaction_lock, "_LOOK_SECONDS", 0.01)
    with Holder(tmp_path) as holder:
        path = holder.lock.path
        first = path.stat().st_mtime
        let_pass(monkeypatch, 10)
        until(lambda: path.stat().st_mtime >= first + 10, 5)
        path.unlink()
        until(holder.lock.is_held, 5)


@pytest.mark.parametrize("leaves", [0, 1])
def test_of_two_holders_one_may_leave(lock, leaves):
    names = [b"first", b"second"]
    for name in names:
        lock.record(name, stays=True)
    lock.record(names.pop(leaves), stays=False)
    assert lock.is_held()
    lock.record(names[0], stays=False)
    assert not lock.path.exists()


def test_holders_who_come_and_go_at_once_leave_no_gap(lock):
    def visit(number):
        lock.record(b"%d" % number, stays=True)
        lock.record(b"%d" % number, stays=False)
        return lock.is_held()

    lock.record(b"stays", stays=True)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(visit, range(20)))
    lock.record(b"stays", stays=False)
    assert not lock.path.exists()


def test_a_visitor_does_not_lengthen_a_crashed_hold(lock, monkeypatch):
    lock.record(b"crashed", stays=True)
    let_pass(monkeypatch, 50)
    lock.record(b"visitor", stays=True)
    lock.record(b"visitor", stays=False)
    assert lock.is_held()
    let_pass(monkeypatch, 10)
    assert not lock.is_held()


def test_any_touched_file_counts_and_outlasts_our_holder(lock, tmp_path):
    lock.path.write_bytes(b"\xff pid 12")
    touch(lock, age=30)
    with Holder(tmp_path):
        pass
    assert lock.is_held()
    assert b"\xff pid 12" in lock.path.read_bytes()
    touch(lock, age=61)
    assert (lock.is_held(), lock.path.exists()) == (False, False)


def test_a_time_in_the_future_holds_for_one_minute(lock, tmp_path, monkeypatch):
    touch(lock, age=-86_400)
    assert lock.is_held()
    let_pass(monkeypatch, 61)
    assert not InteractionLock(tmp_path).is_held()


def test_a_link_is_no_lock_and_is_not_written_through(lock, tmp_path):
    (tmp_path / "notes").write_text("mine")
    lock.path.symlink_to("notes")
    warnings = []
    with Holder(tmp_path, warnings.append):
        assert not lock.is_held()
    assert ["not a plain file" in warning for warning in warnings] == [True]
    assert lock.path.read_text() == "mine"


def test_an_unwritable_folder_warns_once_and_goes_on(tmp_path, monkeypatch):
    real_open, tries = os.open, []

    # Permissions would not stop root.
    def refuse(path, *rest, **options):
        if str(path).startswith(str(tmp_path)):
            tries.append(path)
            raise PermissionError(13, "Permission denied")
        return real_open(path, *rest, **options)

    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.setattr(interaction_lock, "_LOOK_SECONDS", 0.01)
    warnings = []
    with Holder(tmp_path, warnings.append):
        until(lambda: len(tries) > 2, 5)
    (warning,) = warnings
    assert f"Cannot write {tmp_path}/.interaction-lock: Permission denied" in warning


async def test_a_held_loop_claims_nothing_says_so_once_and_goes_on_at_release(client, tmp_path):
    async def paused():
        return [loop for loop in (await client.health()).loops if loop.state == "paused"]

    async def take_a_while(context):
        holder.__enter__()
        return "8443"

    holder, handlers = Holder(tmp_path), [take_a_while, answer]

    async def handle(context):
        return await handlers.pop(0)(context)

    first, second = [await client.ask("coder", "Which port?") for _ in range(2)]
    with capture_logs() as logs:
        loop = DutyLoop(client, "coder", handle, workspace=tmp_path)
        running = asyncio.create_task(loop.run())
        assert (await client.wait(first, 10)).state == "completed"
        (shown,) = await eventually(paused)
        assert str(tmp_path / ".interaction-lock") in shown.reason
        sequence = (await client.health()).sequence
        await asyncio.sleep(1.2)
        assert (await client.obligation(second)).fence == 0
        assert (await client.health()).sequence == sequence
        holder.__exit__()
        assert (await client.wait(second, 10)).state == "completed"
        loop.stop()
        await running
    assert [log["event"] for log in logs if "agent" in log] == ["held", "hold_ended"]


async def test_once_in_the_current_folder(client, lock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loop = DutyLoop(client, "coder", Command([sys.executable, "-Sc", "print(8443)"]))
    asked = await client.ask("coder", "Which port?")
    touch(lock)
    with pytest.raises(Refused, match="interaction lock") as refused:
        await loop.run_once()
    assert (refused.value.name, (await client.obligation(asked)).fence) == ("paused", 0)
    touch(lock, age=61)
    assert (await loop.run_once()).state == "completed"
    assert not lock.path.exists()


async def test_a_handler_with_no_workspace_never_looks(client, monkeypatch):
    monkeypatch.setattr(InteractionLock, "is_held", lambda _: pytest.fail("it looked"))
    await client.ask("coder", "Which port?")
    assert (await DutyLoop(client, "coder", answer).run_once()).state == "completed"
