"""An attempt with no log and no reactor: one run of a command."""

import os
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from duty_loop.attempt import Attempt, WorkspaceBusy
from duty_loop.runners import Command, run_agent
from omega.checks import Check
from omega.judge import Declared, SecondJudge
from omega.judge.refusals import of_declared
from omega.routing import Routing, choose_route
from omega.validator import Unverifiable, Validator
from reactor.obligation import Obligation
from reactor.protocol import Grant
from signalstream.entries import Report, Verdict
from signalstream.signals import Contract

_LOCK_PATIENCE_SECONDS = 60.0


def unlogged_attempt(
    request: str | None,
    contract: Contract | None,
    validator: Validator,
    workspace: Path,
    judge: SecondJudge | None,
    name: str | None = None,
    routing: Routing | None = None,
) -> Attempt:
    name = name or secrets.token_hex(10)
    obligation = Obligation(
        id=name,
        agent="verify",
        kind="request",
        thread=name,
        text=request,
        attempts=1,
        opened_at=datetime.now(UTC),
        source="verify",
        contract=contract,
    )
    routing = routing or choose_route(request, contract, isolation=False)
    grant = Grant(obligation, lease_seconds=0, timeout_seconds=0, attempts_left=0)
    return Attempt(grant, validator, workspace, routing, judge, patience=_LOCK_PATIENCE_SECONDS)


def verdict_of(report: Report) -> Verdict:
    """With no queue to block or delegate in, an attempt that ends so is refused."""
    return report.verdict or of_declared(Declared(report.ending, report.reason or ""))


async def verify_command(
    program: Sequence[str],
    *,
    request: str | None,
    contract: Contract | None,
    workspace: Path,
    checks: Mapping[str, Check],
    seconds: float,
    judge: SecondJudge | None,
) -> tuple[str | None, Verdict]:
    """The command's reply, or None if it never ran, and the verdict."""
    command, outer = Command(program, workspace), os.environ.get("REACTOR_OBLIGATION")
    # Inside an attempt, waiting for its lock would never end, and sharing its journal would
    # take the credit for its edits.
    validator = Validator(workspace, checks, apart="nested" if outer else None)
    attempt = unlogged_attempt(request, contract, validator, workspace, judge, outer)
    attempt.takes_lock, attempt.context.prompt = not outer, request or ""
    try:
        await attempt.begin()
        run = await run_agent(command, attempt.context, seconds)
        report = await attempt.answer(run)
    except Unverifiable as error:
        return None, error.verdict
    except WorkspaceBusy:
        detail = (
            f"Another attempt holds the workspace {workspace}. Run this again when it has ended. "
            "If this is part of that attempt, set REACTOR_OBLIGATION to its id."
        )
        return None, Verdict("unverifiable", rule="workspace_busy", detail=detail)
    finally:
        await attempt.lock.release()
    return report.text if report.verdict else run.text, verdict_of(report)
