"""Thirty small tasks in a large repository, against a shell loop that makes a worktree for each.

Usage: python -m bench.branches [--scale FRACTION]
"""

import argparse
import asyncio
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bench.processes import reactor_up, resident, run
from bench.report import missed, show
from bench.workspace import fill, git
from reactor import Contract, connect

TASKS, AT_ONCE = 30, 3
FILES, DEPENDENCY_FILES, DEPENDENCY_BYTES = 50_000, 20_000, 25_000
LOOP = Path(__file__).with_name("worktree_loop.sh")
# It takes no time itself, so all that is measured is what surrounds an agent.
AGENT = r"""file=$(grep -o 'src/[a-z0-9/]*\.py' | head -n 1)
printf 'def double(value):\n    return value * 2\n' >> "$file"
echo "I added double to $file." """
CHECK = """from pathlib import Path

assert Path("node_modules/package0/file0.js").read_bytes()
for file in Path("src/package0/module0").iterdir():
    compile(file.read_text(), file, "exec")
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def make_repository(root: Path, scale: float) -> list[str]:
    """Returns a file for each task of both sides."""
    fill(root, int(FILES * scale))
    chance = random.Random(1)
    for number in range(int(DEPENDENCY_FILES * scale)):
        folder = root / "node_modules" / f"package{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.js").write_bytes(chance.randbytes(DEPENDENCY_BYTES))
    (root / ".gitignore").write_text("node_modules/\n")
    (root / "check.py").write_text(CHECK)
    time.sleep(2)  # Git reads again any file that is as new as its index.
    git(root, "init")
    for name, value in (("user.name", "bench"), ("user.email", "b@localhost"), ("gc.auto", "0")):
        git(root, "config", name, value)
    git(root, "-c", "core.bigFileThreshold=1", "add", ".")  # Straight into a pack, as in a clone.
    git(root, "commit", "-m", "Start")
    files = sorted(str(file.relative_to(root)) for file in root.glob("src/*/*/*.py"))
    return chance.sample(files, 2 * TASKS)


def cost_of(work: Callable[[], object]) -> Cost:
    """With the CPU time of every process that it starts, all of which must end."""

    def cpu_seconds() -> float:
        used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in used)

    os.sync()  # Neither side waits for the other's writes.
    began, before = time.perf_counter(), cpu_seconds()
    work()
    return Cost(time.perf_counter() - began, cpu_seconds() - before)


def ours(root: Path, files: list[str], home: Path) -> Cost:
    """From nothing: no reactor runs, and no worktree has been made."""

    async def ask_and_wait() -> None:
        async with connect(home=home) as client:
            opened = []
            for file in files:
                contract = Contract(paths=[file], checks=["check"])
                opened.append(await client.ask("coder", f"Add double to {file}", contract=contract))
            for each in opened:
                ended = await client.wait(each, timeout=3600)
                receipt = (ended.verdict and ended.verdict.receipt) or {}
                if receipt.get("branch", {}).get("stage") != "landed" or not receipt["checks"]:
                    raise SystemExit(f"not checked and landed from a branch: {ended}")

    def work() -> None:
        duty = ("duty", "coder", "--workspace", root, "--concurrency", AT_ONCE)
        with reactor_up(home), resident(*duty, "--", "sh", "-c", AGENT, home=home):
            asyncio.run(ask_and_wait())

    home.mkdir()
    check = json.dumps([sys.executable, "check.py"])
    (home / "reactor.toml").write_text(f"[checks]\ncheck = {check}\n")
    return cost_of(work)


def shell_loop(root: Path, files: list[str], folder: Path) -> Cost:
    """Less the time that it takes to remove its worktrees, since ours are left for reuse."""
    folder.mkdir()
    each = ("bash", LOOP, root, folder, AGENT, sys.executable)
    whole = cost_of(lambda: run("xargs", "-n1", f"-P{AT_ONCE}", *each, stdin="\n".join(files)))
    removals = [line.split() for line in (folder / "removals").read_text().splitlines()]
    wall, user, system = (sum(map(float, column)) for column in zip(*removals, strict=True))
    return Cost(whole.seconds - wall / AT_ONCE, whole.cpu_seconds - user - system)


def branches(scratch: Path, scale: float = 1) -> None:
    root = scratch / "repository"
    files = make_repository(root, scale)
    our = ours(root, files[:TASKS], scratch / "branches")
    show("30 tasks: reactor", f"{our.seconds:.1f} s, {our.cpu_seconds:.1f} s of CPU")
    git(root, "commit", "-am", "Land the first tasks")
    their = shell_loop(root, files[TASKS:], scratch / "loop")
    show("30 tasks: shell loop", f"{their.seconds:.1f} s, {their.cpu_seconds:.1f} s of CPU")
    if wrong := [file for file in files if (root / file).read_text().count("def double") != 1]:
        raise SystemExit(f"these did not get their change once: {wrong}")
    share, cpu_share = our.seconds / their.seconds, our.cpu_seconds / their.cpu_seconds
    measured = f"{share:.2f}x its time, {cpu_share:.2f}x its CPU"
    show("30 tasks: against the loop", measured, "at most 0.5x", share <= 0.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the repository, from 0.002")
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        branches(Path(folder), scale)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
