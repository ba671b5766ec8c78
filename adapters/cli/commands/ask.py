"""`reactor ask`."""

import asyncio
import shlex
from argparse import ArgumentParser, Namespace

from adapters.cli.connection import connected
from adapters.cli.options import (
    add_common,
    add_contract,
    given_contract,
    seconds,
    short_name,
    unicode_text,
    whole_number,
)
from adapters.cli.process import run_async
from adapters.present.obligations import standing, state_style
from adapters.present.words import settling, short
from adapters.terminal.output import note, one_line, print_json, say, warn
from reactor.client.client import Client
from reactor.obligation import FINAL, Obligation, request_id
from reactor.policy.terms import read_policy
from reactor.reads import (
    GetLoops,
)
from signalstream.errors import BadInput, NotFound, Unavailable
from signalstream.link import Denied
from signalstream.signals import Contract


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = 'example:\n  reactor ask builder "Fix the parser" --path src/parse.py --wait'
    add, priority = parser.add_argument, whole_number(-(2**31), 2**31 - 1)
    add("agent", type=short_name, metavar="AGENT", help="who is to do it")
    add("text", type=unicode_text, metavar="TEXT", help="what is asked")
    add("--from", dest="sender", type=short_name, default="user", metavar="NAME", help="who asks")
    add("--thread", type=short_name, metavar="T", help="the conversation (default: a new one)")
    add("--source", type=short_name, default="default", metavar="S", help="which source states it")
    add("--priority", type=priority, default=0, metavar="N", help="higher is served first")
    first = "an obligation that must complete first; repeatable"
    add("--after", action="append", default=[], type=short_name, metavar="ID", help=first)
    add("--wait", action="store_true", help="print the answer, or what blocked it")
    add("--timeout", type=seconds, metavar="TIME", help="wait at most this long, like 90s or 5m")
    add_contract(parser)
    add_common(parser)


def run(arguments: Namespace) -> int:
    if not arguments.text.strip():
        raise BadInput("The request's TEXT is empty. Say what is asked.")
    arguments.wait = arguments.wait or arguments.timeout is not None
    return run_async(_ask(arguments, given_contract(arguments)))


async def _ask(arguments: Namespace, contract: Contract | None) -> int:
    async with connected(arguments) as client:
        asked = await client.ask(
            arguments.agent,
            arguments.text,
            contract=contract,
            sender=arguments.sender,
            thread=arguments.thread,
            priority=arguments.priority,
            source=arguments.source,
            after=arguments.after,
        )
        obligation = await _opened(client, arguments.agent, asked)
        is_request = obligation is None or obligation.id == asked
        if arguments.wait and is_request:
            note((f"Waiting for {asked}", "dim"))
            return await _wait(client, asked, arguments)
    if arguments.json:
        print_json(obligation or {"id": asked})
    elif not arguments.wait:
        say(obligation.id if obligation else asked)
    return 1 if arguments.wait else 0


async def _opened(client: Client, agent: str, asked: str) -> Obligation | None:
    """What the request became, with a warning if it is not going anywhere."""
    try:
        try:
            obligation = await client.obligation(asked)
        except NotFound:
            return await _reconciliation(client, agent, asked)
        loops = await client.read(GetLoops())
    except (Unavailable, Denied):
        warn("No reactor answered. The request is in the log, and opens when one runs.")
        return None
    is_served = any(loop.agent == agent and loop.state != "gone" for loop in loops)
    if obligation.awaits:
        if obligation.state == "blocked":
            warn(f"It is blocked ({obligation.reason}). See `reactor explain {short(asked)}`.")
    elif obligation.state == "queued" and not obligation.claimable:
        warn(f"The policy only watches this source. See `reactor explain {short(asked)}`.")
    if (
        obligation.state == "queued"
        and not is_served
        and (obligation.claimable or obligation.awaits)
    ):
        remedy = f"reactor duty {shlex.quote(agent)} -- COMMAND"
        warn(one_line(f"No duty loop serves {agent}, so the request waits. Start one: {remedy}"))
    return obligation


async def _reconciliation(client: Client, agent: str, asked: str) -> Obligation | None:
    policy = read_policy(await client.policy())
    ops = policy.terms(agent).ops
    warn(
        f"{agent!r} is not in the policy's `agents` list ({', '.join(sorted(policy.agents))}), "
        f"so nobody owes this request. A reconciliation for {ops} was opened instead. "
        "Ask a listed agent, or add this one and run `reactor policy apply`."
    )
    for obligation in await client.queue(ops):
        if request_id(obligation.thread, obligation.message or "", agent) == asked:
            return obligation
    return None


async def _wait(client: Client, asked: str, arguments: Namespace) -> int:
    try:
        async with asyncio.timeout(arguments.timeout):
            obligation = await client.until_it_rests(asked)
    except TimeoutError:
        obligation = await client.obligation(asked)
        if obligation.state not in FINAL:
            warn(f"Stopped waiting after {arguments.timeout:g} s. The work is still owed.")
    if arguments.json:
        print_json(obligation)
    elif text := _outcome(obligation):
        say(text)
    is_completed = obligation.state == "completed"
    more = "" if is_completed else f". See `reactor explain {short(obligation.id)}`."
    note(f"{short(obligation.id)} ", (standing(obligation), state_style(obligation)), more)
    if obligation.needs_a_look:
        for label, command in settling(obligation.id):
            note((f"  {label:9}", "dim"), command)
    for claim in obligation.verdict.unchecked if is_completed and obligation.verdict else ():
        note(("  unchecked ", "dim"), f"“{one_line(claim)}”")
    return 0 if is_completed else 1


def _outcome(obligation: Obligation) -> str | None:
    verdict = obligation.verdict
    is_worth_reading = obligation.needs_a_look or obligation.reason in ("needs_input", "declined")
    if obligation.state == "completed" or is_worth_reading:
        return obligation.answer
    if verdict and obligation.reason in ("attempts_exhausted", "unverifiable", verdict.error):
        return f"{verdict.error or verdict.outcome}: {verdict.detail or verdict.rule}"
    return obligation.reason
