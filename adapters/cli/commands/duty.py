"""`reactor duty`."""

import asyncio
import shlex
from pathlib import Path

from adapters.cli.arguments import UNPARSED, CommonArguments, choice, option, positional, switch
from adapters.cli.connection import connected
from adapters.cli.options import short_name, whole_number
from adapters.cli.process import on_stop_signals, run_async
from adapters.cli.runners import runner_for
from adapters.hosts.registry import programs
from adapters.present.obligations import standing, state_style
from adapters.present.words import short
from adapters.terminal.output import note, paragraph, print_json, say
from adapters.terminal.table import note_rest
from duty_loop import DutyLoop, WakeContext
from duty_loop.runners import Runner
from reactor.fold.indexes import is_ready
from reactor.home import Home
from reactor.obligation import Obligation, routing_of
from reactor.policy.file import load_local_policy
from reactor.protocol import Grant
from reactor.reads import GetGrant
from signalstream.errors import BadInput
from signalstream.signals import HOST_CHOICES

_READ_AT_ONCE = 100
_MAX_PROMPTS = 20


class _Arguments(CommonArguments):
    usage = "reactor duty AGENT [OPTIONS] [-- COMMAND ...]"
    epilog = (
        "COMMAND gets the prompt on its stdin and answers on its stdout. Without one,\n"
        "the policy file's `runner`, `host`, `primary` or `openclaw` of [agents.AGENT] is used.\n"
        "With --host, the words after -- are more arguments for that program.\n"
        "With --host acp, they are any agent that speaks the Agent Client Protocol.\n\n"
        "examples:\n  reactor duty coder --host claude-code --workspace ~/project\n"
        "  reactor duty builder --workspace ~/project -- ./my-agent"
    )

    agent: str = positional("AGENT", short_name, "whose queue to serve")
    host: str | None = choice(HOST_CHOICES, "run this program as the agent")
    once: bool = switch("make one attempt; exit 0 only if it completed")
    dry_run: bool = switch("print the prompts that are ready; claim nothing")
    workspace: Path | None = option("DIR", Path, "where it works (default: this folder)")
    concurrency: int = option(
        "N", whole_number(1, 10_000), "attempts at a time (default: 1)", default=1
    )
    policy: Path | None = option("FILE", Path, "where to find its runner and checks")
    program: list[str] = UNPARSED


def run(arguments: _Arguments) -> int:
    file = load_local_policy(arguments.policy)
    setup = file.setup(arguments.agent, arguments.workspace)
    workspace = arguments.workspace or setup.workspace
    host = setup.overridden(arguments.host, arguments.program).host
    if arguments.dry_run:
        contexts = run_async(_wake_contexts(arguments, workspace, setup.isolation))
        known = programs().get(host or "")
        for context in contexts if known and known.schema_option else ():
            context.channel = "field"
        _print_prompts(contexts, arguments)
        return 0
    runner = runner_for(setup, arguments.host, arguments.program, workspace)
    if host:
        arguments.workspace = workspace or Path.cwd()
    if runner is None:
        raise BadInput(
            f"No command was given. Write `reactor duty {shlex.quote(arguments.agent)} -- "
            f"COMMAND`, add --host, or set `runner`, `host`, `primary` or `openclaw` under "
            f"[agents.{arguments.agent}] in {arguments.policy or Home().policy_file}."
        )
    try:
        return run_async(_serve(arguments, runner))
    except asyncio.CancelledError:
        return 1 if arguments.once else 0


async def _serve(arguments: _Arguments, runner: Runner) -> int:
    agent = arguments.agent
    if task := asyncio.current_task():
        # Connecting can wait long for a reactor that is starting.
        on_stop_signals(task.cancel)
    async with connected(arguments) as client:
        loop = DutyLoop(
            client,
            agent,
            runner,
            concurrency=arguments.concurrency,
            workspace=arguments.workspace,
            policy=arguments.policy,
        )
        on_stop_signals(loop.stop)
        if arguments.once:
            return _print_attempt(await loop.run_once(), arguments)
        if arguments.json:
            print_json({"agent": agent, "concurrency": arguments.concurrency})
        else:
            say((f"{agent} is on duty", "green"), ". Ctrl-C hands its work back and stops.")
        await loop.run()
    return 0


def _print_attempt(obligation: Obligation | None, arguments: _Arguments) -> int:
    if arguments.json:
        print_json(obligation)
    elif obligation is None:
        say(f"Nothing is ready for {arguments.agent}.")
    else:
        say(f"{short(obligation.id)} ", (standing(obligation), state_style(obligation)))
        if obligation.state != "completed" and obligation.verdict and obligation.verdict.detail:
            paragraph(obligation.verdict.detail, lead="  ")
    return 0 if obligation and obligation.state == "completed" else 1


async def _wake_contexts(
    arguments: _Arguments, workspace: Path | None, isolation: bool
) -> list[WakeContext]:
    async with connected(arguments) as client:
        ready = list(filter(is_ready, await client.queue(arguments.agent)))
        del ready[1 if arguments.once else len(ready) :]
        shown, grants = ready if arguments.json else ready[:_MAX_PROMPTS], list[Grant]()
        for start in range(0, len(shown), _READ_AT_ONCE):
            some = shown[start : start + _READ_AT_ONCE]
            grants += await asyncio.gather(*(client.read(GetGrant(work.id)) for work in some))
    contexts = [
        WakeContext(
            work, workspace, grant.work, grant.plan, routing_of(work, isolation), grant.diff
        )
        for work, grant in zip(shown, grants, strict=True)
    ]
    return contexts + [WakeContext(work) for work in ready[len(shown) :]]


def _print_prompts(contexts: list[WakeContext], arguments: _Arguments) -> None:
    if arguments.json:
        print_json([{"obligation": c.obligation, "prompt": c.prompt} for c in contexts])
        return
    if not contexts:
        note(f"Nothing is ready for {arguments.agent}.")
    for context in contexts[:_MAX_PROMPTS]:
        say((f"── {short(context.obligation.id)} ──", "dim"))
        say(context.prompt)
    note_rest(_MAX_PROMPTS, len(contexts), "--json lists them all.")
