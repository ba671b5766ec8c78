"""The trials: each puts a new rig through its faults under load, and audits it."""

import asyncio
import contextlib
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from bench.chaos import faults
from bench.chaos.audit import Findings, Records, audit, gather
from bench.chaos.load import Load
from bench.chaos.rig import PATIENCE_SECONDS, ROOT, Failure, Rig
from reactor import ReactorError, connect

_DISK = "size=48m"


@dataclass
class Outcome:
    trial: str
    skipped: str | None = None
    seconds: float = 0.0
    server: str = ""
    kills: dict[str, int] = field(default_factory=dict)
    signals: int = 0
    completed: int = 0
    bad_runs: int = 0
    """Runs in which an agent only said "On it!", or claimed an edit that it had not made."""
    findings: Findings = field(default_factory=Findings)
    problems: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems and self.findings == Findings()


async def kills(folder: Path, seed: int, count: int) -> Outcome:
    outcome = Outcome("kills")
    async with _trial(outcome, folder, seed) as (rig, load):
        storm = faults.Storm(rig, seed)
        outcome.kills = storm.kills
        await rig.start_loops()
        load.start()
        await storm.blow(count // 2)
        async with faults.server_apart(rig):
            await storm.blow(count - count // 2)
    return outcome


async def pauses(folder: Path, seed: int) -> Outcome:
    outcome = Outcome("pauses")
    async with _trial(outcome, folder, seed) as (rig, load):
        await rig.start_loops()
        load.start()
        await faults.pause_a_holder(rig, load)
        await faults.pause_everyone(rig)
    return outcome


async def damaged_store(folder: Path, seed: int) -> Outcome:
    outcome = Outcome("store")
    async with _trial(outcome, folder, seed) as (rig, load):
        await rig.start_loops()
        load.start()
        await asyncio.sleep(2)
        await faults.delete_store(rig)
        await asyncio.sleep(2)
        await faults.corrupt_store(rig, seed)
    return outcome


async def swapped_log(folder: Path, seed: int) -> Outcome:
    outcome = Outcome("log")
    async with _trial(outcome, folder, seed) as (rig, load):
        for _ in range(10):
            await load.send("outside")
        await faults.swap_log(rig, load)
    return outcome


async def damaged_log(folder: Path, seed: int) -> Outcome:
    outcome = Outcome("damage")
    async with _trial(outcome, folder, seed) as (rig, load):
        await rig.start_loops()
        load.start()
        await faults.damage_log(rig, seed)
    return outcome


async def full_disk(folder: Path, seed: int) -> Outcome:
    """Runs this module in a mount namespace of its own, with the home on a small tmpfs."""
    home = folder / "home"
    home.mkdir(parents=True)
    mount = ["sh", "-c", f'mount -t tmpfs -o {_DISK} tmpfs "$0" && exec "$@"', str(home)]
    for flags in ("-m", "-rm") if shutil.which("unshare") else ():
        if subprocess.run(["unshare", flags, *mount, "true"], capture_output=True).returncode == 0:
            inside = [sys.executable, "-m", __name__, str(folder), str(seed)]
            process = await asyncio.create_subprocess_exec(
                "unshare", flags, *mount, *inside, cwd=ROOT
            )
            if await process.wait():
                return Outcome("disk", problems=["the trial itself failed, as printed above"])
            return msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
    return Outcome("disk", skipped="neither `unshare -m` nor `unshare -rm` can mount a tmpfs here")


async def _on_small_disk(folder: Path, seed: int) -> None:
    outcome = Outcome("disk")
    async with _trial(outcome, folder, seed) as (rig, load):
        await rig.start_loops()
        load.start()
        await asyncio.sleep(2)
        await faults.fill_disk(rig, load)
        await asyncio.sleep(2)
    (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))


@contextlib.asynccontextmanager
async def _trial(outcome: Outcome, folder: Path, seed: int) -> AsyncIterator[tuple[Rig, Load]]:
    began = time.monotonic()
    async with Rig(folder) as rig:
        await rig.start_reactor()
        async with connect(home=rig.home.path) as client:
            load = Load(client, seed)
            outcome.server = client.session.link.server_version
            try:
                yield rig, load
                await load.finish(PATIENCE_SECONDS)
                _count(outcome, await gather(rig, client, load.jobs), folder)
                code, said = await rig.run("rebuild", "--check")
                if code:
                    raise Failure(f"`reactor rebuild --check` disagrees: {said}")
            except (Failure, ReactorError) as error:
                outcome.problems.append(str(error))
            finally:
                load.cancel()
    outcome.problems += rig.crashes()
    if outcome.trial != "store" and list(rig.home.path.glob("*.corrupt-*")):
        outcome.problems.append("the store was set aside, though nothing had damaged it")
    outcome.seconds = round(time.monotonic() - began, 1)


def _count(outcome: Outcome, records: Records, folder: Path) -> None:
    (folder / "records.json").write_bytes(msgspec.json.encode(records))
    outcome.findings = audit(records)
    outcome.signals = sum(len(job.acknowledged) for job in records.jobs.values())
    outcome.completed = sum(work["state"] == "completed" for work in records.obligations)
    outcome.bad_runs = sum(not run["did_work"] for run in records.runs)
    if not outcome.completed:
        outcome.problems.append("nothing was completed, so nothing was shown")


if __name__ == "__main__":
    asyncio.run(_on_small_disk(Path(sys.argv[1]), int(sys.argv[2])))
