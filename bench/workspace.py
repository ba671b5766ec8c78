"""What the validator costs in a repository of 50,000 files, beside git in the same run.

Usage: python bench/workspace.py [--files N] [--rounds N]
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import msgspec

from omega.run import Run
from omega.validator import Validator
from signalstream.signals import Contract

TARGET = "target.py"
CONTRACTS = {
    "no contract": None,
    "one target": Contract(paths=[TARGET]),
    "one target, all else protected": Contract(paths=[TARGET], protected=["src"]),
}


def fill(root: Path, files: int) -> int:
    """Write source files of 0.2 to 8 KB, twenty to a folder, and return their total size."""
    chance, size = random.Random(1), 0
    for number in range(files):
        folder = root / "src" / f"package{number // 1000}" / f"module{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        functions = range(chance.randint(4, 160))
        text = "".join(
            f"def step_{number}_{n}(value):\n    return value + {n}\n\n" for n in functions
        )
        size += (folder / f"file{number}.py").write_text(text)
    return size


def git(root: Path, *arguments: str) -> float:
    settings = ("-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
    start = time.perf_counter()
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, capture_output=True)
    return time.perf_counter() - start


async def attempt(root: Path, contract: Contract | None) -> tuple[float, float, int]:
    """Seconds before and after the agent's run, and the baseline's size.

    The validator is new, so its stat cache comes from disk, as in a short-lived process.
    """
    validator = Validator(root, {})
    start = time.perf_counter()
    async with validator.lock(contract) as lock:
        baseline = await validator.baseline(contract, lock=lock)
        ready = time.perf_counter()
        (root / TARGET).write_text(f"value = {time.time_ns()}\n")
        verdict = await validator.judge(
            request="Fix it", run=Run("Done"), contract=contract, baseline=baseline, lock=lock
        )
    if verdict.evidence != "observed":
        raise SystemExit(f"the edit was not seen: {verdict}")
    return ready - start, time.perf_counter() - ready, len(msgspec.json.encode(baseline))


async def measure(root: Path, files: int, rounds: int) -> None:
    print(f"{files:,} files, {fill(root, files) / 1e6:.0f} MB; medians of {rounds} rounds")
    # Git reads again any file that is as new as its index, which would flatter us.
    await asyncio.sleep(2)
    git(root, "init")
    added = git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    first, _, _ = await attempt(root, None)
    print(f"first baseline: {first:.2f} s, {first / added:.2f} x `git add` ({added:.2f} s)")
    for name, contract in CONTRACTS.items():
        runs = [(git(root, "status", "-s"), *await attempt(root, contract)) for _ in range(rounds)]
        status, before, after, size = map(statistics.median, zip(*runs, strict=True))
        print(
            f"{name}: lock and baseline {before:.2f} s ({before / status:.1f} x), "
            f"verdict {after:.2f} s ({after / status:.1f} x), "
            f"`git status` {status:.2f} s, baseline {size:,.0f} bytes"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = str(Path(folder, "state"))
        asyncio.run(measure(Path(folder, "repository"), options.files, options.rounds))


if __name__ == "__main__":
    main()
