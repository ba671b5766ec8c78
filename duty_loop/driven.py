"""An attempt that its agent drives: claiming and answering are separate calls.

This side still takes the baseline and runs the validator. The agent supplies only its words.
"""

import asyncio
from typing import Any, NamedTuple

from duty_loop.attempt import answer_report, logged_baseline, report_on, unverifiable_report
from duty_loop.endings import Declared
from duty_loop.runners import RunFailed, as_reply, check_size
from duty_loop.wake import WakeContext
from omega.routing import OWN_SESSION
from omega.second_opinion import SecondJudge, is_close_call, reconsider
from omega.validator import Unverifiable, Validator
from reactor.client.client import Client
from reactor.client.desk import Desk, Refused
from reactor.client.session import PATIENCE_SECONDS
from reactor.fold.queues import is_ready
from reactor.obligation import FINAL, Obligation
from reactor.policy.file import AgentSetup
from reactor.protocol import Grant, Told
from signalstream.entries import Claim, DutyEntry
from signalstream.errors import BadInput, ReactorError, Unavailable
from signalstream.verdict import Verdict

# Shorter than the minute after which some hosts give a tool call up.
TURN_PATIENCE_SECONDS = 20.0


class WorkspaceBusy(ReactorError):
    """Another attempt holds the workspace. Nothing was judged, and no attempt was used up."""


class Ended(NamedTuple):
    obligation: Obligation
    """As it stands after the report."""
    verdict: Verdict | None = None
    child: str | None = None

    @property
    def can_mend(self) -> bool:
        return self.verdict is not None and self.obligation.state == "queued"


class DrivenAttempt:
    def __init__(self, client: Client, desk: Desk, setup: AgentSetup, grant: Grant) -> None:
        self.grant, self.obligation = grant, grant.obligation
        self._client, self._desk, self.workspace = client, desk, setup.workspace
        self.validator = Validator(setup.workspace, setup.checks)
        self.turn = self.validator.turn(self.obligation.contract, self.obligation.id)

    @property
    def prompt(self) -> str:
        context = WakeContext(self.obligation, self.workspace, self.grant.work)
        context._routing, context._plan = OWN_SESSION, self.grant.plan
        return context.prompt

    async def begin(self) -> None:
        """Takes the turn and logs the baseline. If it raises, the attempt is over."""
        try:
            await self._take_turn()
            async with asyncio.timeout(PATIENCE_SECONDS):
                await logged_baseline(self._desk, self.grant, self.validator)
        except Unverifiable as error:
            await self.turn.release()
            await _submit(self._desk, unverifiable_report(self.obligation, error))
            detail = f"{self.obligation.id} cannot be verified here, and waits to be requeued. "
            raise Unverifiable(detail + error.detail, error.rule) from None
        except (ReactorError, TimeoutError):
            await self.turn.release()
            await _submit(self._desk, report_on(self.obligation, "released"))
            raise

    async def answer(self, reply: str, judge: SecondJudge | None) -> Ended:
        obligation, logged = self.obligation, await read_grant(self._client, self.obligation.id)
        # The fold would refuse these too, but only after the checks had run.
        if logged.obligation.state in FINAL:
            raise Refused("already_final")
        if logged.obligation.fence != obligation.fence:
            raise Refused("stale_fence")
        try:
            await self._take_turn()
            verdict = await self.validator.judge(
                request=obligation.text,
                reply=reply,
                contract=obligation.contract,
                baseline=logged.baseline,
                turn=self.turn,
            )
        except Unverifiable as error:
            verdict = Verdict("unverifiable", rule=error.rule, detail=error.detail)
        await self.turn.release()
        if judge and is_close_call(verdict, obligation.contract):
            verdict = await reconsider(judge, verdict, obligation.text, reply, None)
        report = answer_report(obligation, reply, verdict)
        report.route, report.route_reason = OWN_SESSION
        report.constraints = tuple(self.grant.plan.constraints) if self.grant.plan else ()
        await _submit(self._desk, report)
        return Ended(await self._client.obligation(obligation.id), verdict)

    async def end(self, declared: Declared) -> Ended:
        await self.turn.release()
        fields: dict[str, Any] = {"reason": declared.reason or None, "to": declared.to}
        told = await _submit(self._desk, report_on(self.obligation, declared.ending, **fields))
        child = told.result.obligation
        return Ended(await self._client.obligation(self.obligation.id), child=child)

    async def _take_turn(self) -> None:
        try:
            async with asyncio.timeout(TURN_PATIENCE_SECONDS):
                await self.turn.acquire()
        except TimeoutError:
            raise WorkspaceBusy(
                f"Another attempt holds the workspace {self.workspace}. Try again when it has "
                "ended; no attempt was used up."
            ) from None


async def claim(
    client: Client,
    desk: Desk,
    setup: AgentSetup,
    obligation_id: str | None = None,
    lease_seconds: float | None = None,
) -> DrivenAttempt | None:
    """None if nothing is ready. Naming an obligation takes it even while it is backing off."""
    if setup.workspace and not setup.workspace.is_dir():
        raise BadInput(f"The workspace {setup.workspace} is not a folder. Create it first.")
    # Reading first keeps an idle log empty, and logs no claim while no reactor could answer it.
    if obligation_id:
        obligation_id = (await client.obligation(obligation_id)).id
    elif not any(map(is_ready, await client.queue(desk.agent))):
        return None
    entry = Claim(
        agent=desk.agent,
        holder=desk.holder,
        obligation=obligation_id or None,
        lease_seconds=lease_seconds,
        at_once=bool(obligation_id),
    )
    grants = (await _submit(desk, entry)).grants
    if obligation_id and not grants:
        raise Refused("lease_lost")
    return DrivenAttempt(client, desk, setup, grants[0]) if grants else None


async def read_grant(client: Client, obligation_id: str) -> Grant:
    return await client._read("grant", Grant, prefix=obligation_id)


async def why_nothing_is_ready(client: Client, agent: str) -> str:
    waiting = [o.id for o in await client.queue(agent) if o.state == "queued" and o.retry_at]
    more = f" {waiting[0]} waits to be retried; claim it by id to go on now." if waiting else ""
    return f"Nothing is ready for {agent}.{more}"


def loggable(reply: str) -> str:
    reply = as_reply(reply).strip()
    try:
        check_size(reply)
    except RunFailed as error:
        raise BadInput(str(error)) from None
    return reply


async def _submit(desk: Desk, entry: DutyEntry) -> Told:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            told = await desk.submit(entry)
    except TimeoutError:
        raise Unavailable(
            "No reactor answered. If the entry reached the log, it takes effect when one runs: "
            "start it with `reactor up`, then check with `reactor explain`."
        ) from None
    if told.result.refusal:
        raise Refused(told.result.refusal)
    return told
