import asyncio

import pytest

from duty_loop import DutyLoop
from duty_loop.runners import Command
from reactor import connect


@pytest.mark.parametrize("script", ["yes", "yes >&2", "trap '' PIPE; yes & sleep 600"])
async def test_an_agent_that_prints_without_end_is_stopped(client, script):
    await client.ask("a", "Which port?")
    work = await DutyLoop(client, "a", Command(["sh", "-c", script])).run_once()
    assert work.reason == "run_failed" and "printed more than" in work.verdict.detail


async def raises_it(_):
    raise asyncio.CancelledError


async def cancels_itself(_):
    asyncio.current_task().cancel()
    await asyncio.sleep(1)


def raises_it_in_a_thread(_):
    raise asyncio.CancelledError


@pytest.mark.parametrize("handler", [raises_it, cancels_itself, raises_it_in_a_thread])
async def test_a_handlers_own_cancellation_is_a_failed_run(client, handler):
    await client.ask("a", "Which port?")
    work = await DutyLoop(client, "a", handler).run_once()
    assert (work.state, work.reason, work.attempts) == ("queued", "run_failed", 1)


async def fails():
    raise ZeroDivisionError


async def test_a_failure_in_the_clients_background_is_raised(reactor):
    with pytest.raises(ZeroDivisionError):
        async with connect() as client:
            await asyncio.wait([client.session.tasks.spawn(fails())])
    async with connect() as client:
        opened = await client.ask("a", "Which port?")
        client.session.tasks.spawn(fails())
        with pytest.raises(ZeroDivisionError):
            await client.wait(opened)
