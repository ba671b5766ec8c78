"""`reactor goal`."""

from functools import partial
from typing import Literal

from adapters.cli.arguments import CommonArguments, Heading, one_of, option, optional
from adapters.cli.connection import read, send
from adapters.cli.options import os_user, seconds, short_name, unicode_text, whole_number
from adapters.present.words import age
from adapters.terminal.output import Part, Style, one_line, paragraph, print_json, say, warn
from adapters.terminal.table import print_table
from reactor.client.client import Client
from reactor.goal_status import GoalStatus
from reactor.home import Home
from reactor.policy.file import load_local_policy
from reactor.reads import GetGoals
from signalstream.entries import MAX_DETAIL, MAX_GOAL_NAME, GoalAction, NewGoal
from signalstream.errors import BadInput

_HEADERS = ("GOAL", "AGENT", "CHECK", "STATE", "FOR", "RUNS")
_STYLES: dict[str, Style] = {"holding": "green", "given_up": "red", "paused": "dim"}
_DONE = {"add": "Added", "pause": "Paused", "resume": "Resumed", "drop": "Dropped"}
_YEAR_SECONDS = 365 * 86_400


class _Arguments(CommonArguments):
    epilog = "example:\n  reactor goal add green --agent builder --check tests --every 10m"

    verb: Literal["add", "list", "pause", "resume", "drop"] = one_of(
        ["list", *_DONE], "resume also gives the goal a new budget"
    )
    goal: str | None = optional("NAME", short_name, "the goal's name")
    agent: str | None = option("AGENT", short_name, "its owner; with list, only that one's")
    reason: str | None = option("TEXT", unicode_text, "why it is paused, resumed or dropped")
    _ = Heading("with add")
    check: str | None = option("NAME", short_name, "the policy's check to keep passing")
    every: float | None = option("TIME", seconds, "how often it is checked (default: 5m)")
    budget: int | None = option(
        "N", whole_number(1, 1000), "the most runs spent on repairs (default: 6)"
    )
    text: str | None = option("TEXT", unicode_text, "what the agent is asked when it breaks")


def run(arguments: _Arguments) -> int:
    verb, name = arguments.verb, arguments.goal
    settings = (arguments.check, arguments.every, arguments.budget, arguments.text)
    if verb != "add" and any(given is not None for given in settings):
        raise BadInput("--check, --every, --budget and --text go with `reactor goal add` alone.")
    if verb == "list":
        goals = read(arguments, lambda client: client.read(GetGoals(arguments.agent)))
        named = [goal for goal in goals if name in (None, goal.name)]
        (print_json if arguments.json else _print_goals)(named)
        return 0
    if name is None or len(name) > MAX_GOAL_NAME:
        raise BadInput(f"Give a name of 1 to {MAX_GOAL_NAME} characters: reactor goal {verb} NAME")
    if any(len(text or "") > MAX_DETAIL for text in (arguments.text, arguments.reason)):
        raise BadInput(f"--text and --reason take at most {MAX_DETAIL:,} characters. Shorten it.")
    reason = arguments.reason or f"An operator {_DONE[verb].lower()} it."
    change = (
        _new_goal(arguments, name)
        if verb == "add"
        else GoalAction(action=verb, goal=name, reason=reason, by=os_user())
    )
    status = send(arguments, partial(_change, change))
    if arguments.json:
        print_json(status or {"name": name, "state": "dropped"})
    else:
        say(one_line(f"{_DONE[verb]} the goal {name}."))
    return 0


def _new_goal(arguments: _Arguments, name: str) -> NewGoal:
    agent, check = arguments.agent, arguments.check
    if not (agent and check):
        raise BadInput("A goal needs --agent, its owner, and --check, a name from [checks].")
    every = 300.0 if arguments.every is None else arguments.every
    if not 1 <= every <= _YEAR_SECONDS:
        raise BadInput("--every takes a time from 1s to 365d.")
    if check not in load_local_policy().setup(agent).checks:
        remedy = "The owner's duty loop needs it in [checks]."
        warn(one_line(f"{Home().policy_file} has no check {check!r}. {remedy}"))
    return NewGoal(
        goal=name,
        agent=agent,
        check=check,
        every_seconds=every,
        budget=arguments.budget or 6,
        text=arguments.text,
        by=os_user(),
    )


async def _change(change: NewGoal | GoalAction, client: Client) -> GoalStatus | None:
    await client.control(change)
    return next((g for g in await client.read(GetGoals()) if g.name == change.goal), None)


def _print_goals(goals: list[GoalStatus]) -> None:
    if not goals:
        say("No goals. Add one: reactor goal add NAME --agent AGENT --check NAME")
        return
    print_table(_HEADERS, [*map(_row, goals)], whole=_HEADERS[3:])
    for goal in goals:
        if goal.says:
            paragraph(one_line(goal.says), lead="- ")


def _row(goal: GoalStatus) -> list[Part]:
    state: Part = (goal.state, _STYLES.get(goal.state, "yellow"))
    runs = f"{goal.spent}/{goal.budget}"
    return [goal.name, goal.agent, goal.check, state, age(goal.since), runs]
