"""`reactor demo`."""

import asyncio
import signal
from argparse import ArgumentParser, Namespace

from adapters.cli.process import run_async
from adapters.demo.stage import open_stage
from adapters.demo.story import POLICY, tell_story
from adapters.terminal.output import note
from signalstream.server import find_server


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = "It takes about ten seconds, and leaves your own home and settings alone."


def run(arguments: Namespace) -> int:
    find_server(note)
    try:
        run_async(_play())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    return 0


async def _play() -> None:
    if task := asyncio.current_task():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Only once, so that a second signal cannot cut the clean-up short.
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: task.cancelling() or task.cancel()
            )
    async with open_stage(POLICY) as stage:
        await tell_story(stage)
