"""`reactor claim`."""

import shlex
from functools import partial

from adapters.cli.arguments import CommonArguments, option, optional, positional
from adapters.cli.connection import send
from adapters.cli.options import seconds, short_name
from adapters.present.words import clock, span
from adapters.terminal.output import note, print_json, say
from duty_loop.driven import why_nothing_is_ready
from duty_loop.shell import claim_detached
from reactor.client.client import Client
from signalstream.errors import BadInput


class _Arguments(CommonArguments):
    epilog = (
        "The workspace and checks come from [agents.AGENT] in the home's reactor.toml.\n\n"
        'example:\n  reactor claim builder\n  reactor answer 5bedbab7 "The port is 8443"'
    )

    agent: str = positional("AGENT", short_name, "whose queue to take from")
    id: str | None = optional("ID", short_name, "this one (default: the first ready)")
    lease: float | None = option("TIME", seconds, "how long (default, and most: attempt_timeout)")


def run(arguments: _Arguments) -> int:
    if arguments.lease == 0:
        raise BadInput("--lease is zero, so the claim would end at once. Give a time like 5m.")
    return send(arguments, partial(_claim, arguments))


async def _claim(arguments: _Arguments, client: Client) -> int:
    attempt = await claim_detached(client, arguments.agent, arguments.id, arguments.lease)
    if attempt is None:
        note(await why_nothing_is_ready(client, arguments.agent))
        if arguments.json:
            print_json(None)
        return 1
    longest = max(attempt.grant.lease_seconds, attempt.grant.timeout_seconds)
    if arguments.lease and arguments.lease > longest:
        note(f"The lease lasts only {span(longest)}. For a longer one, raise attempt_timeout.")
    obligation, workspace = attempt.obligation, attempt.context.workspace
    if arguments.json:
        place = str(workspace) if workspace else None
        print_json({"obligation": obligation, "prompt": attempt.context.prompt, "workspace": place})
        return 0
    say(attempt.context.prompt)
    if workspace:
        say(f"Work in {shlex.quote(str(workspace))}.")
    until = f" by {clock(obligation.lease_until)}" if obligation.lease_until else ""
    command = f"reactor answer {obligation.id} --fence {obligation.fence} --ending WORD TEXT"
    say(f"Reply{until} with: {command}")
    return 0
