"""A run of a backlog: it logs the plan, and keeps duty loops going until nothing can move."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from duty_loop.attempt import report_on, submit
from duty_loop.loop import DutyLoop
from reactor.backlog.budget import Budget, ended_uncounted
from reactor.backlog.plan import RunPlan, RunRecord, notice_of
from reactor.backlog.progress import Progress, progress_of, tasks_of
from reactor.backlog.reading import RunReader
from reactor.backlog.report import RunReport, is_landing, open_review, paid_in_run
from reactor.client.client import Client
from reactor.client.queue import QueueClient
from reactor.client.session import PATIENCE_SECONDS
from reactor.fold.transitions import Refused
from reactor.obligation import WITHDRAWN, Obligation
from reactor.tasks import Tasks, patiently
from signalstream.entries import ActionName
from signalstream.errors import Unavailable

_BY = "reactor run"
_LOOK_SECONDS, _IDLE_SECONDS = 0.2, 2.0
_OUTAGE_SECONDS = 120
_PAUSED = "{} is paused. {} Mend the cause, and run it again with --retry."
_RETRY = "The run was started again with --retry."


class BacklogRun:
    """Only one may be live for a name: it takes any lease of its work for a dead one's."""

    def __init__(self, client: Client, record: RunRecord, budget: Budget | None = None) -> None:
        self._client, self.record, self._budget = client, record, budget
        self._chosen: dict[str, Obligation] = {}
        """What each agent's loop is about to claim."""
        self._reader = RunReader(client, record.name)
        self._reading = asyncio.Lock()
        self.known: Mapping[str, Obligation] = {}

    @property
    def report(self) -> RunReport:
        return self._reader.report(self.record)

    async def look(self) -> Progress:
        async with self._reading:
            self.known = await patiently(self._reader.read, _OUTAGE_SECONDS)
            return progress_of(self.record, self.known, self._budget)

    async def begin(self, plan: RunPlan) -> None:
        client, own = self._client, self.record.name
        self.record.tasks = plan.tasks
        for withdrawn in plan.withdrawn:
            with contextlib.suppress(Refused):
                await client.act("suppress", withdrawn, reason=WITHDRAWN, by=_BY)
        notice = notice_of(self.record, client.session.new_id())
        await client.session.append_signals([notice, *plan.requests])
        for work in (await self.look()).running:
            if work.agent == own or not await self._is_alive(work):
                with contextlib.suppress(Refused):
                    holder = QueueClient(client.session, work.agent)
                    report = report_on(work, "released", is_uncounted=not is_landing(work))
                    await submit(holder, report, PATIENCE_SECONDS)
        if own in (await client.health()).paused:
            await client.resume(own, reason="The run was started again.", by=_BY)

    async def retry(self) -> None:
        """Gives fresh attempts to what is stuck, but not to a question, which needs its reply."""
        for task in self.report.needing_a_person:
            if task.obligation and task.outcome not in ("question", "not landed"):
                work = self.known[task.obligation]
                stuck = open_review(work, self.known) or work
                action: ActionName = "reopen" if task.outcome == "suppressed" else "requeue"
                await self._client.act(action, stuck.id, reason=_RETRY, by=_BY)
        waiting = {work.agent for work in (await self.look()).queued}
        for reviewer in waiting & (await self._client.health()).paused.keys():
            await self._client.resume(reviewer, reason=_RETRY, by=_BY)

    async def drive(
        self,
        loops: Mapping[str, DutyLoop],
        stop: asyncio.Event,
        on_news: Callable[[RunReport, str | None], None],
    ) -> None:
        """`on_news` gets each look at the run, and why it is waiting if it is."""
        await self.look()
        if budget := self._budget:
            paid = paid_in_run(tasks_of(self.record, self.known), self.known)
            budget.uncounted_before = ended_uncounted(paid)
        for agent, loop in loops.items():
            loop.choose = partial(self._next_for, agent)
            loop.caps = budget.reserved if budget else {}
        async with Tasks() as tasks:
            serving = [tasks.spawn(loop.run()) for loop in loops.values()]
            try:
                waits = [tasks.spawn(stop.wait()), tasks.spawn(self._watch(on_news))]
                await tasks.run(asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))
            finally:
                for loop in loops.values():
                    loop.stop()
                await asyncio.wait(serving)
        if stop.is_set():
            self.record.stopped = "It was interrupted. The same command goes on from here."
        if self.record.stopped:
            session = self._client.session
            await session.append_signals([notice_of(self.record, session.new_id())])
        await self.look()  # Also waits until that is folded, since the reactor may stop next.

    async def _next_for(self, agent: str) -> str | None:
        self._chosen.pop(agent, None)
        progress = await self.look()
        if self._budget is None:
            return progress.next_for(agent)
        # The other loop's claim may not be in the log yet, and its share is taken all the same.
        claimed = {
            work.id: replace(work, state="reviewing", attempts=work.attempts + 1)
            for work in self._chosen.values()
            if self.known.get(work.id, work).fence == work.fence
        }
        progress = progress_of(self.record, {**self.known, **claimed}, self._budget)
        chosen = progress.next_for(agent)
        if chosen and chosen in progress.shares:
            self._chosen[agent] = self.known[chosen]
            self._budget.reserved[chosen] = progress.shares[chosen]
        return chosen

    async def _watch(self, on_news: Callable[[RunReport, str | None], None]) -> None:
        idle_looks = 0
        while True:
            began = time.monotonic()
            progress, hold = await self.look(), None
            took = time.monotonic() - began
            idle_looks = 0 if progress.running else idle_looks + 1
            # A look is several reads, so only a second one is sure to have missed no change.
            if idle_looks > 1 and not progress.queued:
                self.record.stopped = progress.stopped
                return
            if idle_looks > 3:
                with contextlib.suppress(Unavailable):
                    health, agents = await self._client.health(), {o.agent for o in progress.queued}
                    hold = next((health.held[a] for a in sorted(agents & health.held.keys())), None)
                    if agents and agents <= health.paused.keys():
                        self.record.stopped = _PAUSED.format(
                            min(agents), health.paused[min(agents)]
                        )
                        return
            on_news(self.report, hold)
            await asyncio.sleep(_IDLE_SECONDS if hold else max(_LOOK_SECONDS, 5 * min(took, 1)))

    async def _is_alive(self, work: Obligation) -> bool:
        """A reviewer's name is shared, so its review may be in the hands of another loop."""
        loops = (await self._client.health()).loops
        return any(loop.holder == work.holder and loop.state != "gone" for loop in loops)
