"""`reactor ask`."""

import shlex
from datetime import datetime

from adapters.cli.arguments import option, positional, repeated, switch
from adapters.cli.connection import connected
from adapters.cli.options import (
    ContractArguments,
    WaitArguments,
    deadline,
    short_name,
    unicode_text,
    whole_number,
)
from adapters.cli.process import run_async
from adapters.cli.waiting import wait_for_answer
from adapters.present.words import short
from adapters.terminal.output import note, one_line, print_json, say, warn
from reactor.client.client import Client
from reactor.obligation import WORK, Obligation, request_id
from reactor.policy.terms import read_policy
from reactor.reads import GetLoops
from signalstream.errors import BadInput, NotFound, Unavailable
from signalstream.link import Denied
from signalstream.signals import Contract


class _Arguments(ContractArguments, WaitArguments):
    epilog = 'example:\n  reactor ask builder "Fix the parser" --path src/parse.py --wait'

    agent: str = positional("AGENT", short_name, "who is to do it")
    text: str = positional("TEXT", unicode_text, "what is asked")
    sender: str = option("NAME", short_name, "who asks", "--from", default="user")
    thread: str | None = option("T", short_name, "the conversation (default: a new one)")
    source: str = option("S", short_name, "which source states it", default="default")
    priority: int = option(
        "N", whole_number(-(2**31), 2**31 - 1), "higher is served first", default=0
    )
    due: datetime | None = option(
        "WHEN", deadline, "when it is overdue: a time with a zone, or a duration from now, like 8h"
    )
    after: list[str] = repeated(
        "ID", short_name, "an obligation that must complete first; repeatable"
    )
    key: str | None = option("KEY", short_name, "makes it safe to repeat", "--id")
    no_reply: bool = switch("a notice, to which nobody owes an answer")


def run(arguments: _Arguments) -> int:
    if not arguments.text.strip():
        raise BadInput("The request's TEXT is empty. Say what is asked.")
    arguments.wait = arguments.wait or arguments.timeout is not None
    contract = arguments.given_contract()
    if arguments.no_reply and (arguments.wait or contract or arguments.after):
        raise BadInput("With --no-reply nothing is owed, so leave out the wait and the contract.")
    return run_async(_ask(arguments, contract), is_brief=True)


async def _ask(arguments: _Arguments, contract: Contract | None) -> int:
    async with connected(arguments) as client:
        asked = await client.ask(
            arguments.agent,
            arguments.text,
            contract=contract,
            sender=arguments.sender,
            thread=arguments.thread,
            priority=arguments.priority,
            due=arguments.due,
            source=arguments.source,
            after=arguments.after,
            key=arguments.key,
            expects_reply=not arguments.no_reply,
        )
        obligation = await _opened(client, arguments.agent, asked)
        is_request = obligation is None or obligation.kind in WORK
        if arguments.wait and is_request:
            return await wait_for_answer(client, obligation.id if obligation else asked, arguments)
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
        if obligation.continues:
            note(f"This answers the open question of {short(obligation.continues)}, which goes on.")
            obligation = await client.obligation(obligation.continues)
        loops = await client.read(GetLoops())
    except (Unavailable, Denied):
        warn("No reactor answered. The request is in the log, and opens when one runs.")
        return None

    def warn_if_unserved(name: str, whom: str) -> None:
        if not any(loop.agent == name and loop.state != "gone" for loop in loops):
            remedy = f"reactor duty {shlex.quote(name)} -- COMMAND"
            warn(one_line(f"No duty loop serves {whom}. Start one: {remedy}"))

    is_claimable = obligation.claimable or obligation.awaits
    if obligation.state == "blocked" and not obligation.attempts:
        warn(f"It is blocked ({obligation.reason}). See `reactor explain {short(asked)}`.")
    elif obligation.state == "queued" and not is_claimable:
        warn(f"The policy only watches this source. See `reactor explain {short(asked)}`.")
    elif obligation.state == "queued":
        warn_if_unserved(agent, f"{agent}, so the request waits")
    if reviewer := obligation.contract and obligation.contract.review:
        warn_if_unserved(reviewer, f"the reviewer, {reviewer}")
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
