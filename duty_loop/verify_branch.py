"""Judges a branch that already exists, as if an agent had just written it."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from omega.checks import Check, importing_from, moved
from omega.judge import SecondJudge, unwrap
from omega.replies import Reading, read_reply
from omega.run import Run
from omega.validator import Unverifiable, Validator
from omega.workspace.pull_request import INSTALLED, PullRequest
from omega.workspace.store import Store
from signalstream.entries import Verdict
from signalstream.signals import Contract

_SETUP = "(setup)"
_DESCRIPTION = Reading("answer", "description")
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


async def verify_branch(
    branch: PullRequest,
    workspace: Path,
    *,
    request: str | None,
    reply: str,
    contract: Contract,
    checks: Mapping[str, Check],
    setup: list[str] | None,
    judge: SecondJudge | None,
) -> Verdict:
    inside = workspace.relative_to(branch.top)
    run = unwrap(Run(_HIDDEN.sub("", reply).strip(), "finished"), request)
    if setup and contract.checks:
        # As a check, it is run for both commits, and the branch cannot rewrite what it does.
        checks = {**checks, _SETUP: Check(setup)}
        contract = replace(contract, checks=[_SETUP, *contract.checks])
    contract = replace(contract, protected=[*contract.protected, *_installed(branch, inside)])
    with tempfile.TemporaryDirectory(prefix="reactor-", ignore_cleanup_errors=True) as folder:
        copy = Path(os.path.realpath(folder), branch.top.name)
        checks = {name: moved(check, branch.top, copy) for name, check in checks.items()}
        if branch.has_uncommitted_edits():
            checks = {name: importing_from(each, copy / inside) for name, each in checks.items()}
        validator = Validator(copy / inside, checks)
        try:
            await asyncio.to_thread(branch.check_out_start, copy, with_ignored=not setup)
            (copy / inside).mkdir(parents=True, exist_ok=True)
            async with validator.lock(contract, confined=True) as lock:
                baseline = await validator.baseline(contract, lock=lock)
                await asyncio.to_thread(branch.check_out_head, copy)
                verdict = await validator.judge(
                    request=request,
                    run=run,
                    contract=contract,
                    baseline=baseline,
                    second_judge=judge,
                    lock=lock,
                    reading=None if _leaves_work_open(request, run) else _DESCRIPTION,
                )
        except Unverifiable as error:
            return error.verdict
        finally:
            Store(copy / inside).forget()
    return verdict


def _leaves_work_open(request: str | None, run: Run) -> bool:
    """The commits are the result. A description may be terse, ask, or say "this will"."""
    reading = read_reply(request, run, has_changed_files=True)
    is_promise = reading.kind == "ack" and not reading.quote.lower().startswith(("this", "it "))
    return is_promise or reading.kind in ("unfinished", "declined")


def _installed(branch: PullRequest, inside: Path) -> list[str]:
    """What the branch commits among installed programs. It could stand in for a check's."""
    paths = (Path(path) for path in branch.changed())
    inner = (path.relative_to(inside) for path in paths if path.is_relative_to(inside))
    return [f"./{path.as_posix()}" for path in inner if INSTALLED.intersection(path.parts)][:100]
