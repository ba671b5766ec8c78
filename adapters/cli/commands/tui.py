"""`reactor tui`."""

import asyncio
import logging
import signal
import sys
from pathlib import Path

import structlog

from adapters.cli.arguments import CommonArguments, option
from adapters.cli.connection import connected
from adapters.cli.options import os_user
from adapters.terminal.output import is_terminal
from reactor.policy.file import load_local_policy
from signalstream.errors import BadInput


class _Arguments(CommonArguments):
    epilog = "Press ? for the keys, and q to quit."

    policy: Path | None = option("FILE", Path, "where to find workspaces and checks")


def run(arguments: _Arguments) -> int:
    if arguments.json or not (is_terminal(sys.stdin) and is_terminal(sys.stdout)):
        raise BadInput(
            "`reactor tui` needs a terminal, and has no JSON. "
            "In a script, use `reactor queue --json` or `reactor health --json`."
        )
    # A log line would tear the screen, which says for itself when the reactor is gone.
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    logging.basicConfig(handlers=[logging.NullHandler()], force=True)
    return asyncio.run(_show(arguments))


async def _show(arguments: _Arguments) -> int:
    policy = load_local_policy(arguments.policy)
    async with connected(arguments) as client:
        from adapters.tui.app import ReactorApp

        app = ReactorApp(client, policy, os_user())
        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, app.exit)
        await app.show()
    return 0
