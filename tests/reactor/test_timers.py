import time
from datetime import UTC, datetime, timedelta

from reactor.timers import Timers


async def test_a_timer_runs_out_once_however_late_and_ends_the_wait():
    timers, now = Timers(), datetime.now(UTC)
    for name, seconds in {"late": -3600, "soon": 0.05, "far": 3600}.items():
        timers.set(name, now + timedelta(seconds=seconds))
    assert not timers.is_due("soon")
    while not timers.is_due("soon"):
        await timers.wait(3600)
    assert [*map(timers.is_due, ("late", "far", "never set"))] == [True, False, True]
    timers.cancel()
    assert timers.is_due("far")


async def test_all_are_due_once_the_clock_is_set_back(monkeypatch):
    timers, real = Timers(), time.time
    timers.set("far", datetime.now(UTC) + timedelta(hours=1))
    await timers.wait(0)
    assert not timers.is_due("far")
    monkeypatch.setattr(time, "time", lambda: real() - 86_400)
    await timers.wait(0)
    assert timers.is_due("far")
