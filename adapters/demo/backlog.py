"""The demo's last scene: a real `reactor run`, with a scripted author and a scripted reviewer."""

import os
import shutil
from dataclasses import replace

from adapters.demo.stage import Stage, agent_command
from adapters.present.backlog import run_document
from adapters.present.terminal import print_document
from adapters.terminal.output import say
from reactor.backlog.reading import read_report, recent_runs

_BACKLOG = """\
- [ ] Add tax.py
- [ ] Add receipt.py
  - after: 1
  - [ ] Prices are still right. `check: tests`
- [ ] Add export.py
"""
_FLAGS = ("-j", "3", "--check", "tests", "--review", "critic", "--branch", "night")


async def run_a_backlog(stage: Stage) -> None:
    if not shutil.which("git"):
        say(("   This scene needs git, which is not installed.", "dim"))
        return
    stage.renew_patience()
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    for role in ("AUTHOR", "COMMITTER"):
        os.environ.update({f"GIT_{role}_NAME": "demo", f"GIT_{role}_EMAIL": "demo@example.invalid"})
    (file := stage.workspace.with_name("backlog.md")).write_text(_BACKLOG)
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        await stage.finish(stage.start(["git", "-C", str(stage.workspace), *step]))
    for line in _BACKLOG.splitlines():
        say((f"   {line}", "dim"))
    say((f"   $ reactor run backlog.md {' '.join(_FLAGS)} -- AGENT\n", "cyan"))
    place = ("--workspace", str(stage.workspace))
    words = ("run", str(file), *_FLAGS, *place, "--", *agent_command("builder"))
    await stage.finish(stage.start_command(*words))
    for record in await recent_runs(stage.client):
        report = await read_report(stage.client, record)
        if [task.outcome for task in report.tasks] == ["completed", "completed", "question"]:
            document = run_document(report, "terminal")
            # The last section has commands for a folder that is about to go.
            print_document(replace(document, sections=document.sections[:-1]))
            return
    raise stage.off_script("two tasks to land, and one to ask a question")
