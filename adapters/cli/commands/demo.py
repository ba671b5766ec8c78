"""`reactor demo`."""

import asyncio
import contextlib
import shlex
import sys

import structlog

from adapters.cli.arguments import Arguments, switch
from adapters.cli.process import on_stop_signals, run_async
from adapters.demo.stage import Stage, open_stage
from adapters.demo.story import POLICY, invite, tell_story
from adapters.demo.traffic import Traffic
from adapters.terminal.output import is_terminal, note, say
from adapters.web.guard import load_token
from reactor.home import Home
from signalstream.server import find_server


class _Arguments(Arguments):
    epilog = "It takes about twenty seconds, and leaves your own home and settings alone."

    keep: bool = switch("then leave it running, with a dashboard and traffic, until Ctrl-C")


def run(arguments: _Arguments) -> int:
    find_server(note)
    try:
        run_async(_play(arguments.keep))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    return 0


async def _play(keep: bool) -> None:
    if task := asyncio.current_task():
        # Only once, so that a second signal cannot cut the clean-up short.
        on_stop_signals(lambda: task.cancelling() or task.cancel(), hang_up=True)
    async with open_stage(POLICY) as stage:
        await tell_story(stage)
        if keep:
            await _keep(stage)
        else:
            invite()


async def _keep(stage: Stage) -> None:
    stage.patience.reschedule(None)
    started = stage.started
    link = started["dashboard"]
    if is_terminal(sys.stdout):
        link = f"{started['web']}/?token={load_token(Home())}"
    say(("\nIt keeps running, with a scripted fleet at work.", "bold"))
    say(("dashboard  ", "dim"), (link, "cyan"))
    say(("commands   ", "dim"), f"REACTOR_HOME={shlex.quote(started['home'])} reactor tui")
    say("Ctrl-C stops it, and removes its home.")
    # A line for each attempt would scroll the link away.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    with contextlib.suppress(asyncio.CancelledError):
        await Traffic(stage.client).run()
