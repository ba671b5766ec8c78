"""Kills `reactor run` as it lands a task, again and again, and looks at the branch afterwards."""

import asyncio
import json
import os
import random
import shlex
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

from bench.chaos.audit import Findings
from bench.chaos.rig import PATIENCE_SECONDS, REACTOR
from bench.chaos.trials import Outcome

_BRANCH = "night"
# It stands before the real git on PATH, and strikes just before or just after the branch moves.
_GIT = """#!/bin/sh
case "$*" in *"reactor: run"*) ;; *update-ref*refs/heads/{branch}" "*)
  if mv {folder}/strike {folder}/struck 2>/dev/null; then
    read -r moment pid < {folder}/struck
    [ "$moment" = after ] && {git} "$@"
    kill -9 "$pid"; exit 1
  fi ;;
esac
exec {git} "$@"
"""
_AGENT = """name=$(grep -o 'part_[0-9]*' | head -1)
if {git} -C {folder}/project cat-file -e {branch}:$name.py 2>/dev/null
then echo $name >> {folder}/repeated; fi
echo "VALUE = '$name'" > $name.py
echo "I added $name.py."
"""


async def kill_landings(folder: Path, seed: int, tasks: int = 8) -> Outcome:
    outcome, chance, began = Outcome("run"), random.Random(seed), time.monotonic()
    project, environment = _lay_out(folder, tasks)

    def git(*words: str) -> str:
        done = subprocess.run(["git", *words], cwd=project, env=environment, capture_output=True)
        return done.stdout.decode()

    for words in ("init -qb main", "add .", "commit -qm start"):
        git(*words.split())
    (project / "notes.txt").write_text("Not committed.\n")
    before, kills = git("status", "--porcelain=2", "--branch"), Counter[str]()
    flags = ["-j", "3", "--check", "tests", "--branch", _BRANCH, "--json"]
    command = [*REACTOR, "run", "../backlog.md", *flags, "--", "sh", str(folder / "agent.sh")]
    moments = ["before", "after"] * (tasks // 2)
    chance.shuffle(moments)
    for moment in (*moments, None):
        (folder / "strike").unlink(missing_ok=True)
        with (folder / "run.log").open("ab") as log, (folder / "report.json").open("wb") as out:
            run = await asyncio.create_subprocess_exec(
                *command, cwd=project, env=environment, stdout=out, stderr=log
            )
        if moment:
            (folder / "strike").write_text(f"{moment} {run.pid}\n")
        try:
            code = await asyncio.wait_for(run.wait(), 3 * PATIENCE_SECONDS)
        except TimeoutError:
            run.kill()
            return Outcome("run", problems=["`reactor run` did not end"])
        if code != -9:
            break
        kills[f"run, just {moment} its branch moved"] += 1
    outcome.kills, outcome.seconds = dict(kills), round(time.monotonic() - began, 1)
    if code not in (0, 1) or not (printed := (folder / "report.json").read_text()):
        outcome.problems.append(f"`reactor run` exited with {code}")
        return outcome
    reported = json.loads(printed)["tasks"]
    done = {task["title"].split()[1] for task in reported if task["state"] == "completed"}
    landed = Counter(git("log", "--format=", "--name-only", f"main..{_BRANCH}").split())
    outcome.signals, outcome.completed = len(reported), len(done)
    outcome.findings = Findings(
        signals_lost=[str(number) for number in range(len(reported), tasks)],
        double_closes=(folder / "repeated").read_text().split()
        + [name for name, count in landed.items() if count > 1],
        wrong_closes=sorted(done ^ set(landed)),
        unfinished=[task["title"] for task in reported if task["state"] != "completed"],
    )
    if git("status", "--porcelain=2", "--branch") != before:
        outcome.problems.append("the checkout was changed")
    check = subprocess.run([*REACTOR, "rebuild", "--check"], env=environment, capture_output=True)
    if check.returncode:
        outcome.problems.append(f"`reactor rebuild --check` disagrees: {check.stderr.decode()}")
    if not kills:
        outcome.problems.append("no landing was struck, so nothing was shown")
    return outcome


def _lay_out(folder: Path, tasks: int) -> tuple[Path, dict[str, str]]:
    project = folder / "project"
    for each in (project, folder / "bin", folder / "home"):
        each.mkdir(parents=True)
    words = {"folder": str(folder), "git": shutil.which("git") or "git", "branch": _BRANCH}
    quoted = {name: shlex.quote(word) for name, word in words.items()}
    lines = (
        f"- [ ] Add part_{n}.py\n" + f"  after: {n - 1}\n" * (n % 4 == 0)
        for n in range(1, tasks + 1)
    )
    files = {
        "backlog.md": "".join(lines),
        "agent.sh": _AGENT.format(**quoted),
        "bin/git": _GIT.format(**quoted),
        "home/reactor.toml": '[policy]\nretry_backoff = "0s"\n[checks]\ntests = ["sh", "t.sh"]\n',
        "project/t.sh": "test -f t.sh\n",
        "repeated": "",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "bin/git").chmod(0o755)
    environment = dict(os.environ, PATH=f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    environment |= {"REACTOR_HOME": str(folder / "home"), "XDG_STATE_HOME": str(folder / "state")}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "chaos", f"GIT_{role}_EMAIL": "chaos@example.invalid"}
    return project, environment
