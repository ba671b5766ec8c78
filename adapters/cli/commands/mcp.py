"""`reactor mcp`."""

import os
from pathlib import Path

from adapters.cli.arguments import CommonArguments, option
from adapters.cli.options import short_name
from adapters.cli.process import on_stop_signals, run_async, start_logs_if_used
from adapters.mcp.server import build_server
from adapters.mcp.tools import McpTools
from adapters.terminal.output import complain
from reactor.models import second_judge
from reactor.policy.file import PolicyFile, load_local_policy
from reactor.tasks import Tasks


class _Arguments(CommonArguments):
    epilog = (
        "The agent's host starts this, and speaks MCP on its stdin and stdout.\n\n"
        "example:\n  claude mcp add reactor -- reactor mcp --agent builder"
    )

    agent: str = option("NAME", short_name, "whose queue to serve", required=True)
    policy: Path | None = option("FILE", Path, "where to find its workspace and checks")


def run(arguments: _Arguments) -> int:
    run_async(_serve(arguments, load_local_policy(arguments.policy)))
    return 0


async def _serve(arguments: _Arguments, file: PolicyFile) -> None:
    tools = McpTools(
        arguments.agent,
        file.setup(arguments.agent),
        second_judge(file),
        arguments.nats,
        arguments.space,
    )
    server = build_server(tools)
    # The SDK has just set up logging in its own way.
    start_logs_if_used()

    async def leave() -> None:
        # The SDK reads stdin in a thread, which cannot be cancelled while the host keeps it open.
        try:
            await tools.close()
        except Exception as error:
            complain(str(error))
            os._exit(1)
        os._exit(0)

    async with Tasks() as tasks:
        on_stop_signals(lambda: tasks.spawn(leave()))
        attending = tasks.spawn(tools.attend())
        try:
            await server.run_stdio_async()
        finally:
            attending.cancel()
            await tools.close()
