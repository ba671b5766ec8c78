"""Judges one run of a command against a contract, with no log and no reactor."""

import asyncio
import os
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from duty_loop.attempt import run_agent
from duty_loop.runners import Command
from duty_loop.wake import WakeContext
from omega.checks import Check
from omega.second_opinion import SecondJudge, is_close_call, reconsider
from omega.validator import Unverifiable, Validator
from reactor.obligation import Obligation
from signalstream.contract import Contract
from signalstream.verdict import Verdict

_TURN_PATIENCE_SECONDS = 60.0


class _RequestAlone(WakeContext):
    @property
    def prompt(self) -> str:
        return self.obligation.text or ""


def _unlogged(name: str, request: str | None) -> Obligation:
    return Obligation(
        id=name,
        agent="verify",
        kind="request",
        thread=name,
        text=request,
        attempts=1,
        opened_at=datetime.now(UTC),
        source="verify",
    )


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
    # Inside an attempt, waiting for its turn would never end, and sharing its journal would
    # take the credit for its edits.
    name = secrets.token_hex(10)
    validator = Validator(workspace, checks, apart="nested" if outer else None)
    turn = validator.turn(contract, name, confined=not outer)
    context = _RequestAlone(_unlogged(outer or name, request), workspace)
    try:
        if not outer:
            await asyncio.wait_for(turn.acquire(), _TURN_PATIENCE_SECONDS)
        baseline = await validator.baseline(contract)
        reply, failure = await run_agent(command, context, seconds)
        verdict = await validator.judge(
            request=request, reply=reply.text, contract=contract, baseline=baseline, failure=failure
        )
    except Unverifiable as error:
        return None, Verdict("unverifiable", rule=error.rule, detail=error.detail)
    except TimeoutError:
        detail = (
            f"Another attempt holds the workspace {workspace}. Run this again when it has ended. "
            "If this is part of that attempt, set REACTOR_OBLIGATION to its id."
        )
        return None, Verdict("unverifiable", rule="workspace_busy", detail=detail)
    finally:
        await turn.release()
    if judge and is_close_call(verdict, contract):
        verdict = await reconsider(judge, verdict, request, reply.text, None)
    return reply.text, verdict
