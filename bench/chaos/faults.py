"""The faults. Each raises Failure unless the product meets it as the docs promise."""

import asyncio
import contextlib
import errno
import os
import random
import shutil
import signal
from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import partial

from bench.chaos.audit import read_raw_log
from bench.chaos.load import Load
from bench.chaos.rig import Failure, Member, Rig, until
from reactor.service.run import open_log
from signalstream.server import LocalServer

_PAST_THE_LEASE_SECONDS = 3
# Long enough for producers to be refused.
_FULL_SECONDS = 16


class Storm:
    """`kill -9`s in a seeded order. The system's timing is not seeded, so no two runs are alike."""

    def __init__(self, rig: Rig, seed: int) -> None:
        self.kills: Counter[str] = Counter()
        self._rig, self._random = rig, random.Random(seed)
        self._dead_server = 0

    async def blow(self, kills: int) -> None:
        fifth = max(kills // 5, 1)
        targets = ["reactor", "server"] * fifth
        self._random.shuffle(targets)
        loops_left = kills - len(targets)
        for done, target in enumerate(targets):
            loops = loops_left // (len(targets) - done)
            loops_left -= loops
            victims = [
                self._random.sample(self._rig.loops, len(self._rig.loops)) for _ in range(loops)
            ]
            pauses = [self._random.uniform(0.0, 0.4) for _ in range(loops + 1)]
            # Most blows wait for a system at work; the rest land while it recovers.
            if self._random.random() < 0.8:
                await self._rig.reactor.ready()
            for candidates in victims:
                await asyncio.sleep(pauses.pop())
                await self._kill("duty loop", partial(_kill_first_ready, candidates))
            await asyncio.sleep(pauses.pop())
            await self._kill(
                target, self._kill_server if target == "server" else self._kill_reactor
            )
        await self._rig.reactor.ready()

    async def _kill(self, target: str, attempt: Callable[[], bool]) -> None:
        await until(attempt, f"a {target} to come back")
        self.kills[target] += 1

    def _kill_reactor(self) -> bool:
        return self._rig.reactor.send(signal.SIGKILL)

    def _kill_server(self) -> bool:
        with contextlib.suppress(ValueError, ProcessLookupError):
            pid = int((self._rig.home.server_folder / "server.pid").read_text())
            # Until the reactor is ready, the file may name the server of the one before.
            if self._rig.reactor.is_ready and pid != self._dead_server and os.getsid(pid) == pid:
                os.kill(pid, signal.SIGKILL)
                self._dead_server = pid
                return True
        return False


def _kill_first_ready(loops: list[Member]) -> bool:
    return any(loop.is_ready and loop.send(signal.SIGKILL) for loop in loops)


@contextlib.asynccontextmanager
async def server_apart(rig: Rig) -> AsyncIterator[None]:
    """As with `--nats`: the server outlives the reactor, so the log grows while that is down."""
    await rig.reactor.stop()
    async with LocalServer(rig.home.server_folder) as server:
        endpoint = server.endpoint
        url = endpoint.urls[0].replace("//", f"//{endpoint.token}@")
        rig.reactor.environment["REACTOR_NATS"] = url
        await rig.start_reactor()
        yield
        await rig.reactor.stop()
    del rig.reactor.environment["REACTOR_NATS"]
    await rig.start_reactor()


async def pause_a_holder(rig: Rig, load: Load) -> None:
    """It stops with a good answer in hand, and wakes while another holds its work."""
    sleeper, heir = rig.handler_loop("paused", "sleeper"), rig.handler_loop("paused", "slow")
    sleeper.start()
    job = await load.send("paused")

    def runs() -> int:
        return rig.journal.read_text().count(f'{{"job": "{job.name}",')

    await until(runs, "the first holder to claim")
    heir.start()
    await until(lambda: runs() > 1, "the lease to pass to another")
    sleeper.send(signal.SIGCONT)
    await until(lambda: job.seen, "the second holder to finish")
    await until(
        lambda: b"stale_fence" in (said := sleeper.log.read_bytes()) or b"already_final" in said,
        "the first holder's report to be refused",
    )
    await asyncio.gather(sleeper.stop(), heir.stop())


async def pause_everyone(rig: Rig) -> None:
    """The duty loops, wherever they are in their work; then the reactor."""
    for members in (rig.loops, [rig.reactor]):
        for member in members:
            member.send(signal.SIGSTOP)
        await asyncio.sleep(_PAST_THE_LEASE_SECONDS)
        for member in members:
            member.send(signal.SIGCONT)


async def delete_store(rig: Rig) -> None:
    """Its write-ahead file is left behind, as a hasty `rm` would leave it."""
    await rig.reactor.stop()
    rig.home.store_file("main").unlink()
    await rig.start_reactor()


async def corrupt_store(rig: Rig, seed: int) -> None:
    await rig.reactor.stop(signal.SIGTERM)
    store, headers = rig.home.store_file("main"), 3 * 4096
    with store.open("r+b") as file:
        file.seek(headers)
        file.write(random.Random(seed).randbytes(store.stat().st_size - headers))
    await rig.start_reactor()
    if not list(rig.home.path.glob(f"{store.name}.corrupt-*")):
        raise Failure("the corrupt store was not set aside")


async def fill_disk(rig: Rig, load: Load) -> None:
    """The home must be on a small file system of its own."""
    if not rig.home.path.is_mount():
        raise Failure(f"{rig.home.path} is not a file system of its own, so it is not filled")
    filler, refusals = rig.home.path / "filler", load.refusals
    with filler.open("wb", buffering=0) as file:
        for _ in range(_FULL_SECONDS * 20):
            try:
                while True:
                    file.write(bytes(1 << 16))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            await asyncio.sleep(0.05)
        await until(lambda: load.refusals > refusals, "a producer to be refused")
    filler.unlink()
    await rig.reactor.ready()
    if rig.reactor.exits and b"No space left" not in rig.reactor.log.read_bytes():
        raise Failure("the reactor stopped on a full disk without saying why")
    rig.reactor.exits.clear()


async def swap_log(rig: Rig, load: Load) -> None:
    """An older copy of the log, no log, and a new one that is as long: each must stop a start."""
    log = rig.home.server_folder / "jetstream"
    older, whole = rig.folder / "older-log", rig.folder / "whole-log"
    await rig.reactor.stop(signal.SIGTERM)
    shutil.copytree(log, older)
    await rig.start_reactor()
    job = await load.send("outside")
    await until(lambda: job.seen or not job.is_good, "a request to complete")
    length = len(await read_raw_log(rig))
    await rig.run("queue")
    await rig.reactor.stop(signal.SIGTERM)
    log.rename(whole)
    older.rename(log)
    await _must_stop(rig, "is shorter than the store")
    shutil.rmtree(log)
    await _must_stop(rig, "is gone")
    async with open_log(rig.home, None, "main") as (recreated, _):
        await recreated.ensure()
        for _ in range(length + 10):
            await recreated.append("control", b"[]")
    await _must_stop(rig, "was recreated")
    shutil.rmtree(log)
    whole.rename(log)
    await rig.start_reactor()


async def damage_log(rig: Rig, seed: int) -> None:
    """A flipped bit, a torn end and a zeroed sector: each must stop a start, and be repaired."""
    chance = random.Random(seed)
    for harm in ("bit", "end", "sector"):
        await asyncio.sleep(2)
        await rig.reactor.stop(signal.SIGTERM)
        # The store takes in the last writes, while no producer can find the server.
        rig.home.endpoint_file.unlink()
        await rig.run("rebuild")
        block = max(rig.home.server_folder.rglob("*.blk"), key=lambda file: int(file.stem))
        data = bytearray(block.read_bytes())
        at = chance.randrange(len(data) - 512)
        if harm == "bit":
            data[at] ^= 1 << chance.randrange(8)
        elif harm == "end":
            del data[-chance.randrange(1, 500) :]
        else:
            data[at : at + 512] = bytes(512)
        block.write_bytes(data)
        await _must_stop(rig, "reactor repair")
        code, said = await rig.run("repair")
        if code or "Nothing was lost" not in said:
            raise Failure(f"`reactor repair` should recover all after the {harm}; it said: {said}")
        await rig.start_reactor()


async def _must_stop(rig: Rig, words: str) -> None:
    code, said = await rig.run("up", "--port", "0")
    if not code or words not in said:
        raise Failure(f"`reactor up` should stop and say that the log {words}; it said: {said}")
