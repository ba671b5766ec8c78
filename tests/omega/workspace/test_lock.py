import asyncio
import sys

import pytest

from signalstream.signals import Contract

ON_DISK = Contract(paths=["src/parse.py"])
HOLDER = """
import asyncio, pathlib, sys
from omega.validator import Validator
from signalstream.signals import Contract

async def main():
    async with Validator(pathlib.Path(sys.argv[1]), {}).lock(Contract(paths=["a"])):
        print("held", flush=True)
        await asyncio.sleep(60)
asyncio.run(main())
"""


async def waits(task):
    await asyncio.wait([task], timeout=0.15)
    return not task.done()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second"), [(ON_DISK, ON_DISK), (ON_DISK, None), (None, ON_DISK)]
)
async def test_nothing_overlaps_an_attempt_with_a_disk_contract(site, first, second):
    validator = site.validator
    lock = validator.lock(second)
    async with validator.lock(first):
        entering = asyncio.create_task(lock.acquire())
        assert await waits(entering)
    await entering
    await lock.release()


async def test_a_cancelled_wait_leaves_nothing_locked(site):
    async with site.validator.lock(None):
        entering = asyncio.create_task(site.validator.lock(ON_DISK).acquire())
        assert await waits(entering)
        entering.cancel()
        async with asyncio.timeout(20), site.validator.lock(None):
            assert entering.cancelled()


@pytest.mark.slow
async def test_the_lock_of_a_killed_process_is_free(site):
    holder = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLDER, str(site.root), stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await holder.stdout.readline() == b"held\n"
        attempt = asyncio.create_task(site.run(site.fix, paths=["src/parse.py"]))
        assert await waits(attempt)
    finally:
        holder.kill()
        await holder.wait()
    assert (await attempt).receipt["changed"][0]["by"] == "this_work"


@pytest.mark.parametrize(
    ("reply", "outcome"), [("Done", "rejected"), ("I fixed parse.py", "unverifiable")]
)
async def test_overlapping_attempts_get_no_credit_and_the_receipt_says_so(site, reply, outcome):
    validator, both_inside = site.validator, asyncio.Barrier(2)

    async def attempt(edit):
        work = site.ask()
        async with validator.lock(None) as lock:
            work.baseline = await validator.baseline(None, lock=lock)
            await both_inside.wait()
            edit()
            await both_inside.wait()
            return await work.judge(validator, reply, lock=lock)

    for verdict in await asyncio.gather(attempt(site.fix), attempt(lambda: None)):
        assert (verdict.outcome, verdict.receipt["overlapped"]) == (outcome, True)
        assert verdict.receipt["changed"][0]["by"] == "overlapping_attempts"


async def test_a_lock_can_be_held_across_tasks_and_leaves_nothing_in_the_workspace(site):
    validator, work = site.validator, site.ask(paths=["src/parse.py"])
    files = set(site.root.rglob("*"))
    await work.attempt()
    lock = validator.lock(work.contract)
    await asyncio.create_task(lock.acquire())
    site.fix()
    verdict = await asyncio.create_task(work.judge(validator, lock=lock))
    await asyncio.create_task(lock.release())
    assert verdict.receipt["changed"][0]["by"] == "this_work"
    assert set(site.root.rglob("*")) == files
