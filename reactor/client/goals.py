"""Adds, lists and steers standing goals."""

from typing import Literal

from reactor.client.client import Client
from reactor.client.reading import Reading
from reactor.goal_status import GoalStatus
from signalstream.entries import GoalAction, NewGoal


async def list_goals(reading: Reading, agent: str | None = None) -> list[GoalStatus]:
    return await reading._read("goals", list[GoalStatus], agent=agent)


async def add_goal(client: Client, goal: NewGoal) -> None:
    await client._control(goal)


async def steer_goal(
    client: Client,
    action: Literal["pause", "resume", "drop"],
    name: str,
    reason: str = "",
    by: str | None = None,
) -> None:
    await client._control(GoalAction(action=action, goal=name, reason=reason, by=by))
