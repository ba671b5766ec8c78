"""`reactor pause` and `reactor resume`."""

import shlex

from adapters.cli.arguments import COMMAND, CommonArguments, option, positional
from adapters.cli.connection import send
from adapters.cli.options import os_user, short_name, unicode_text
from adapters.terminal.output import print_json, say, warn
from reactor.client.client import Client


class _Arguments(CommonArguments):
    epilog = "A pause holds on every host, and across restarts. Attempts under way go on."

    command: str = COMMAND
    agent: str = positional("AGENT", short_name)
    reason: str = option(
        "TEXT", unicode_text, "why", default="An operator paused it.", only=["pause"]
    )


def run(arguments: _Arguments) -> int:
    agent, is_pause = arguments.agent, arguments.command == "pause"

    async def pause(client: Client) -> None:
        if doubt := await client.doubt_about(agent):
            warn(doubt)
        await client.pause(agent, reason=arguments.reason, by=os_user())

    send(arguments, pause if is_pause else lambda client: client.resume(agent, by=os_user()))
    if arguments.json:
        print_json({"agent": agent, "paused": is_pause})
    elif is_pause:
        say(f"{agent} is paused. To go on: reactor resume {shlex.quote(agent)}")
    else:
        say(f"{agent} may claim work.")
    return 0
