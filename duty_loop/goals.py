"""Re-checks an agent's goals. No model is called, and only news is written to the log."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import structlog

from omega.validator import Unverifiable, Validator
from reactor.client.client import Client
from reactor.client.queue import QueueClient
from reactor.goal_status import GoalStatus
from reactor.reads import (
    GetGoals,
)
from reactor.timers import Timers
from signalstream.entries import MAX_DETAIL, GoalFinding, Standing
from signalstream.errors import BadInput, ReactorError
from signalstream.link import Denied
from signalstream.redaction import start_of
from signalstream.signals import Contract

logger = structlog.get_logger()

_LOOK_SECONDS = 2.0
# Most agents have no goals, and their loops' looks are most of what an idle reactor does.
_LOOK_FOR_FIRST_SECONDS = 5.0


class GoalChecker:
    def __init__(
        self,
        client: Client,
        queue_client: QueueClient,
        validator: Validator,
        is_locked: Callable[[], bool],
    ) -> None:
        self._client, self._queue_client, self._validator = client, queue_client, validator
        self._is_locked = is_locked
        self._timers = Timers()
        self._is_denied = False

    async def keep(self) -> None:
        try:
            while not self._is_denied:
                goals = await self._goals()
                await self._check_those_due(goals)
                intervals = (min(goal.every_seconds, _LOOK_SECONDS) for goal in goals)
                await self._timers.wait(min(intervals, default=_LOOK_FOR_FIRST_SECONDS))
        finally:
            self._timers.cancel()

    async def check_once(self) -> None:
        await self._check_those_due(await self._goals(tolerated=BadInput))

    async def _check_those_due(self, goals: list[GoalStatus]) -> None:
        self._timers.cancel(but={goal.name for goal in goals})
        for goal in goals:
            is_due = goal.standing is None or self._timers.is_due(goal.name)
            if is_due and goal.is_checkable and not self._is_locked():
                await self._check(goal.name, goal.check, goal.every_seconds)

    async def _goals(
        self, name: str | None = None, tolerated: type[ReactorError] = ReactorError
    ) -> list[GoalStatus]:
        try:
            return await self._client.read(GetGoals(self._queue_client.agent, name))
        except Denied as error:
            self._is_denied = True
            logger.warning("goals_not_checked", agent=self._queue_client.agent, cause=str(error))
        except tolerated:
            pass  # With no reactor there is nothing to report to. The next look tries again.
        return []

    async def _check(self, name: str, check: str, every_seconds: float) -> None:
        goal = None
        try:
            async with self._validator.lock(Contract(checks=[check])):
                # The wait for the workspace may have been long.
                goal = await self._still_checkable(name, check)
                if goal is None:
                    return
                failure = await self._validator.run_check(check)
            standing: Standing = "holding"
            if failure:
                standing = "broken" if failure.error else "unverifiable"
            detail = failure.detail if failure else None
        except Unverifiable as error:
            goal = goal or await self._still_checkable(name, check)
            standing, detail = "unverifiable", error.detail
        # Counted from its end, so that a slow check does not keep the workspace to itself.
        self._timers.set(name, datetime.now(UTC) + timedelta(seconds=every_seconds))
        # If a person came meanwhile, the check may have seen half an edit.
        if goal and not self._is_locked():
            await self._report(goal, standing, detail)

    async def _still_checkable(self, name: str, check: str) -> GoalStatus | None:
        same = (g for g in await self._goals(name) if g.check == check)
        return None if self._is_locked() else next((g for g in same if g.is_checkable), None)

    async def _report(self, goal: GoalStatus, standing: Standing, detail: str | None) -> None:
        if standing == goal.standing and not (standing == "broken" and goal.may_repair):
            return
        finding = GoalFinding(
            agent=goal.agent,
            goal=goal.name,
            revision=goal.revision,
            standing=standing,
            detail=detail and start_of(detail, MAX_DETAIL),
        )
        result = (await self._queue_client.submit(finding)).result
        if not result.refusal:
            opened = {"obligation": result.obligation} if result.obligation else {}
            logger.info(f"goal_{standing}", agent=goal.agent, goal=goal.name, **opened)
