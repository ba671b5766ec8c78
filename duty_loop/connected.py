"""The attempts that one connected agent holds: renewed while it stays, handed back if it leaves."""

import asyncio
import contextlib
from collections import defaultdict
from typing import NamedTuple

from duty_loop.attempt import Attempt, WorkspaceBusy, report_on
from duty_loop.driven import RELEASED, DrivenQueue, EndedAttempt, loggable
from duty_loop.lease import Lease
from omega.judge import Declared, SecondJudge
from omega.run import Declaration
from reactor.client.client import Client
from reactor.fold.transitions import Refused
from reactor.policy.file import AgentSetup
from reactor.tasks import Tasks
from signalstream.errors import BadInput, ReactorError, Unavailable

_HAND_BACK_SECONDS = 3.0


class _Hold(NamedTuple):
    attempt: Attempt
    lease: Lease
    time_limit: asyncio.TimerHandle


class ConnectedAgent:
    def __init__(
        self, client: Client, agent: str, setup: AgentSetup, judge: SecondJudge | None, tasks: Tasks
    ) -> None:
        self._client, self._setup, self._tasks = client, setup, tasks
        self._queue = DrivenQueue(client, agent, setup, judge)
        self._queue_client = self._queue.queue_client
        self._live: dict[str, _Hold] = {}
        self._lapsed: dict[str, Attempt] = {}
        """Their leases are over, but an answer counts until a newer fence is granted."""
        self._busy: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._beginning = asyncio.Lock()

    async def show_life(self) -> None:
        """Counts as serving the agent until it is cancelled."""
        try:
            while True:
                await self._queue_client.poll(working=len(self._live), wants_work=False, via="mcp")
                await asyncio.sleep(1)
        finally:
            await self._queue_client.close()

    @property
    def latest(self) -> str | None:
        """Of the work that it holds, what it claimed last."""
        return next(reversed(self._live), None)

    def holds(self, obligation_id: str) -> bool:
        return obligation_id in self._live

    async def claim(self, obligation_id: str | None = None) -> Attempt | None:
        """Claiming what is already held gives the same attempt again."""
        if obligation_id:
            obligation = await self._client.obligation(obligation_id)
            hold = self._live.get(obligation.id)
            if hold and obligation.holder == self._queue_client.holder:
                # Its checks may still be running, and no edit must come before the baseline.
                async with self._beginning:
                    return hold.attempt
            await self._drop(obligation.id)
        attempt = await self._queue.claim(obligation_id)
        if attempt is None:
            return None
        await self._drop(attempt.obligation.id)
        if rival := self._own_rival(attempt):
            await self._queue.end(attempt, RELEASED)
            raise WorkspaceBusy(
                f"You still hold {rival}, and it cannot share the workspace with "
                f"{attempt.obligation.id}. Answer or release {rival} first."
            )
        self._hold(attempt)
        try:
            async with self._beginning:
                await self._queue.begin(attempt)
        except Exception:
            await self._drop(attempt.obligation.id)
            raise
        if not self.holds(attempt.obligation.id):
            # It lapsed while it waited for the lock, so nothing else would give that up.
            await attempt.lock.release()
        return attempt

    async def answer(
        self, obligation_id: str, reply: str, declared: Declaration | None = None
    ) -> EndedAttempt:
        """After a rejection that leaves an attempt, the work is claimed again if it can be."""
        reply = loggable(reply)
        key = (await self._client.obligation(obligation_id)).id
        async with self._busy[key]:
            if (attempt := self._attempt(key)) is None:
                raise BadInput(
                    f"You do not hold {key}. Claim work before you do it; if you have answered "
                    "already, `explain` shows the verdict."
                )
            if hold := self._live.get(key):
                # The time limit is the agent's. Checks have their own.
                hold.time_limit.cancel()
            try:
                ended = await self._queue.answer(attempt, reply, declared)
            except (WorkspaceBusy, Unavailable):
                await self._lapse(key)
                raise
            except Exception:
                await self._drop(key)
                raise
            await self._drop(key)
            if ended.can_mend:
                with contextlib.suppress(ReactorError):
                    await self.claim(key)
                ended = ended._replace(obligation=await self._client.obligation(key))
            return ended

    async def end(self, obligation_id: str, declared: Declared) -> EndedAttempt:
        """Queued work can be blocked, delegated or suppressed without claiming it first."""
        key = (await self._client.obligation(obligation_id)).id
        async with self._busy[key]:
            attempt = self._attempt(key)
            if attempt is None and declared.ending != "released":
                attempt = await self._queue.claim(key)
            if attempt is None:
                raise Refused("lease_lost")
            await self._drop(key)
            return await self._queue.end(attempt, declared)

    async def hand_back(self) -> None:
        obligations = [hold.attempt.obligation for hold in self._live.values()]
        for obligation in obligations:
            await self._drop(obligation.id)
        reports = [self._queue_client.submit(report_on(o, "released")) for o in obligations]
        with contextlib.suppress(TimeoutError, ReactorError):
            await asyncio.wait_for(asyncio.gather(*reports), _HAND_BACK_SECONDS)

    def _attempt(self, key: str) -> Attempt | None:
        return self._live[key].attempt if key in self._live else self._lapsed.get(key)

    def _own_rival(self, attempt: Attempt) -> str | None:
        """Work of this agent's own whose lock the attempt would wait for, and so for ever."""
        for key, hold in self._live.items():
            contracts = (attempt.obligation.contract, hold.attempt.obligation.contract)
            if self._setup.workspace and any(c and c.needs_workspace for c in contracts):
                return key
        return None

    def _hold(self, attempt: Attempt) -> None:
        key = attempt.obligation.id

        async def lapse_unless_judged() -> None:
            async with self._busy[key]:
                if self._attempt(key) is attempt:
                    await self._lapse(key)

        def lapse() -> None:
            self._tasks.spawn(lapse_unless_judged())

        time_limit = asyncio.get_running_loop().call_later(attempt.grant.timeout_seconds, lapse)
        lease = Lease(self._queue_client, attempt.grant, self._tasks, lapse)
        self._live[key] = _Hold(attempt, lease, time_limit)

    async def _lapse(self, key: str) -> None:
        if attempt := self._attempt(key):
            await self._drop(key)
            self._lapsed[key] = attempt

    async def _drop(self, key: str) -> None:
        attempt = self._attempt(key)
        self._lapsed.pop(key, None)
        if hold := self._live.pop(key, None):
            hold.lease.end()
            hold.time_limit.cancel()
        if attempt:
            await attempt.lock.release()
