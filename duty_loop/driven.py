"""An attempt that its agent drives: claiming and answering are separate calls."""

from typing import NamedTuple

from duty_loop.attempt import Attempt, submit
from duty_loop.runners import as_reply, why_too_long
from omega.judge import Declared, SecondJudge, unwrap
from omega.routing import OWN_SESSION
from omega.run import Declaration, Run
from omega.validator import Unverifiable, Validator
from reactor.client.client import Client
from reactor.client.queue import QueueClient
from reactor.client.session import PATIENCE_SECONDS
from reactor.fold.indexes import is_ready
from reactor.fold.transitions import REFUSALS, Refused
from reactor.obligation import FINAL, Obligation
from reactor.policy.file import AgentSetup
from reactor.protocol import Grant
from reactor.reads import (
    GetGrant,
)
from signalstream.entries import Claim, Report, Verdict
from signalstream.errors import BadInput, ReactorError

RELEASED = Declared("released", "")
# Shorter than the minute after which some hosts give a tool call up.
LOCK_PATIENCE_SECONDS = 20.0


class EndedAttempt(NamedTuple):
    obligation: Obligation
    """As it stands after the report."""
    verdict: Verdict | None = None
    child: str | None = None

    @property
    def can_mend(self) -> bool:
        return self.verdict is not None and self.obligation.state == "queued"


class DrivenQueue:
    """One agent's queue, as an agent that runs itself works through it."""

    def __init__(
        self, client: Client, agent: str, setup: AgentSetup, judge: SecondJudge | None = None
    ) -> None:
        self._client, self._setup, self._judge = client, setup, judge
        self.queue_client = QueueClient(client.session, agent)
        self.queue_client.masking.add(setup.redactor)

    async def claim(
        self, obligation_id: str | None = None, lease_seconds: float | None = None
    ) -> Attempt | None:
        """None if nothing is ready. Naming an obligation takes it even while it is backing off."""
        workspace, client = self._setup.workspace, self._client
        if workspace and not workspace.is_dir():
            raise BadInput(f"The workspace {workspace} is not a folder. Create it first.")
        # Reading first keeps an idle log empty, and logs no claim that no reactor could answer.
        if obligation_id:
            obligation_id = (await client.obligation(obligation_id)).id
        elif not any(map(is_ready, await client.queue(self.queue_client.agent))):
            return None
        entry = Claim(
            agent=self.queue_client.agent,
            holder=self.queue_client.holder,
            obligation=obligation_id or None,
            lease_seconds=lease_seconds,
            at_once=bool(obligation_id),
        )
        grants = (await submit(self.queue_client, entry, PATIENCE_SECONDS)).grants
        if obligation_id and not grants:
            raise Refused("lease_lost")
        return self.attempt(grants[0]) if grants else None

    def attempt(self, grant: Grant) -> Attempt:
        workspace = self._setup.workspace
        validator = Validator(workspace, self._setup.checks)
        attempt = Attempt(
            grant,
            validator,
            workspace,
            OWN_SESSION,
            self._judge,
            self.queue_client,
            LOCK_PATIENCE_SECONDS,
        )
        attempt.context.channel = "argument"
        return attempt

    async def begin(self, attempt: Attempt) -> None:
        """If it raises, the attempt is over, and the log knows."""
        if attempt.obligation.is_approval and attempt.obligation.about == self.queue_client.agent:
            await self.end(attempt, Declared("blocked", REFUSALS["own_work"]))
            raise Refused("own_work")
        try:
            _refuse_owed_calls(attempt.grant)
            await attempt.begin()
        except Unverifiable as error:
            await self._report(attempt, attempt.report(None, error.verdict))
            detail = f"{attempt.obligation.id} cannot be verified here, and waits to be requeued. "
            raise Unverifiable(detail + error.detail, error.rule) from None
        except ReactorError:
            await self.end(attempt, RELEASED)
            raise

    async def answer(
        self, attempt: Attempt, reply: str, declared: Declaration | None
    ) -> EndedAttempt:
        logged = await self._client.read(GetGrant(attempt.obligation.id))
        # The fold would refuse these too, but only after the checks had run.
        if logged.obligation.state in FINAL:
            raise Refused("already_final")
        if logged.obligation.fence != attempt.obligation.fence:
            raise Refused("stale_fence")
        attempt.baseline = logged.baseline
        return await self._report(attempt, await attempt.answer(Run(reply, declared=declared)))

    async def end(self, attempt: Attempt, declared: Declared) -> EndedAttempt:
        return await self._report(attempt, attempt.end(declared))

    async def _report(self, attempt: Attempt, report: Report) -> EndedAttempt:
        await attempt.lock.release()
        child = (await submit(self.queue_client, report, PATIENCE_SECONDS)).result.obligation
        return EndedAttempt(await self._client.obligation(report.obligation), report.verdict, child)


def _refuse_owed_calls(grant: Grant) -> None:
    """Before the work, since a call that was made and cannot be shown might be made again."""
    contract, credited = grant.obligation.contract, grant.earlier.calls if grant.earlier else ()
    if contract and (owed := [name for name in contract.calls if name not in credited]):
        raise Unverifiable(
            f"Its contract demands a call of {owed[0]}, and an answer that is given here has no "
            "record of calls. Do not make the call. Have a duty loop run the agent through a host "
            "that prints its events.",
            "no_record_of_calls",
        )


async def why_nothing_is_ready(client: Client, agent: str) -> str:
    waiting = [o.id for o in await client.queue(agent) if o.state == "queued" and o.retry_at]
    more = f" {waiting[0]} waits to be retried; claim it by id to go on now." if waiting else ""
    return f"Nothing is ready for {agent}.{more}"


def loggable(reply: str) -> str:
    """Raises BadInput if it is too long, so that no attempt is spent on it."""
    reply = as_reply(reply).strip()
    if why := why_too_long(unwrap(Run(reply)).text or ""):
        raise BadInput(why)
    return reply
