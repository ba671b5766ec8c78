"""`reactor run`."""

import asyncio
import contextlib
import math
import sys
from argparse import ArgumentTypeError
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import structlog
from filelock import FileLock, Timeout

from adapters.cli.arguments import UNPARSED, choice, option, positional, repeated, switch
from adapters.cli.commands.report import FormatArguments, given_format
from adapters.cli.connection import connected, read
from adapters.cli.options import os_user, short_name, unicode_text, whole_number
from adapters.cli.own_reactor import ReactorArguments, running_reactor
from adapters.cli.process import on_stop_signals, run_async
from adapters.cli.run_progress import RunProgress, announce
from adapters.cli.runners import runner_for
from adapters.present.backlog import deliver_run, plan_document, planned_run
from adapters.present.terminal import print_document
from adapters.sources.backlog import load_backlog
from adapters.terminal.output import print_json, shown, warn
from adapters.terminal.progress import ProgressBar
from duty_loop import DutyLoop
from duty_loop.backlog import BacklogRun
from duty_loop.run_branch import RunBranch
from duty_loop.runners import Runner
from reactor.backlog.budget import Budget, no_price
from reactor.backlog.plan import RunRecord, plan_run, run_name
from reactor.backlog.reading import RunReader
from reactor.backlog.report import RunReport
from reactor.backlog.tasks import Backlog, in_order, refuse_unknown_checks, unknown_check
from reactor.client.client import Client
from reactor.home import Home
from reactor.obligation import Obligation
from reactor.policy.file import AgentSetup, PolicyFile, load_local_policy
from reactor.policy.project import PROJECT_FILE
from reactor.policy.terms import Policy, read_policy
from signalstream.errors import BadInput, Unavailable
from signalstream.signals import HOST_CHOICES, Contract

_INTERRUPTED = 130


def _dollars(word: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (amount := float(word.removeprefix("$"))) < math.inf:
            return amount
    raise ArgumentTypeError(f"{word!r} is not an amount of US dollars above 0, like 40 or 2.50")


class _Arguments(FormatArguments, ReactorArguments):
    usage = "reactor run FILE [OPTIONS] (--host HOST | -- COMMAND ...)"
    epilog = (
        "Accepted work lands on one branch, and your checkout is not touched. It exits with 0\n"
        "only if every task completed. Run it again to go on; nothing is repeated.\n\n"
        "examples:\n"
        "  reactor run backlog.md -j 3 --check tests --review critic --host claude-code\n"
        "  gh issue list --json number,title,body | reactor run - --check tests -- ./my-agent"
    )

    file: str = positional(
        "FILE", str, "a checklist, GitHub's issues or Beads' export; - for stdin"
    )
    host: str | None = choice(HOST_CHOICES, "run this program as the agent")
    jobs: int = option(
        "N", whole_number(1, 64), "tasks at a time (default: 1)", "-j --jobs", default=1
    )
    check: list[str] = repeated(
        "NAME", unicode_text, "a command from [checks] that all work must pass; can repeat"
    )
    protect: list[str] = repeated(
        "GLOB", unicode_text, "nothing that matches this may change; can repeat"
    )
    review: str | None = option("AGENT", short_name, "who must approve each task")
    budget: float | None = option("USD", _dollars, "the most that its tasks may cost")
    branch: str | None = option("NAME", short_name, "default: reactor/run/ and a name")
    workspace: Path | None = option("DIR", Path, "the repository (default: this folder)")
    dry_run: bool = switch("show the plan, and start nothing")
    retry: bool = switch("give fresh attempts to the tasks that are stuck")
    reply: list[list[str]] = repeated(
        ("NUMBER", "TEXT"), unicode_text, "answer the question of that task; can repeat", nargs=2
    )
    program: list[str] = UNPARSED


@dataclass(frozen=True)
class _Given:
    """What was asked for, once it has proved sound."""

    arguments: _Arguments
    backlog: Backlog
    common: Contract
    record: RunRecord
    branch: RunBranch
    setup: AgentSetup


def run(arguments: _Arguments) -> int:
    form = given_format(arguments, [arguments.file])
    policy = load_local_policy(arguments.policy)
    given = _checked(arguments, policy, shown(arguments.policy or Home().policy_file))
    if arguments.dry_run:
        if arguments.budget and (arguments.host or arguments.program):
            _budget(arguments.budget, arguments.jobs, policy.policy, _runners(given, policy))
        return _show_plan(given)
    runners = _runners(given, policy)
    with _alone(given.record):
        try:
            report, was_stopped = run_async(_run(given, runners))
        except asyncio.CancelledError:
            return _INTERRUPTED
    if arguments.output:
        deliver_run(report, "terminal")
    deliver_run(report, form, arguments.output)
    return _INTERRUPTED if was_stopped else int(report.completed < len(report.wanted))


def _checked(arguments: _Arguments, policy: PolicyFile, policy_path: str) -> _Given:
    backlog = load_backlog(arguments.file)
    tasks = in_order(backlog)
    for number, _ in arguments.reply:
        if number not in (task.number for task in tasks):
            raise BadInput(f"--reply: {backlog.name} has no open task {number}. See --dry-run.")
    workspace = (arguments.workspace or Path.cwd()).resolve()
    file = Path(arguments.file)
    source = shown(file.resolve()) if arguments.file != "-" and file.is_file() else "stdin"
    label = arguments.branch.rpartition("/")[2] if arguments.branch else Path(source).stem
    name = run_name(label, str(workspace), arguments.branch or source)
    setup, places = policy.setup(name, workspace), f"{PROJECT_FILE} or {policy_path}"
    for check in arguments.check:
        if check not in setup.checks:
            raise BadInput(f"--check: {unknown_check(check, setup.checks, places)}")
    refuse_unknown_checks(backlog, setup.checks, places)
    branch = RunBranch(workspace, arguments.branch or f"reactor/run/{name}", setup.setup)
    common = Contract(checks=arguments.check, protected=arguments.protect, review=arguments.review)
    branch.refuse_obstacles(backlog, tasks, common, setup.checks)
    for warning in backlog.warnings[:10]:
        warn(warning)
    record = RunRecord(
        name=name,
        backlog=source,
        branch=branch.name,
        repository=shown(workspace),
        budget=arguments.budget,
        started_at=datetime.now(UTC),
    )
    return _Given(arguments, backlog, common, record, branch, setup)


def _runners(given: _Given, policy: PolicyFile) -> dict[str, Runner]:
    """A reviewer that the policy gives no runner is the author's, in a conversation of its own."""
    arguments, workspace = given.arguments, given.branch.workspace

    def authors() -> Runner:
        if runner := runner_for(given.setup, arguments.host, arguments.program, workspace):
            return runner
        raise BadInput("No agent was given. Add --host NAME, such as claude-code, or -- COMMAND.")

    runners = {given.record.name: authors()}
    if not runners[given.record.name].can_work_in_worktree:
        raise BadInput(
            "The agent works in a worktree, where a path that starts with ../ leads elsewhere. "
            "Write it in full."
        )
    if reviewer := arguments.review:
        runners[reviewer] = (
            runner_for(policy.setup(reviewer, workspace), None, (), workspace) or authors()
        )
    return runners


def _alone(record: RunRecord) -> contextlib.AbstractContextManager[object]:
    home = Home()
    for folder in (home.path, home.path / "runs"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return FileLock(home.path / "runs" / f"{record.name}.lock", mode=0o600).acquire(timeout=1)
    except Timeout:
        raise BadInput(
            f"This backlog is being run already. `reactor report {record.name}` shows how far it "
            "is. To change the run, stop it with Ctrl-C and start it again."
        ) from None


def _show_plan(given: _Given) -> int:
    arguments, record, known = given.arguments, given.record, dict[str, Obligation]()
    if given.branch.exists:
        with contextlib.suppress(Unavailable):
            known = read(
                arguments, lambda client: RunReader(client, record.name).read(), can_age=False
            )
    record.tasks = plan_run(given.backlog, record.name, given.common, known.values()).tasks
    plan = planned_run(given.backlog, record, known, given.common, arguments.jobs)
    if arguments.json:
        print_json(plan)
    else:
        print_document(plan_document(plan))
    return 0


async def _run(given: _Given, runners: dict[str, Runner]) -> tuple[RunReport, bool]:
    """The report, and whether a signal stopped the run."""
    arguments, record, stop = given.arguments, given.record, asyncio.Event()
    if task := asyncio.current_task():
        on_stop_signals(lambda: task.cancelling() or task.cancel(), hang_up=True)
    # The progress lines say what the loops would log.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    async with running_reactor(arguments) as reactor, connected(arguments) as client:
        policy = read_policy(await client.policy())
        _refuse_unlisted(policy, list(runners))
        budget = (
            _budget(arguments.budget, arguments.jobs, policy, runners) if arguments.budget else None
        )
        loops = {agent: _loop(given, client, agent, runner) for agent, runner in runners.items()}
        live = BacklogRun(client, record, budget)
        await _begin(given, live, client)
        announce(record, client.home, reactor.link, is_for_a_person=sys.stderr.isatty())
        on_stop_signals(stop.set, hang_up=True)
        with ProgressBar() as bar:
            await live.drive(loops, stop, RunProgress(bar, live.report).show)
        return live.report, stop.is_set()


def _loop(given: _Given, client: Client, agent: str, runner: Runner) -> DutyLoop:
    arguments, branch = given.arguments, given.branch
    return DutyLoop(
        client,
        agent,
        runner,
        concurrency=arguments.jobs,
        workspace=branch.workspace,
        policy=arguments.policy,
        branch=branch.name if agent == given.record.name else None,
    )


async def _begin(given: _Given, live: BacklogRun, client: Client) -> None:
    arguments, record, branch = given.arguments, given.record, given.branch
    await live.look()
    plan = plan_run(given.backlog, record.name, given.common, live.known.values())
    is_new = not branch.exists
    record.base = branch.open()
    await live.begin(plan)
    if is_new and live.report.completed:
        warn(
            f"The branch {branch.name} was gone, so it starts anew from your checkout. The tasks "
            "that completed on it are not done again; for that, give another --branch."
        )
    for number, text in arguments.reply:
        task = next(task for task in live.report.tasks if task.number == number)
        if task.obligation and task.state == "blocked" and not task.waits_for:
            await client.reply(task.obligation, text, by=os_user())
        else:
            warn(f"Task {number} has no open question, so that reply was not sent.")
    if arguments.retry:
        await live.retry()


def _budget(usd: float, jobs: int, policy: Policy, runners: dict[str, Runner]) -> Budget:
    for model in (runner.needs_price_of for runner in runners.values()):
        if model and not policy.price_of(model):
            raise BadInput(f"{no_price(model)} If a reactor runs, apply the new policy.")
    capped = {agent for agent, runner in runners.items() if runner.takes_a_cap}
    return Budget(usd, jobs, capped, policy)


def _refuse_unlisted(policy: Policy, agents: list[str]) -> None:
    if unlisted := [agent for agent in agents if not policy.knows(agent)]:
        raise BadInput(
            f"The policy's `agents` list lacks {' and '.join(map(repr, unlisted))}, who would do "
            "this run's work. Add that; if a reactor is running, then run `reactor policy apply`."
        )
