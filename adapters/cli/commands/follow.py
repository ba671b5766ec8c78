"""`reactor follow`."""

import asyncio
import os
from argparse import ArgumentTypeError
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from adapters.cli.arguments import option, positional
from adapters.cli.connection import connected
from adapters.cli.options import SourceArguments, duration, moment
from adapters.cli.process import on_stop_signals, relax_garbage_collector, run_async
from adapters.present.words import clock, counted
from adapters.sources.follow.follower import Follower, Since, resume, showing_life
from adapters.sources.follow.position import PositionFile
from adapters.sources.options import SourceOptions
from adapters.terminal.output import note, print_json, say, shown
from reactor.home import Home
from reactor.tasks import Tasks
from signalstream.errors import BadInput

_GRACE_SECONDS = 3.0


def _since(word: str) -> Since:
    with suppress(ArgumentTypeError):
        return Since(word, datetime.now(UTC) - duration("0s" if word == "now" else word))
    try:
        return Since(word, moment(word))
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, nor a duration, like 2h") from None


class _Arguments(SourceArguments):
    epilog = "It only reads PATH. Started again, it goes on from where it stopped."

    path: str = positional("PATH", str, "a file, a folder, or a host's, like ~/.claude")
    since: Since | None = option(
        "TIME", _since, "leave out what is older: 2026-03-17T10:30:00Z, 2h, or now"
    )
    gateway: str | None = option(
        "URL", str, "look as soon as this OpenClaw gateway has news (token: OPENCLAW_GATEWAY_TOKEN)"
    )


def run(arguments: _Arguments) -> int:
    path = Path(arguments.path)
    if not (path.is_file() or path.is_dir()):
        raise BadInput(
            f"Cannot follow {shown(path)}: it is neither a file nor a folder. "
            "Check the path; for a pipe, use `reactor emit -`."
        )
    relax_garbage_collector()
    follower = run_async(_follow(arguments, path))
    refused = f", rejected {follower.rejected:,}" if follower.rejected else ""
    note(f"Stopped. Accepted {counted(follower.sent, 'signal')}{refused}.")
    return 0


async def _follow(arguments: _Arguments, path: Path) -> Follower:
    home, options = Home(), SourceOptions.of(arguments)

    stopped = asyncio.Event()
    async with connected(arguments) as client:
        on_stop_signals(stopped.set)
        file = PositionFile(home, home.space(arguments.space), path.absolute())
        with file.locked():
            position = await resume(client, file.load(), options, arguments.since)
            follower = Follower(client, path, options, file, position)
            if arguments.json:
                print_json({"path": shown(path), "since": position.since})
            else:
                since = f", since {clock(position.since)}" if position.since else ""
                say(f"Following {shown(path)}{since}. Ctrl-C stops it.")
            async with showing_life(client, follower, path):
                await _run_until(stopped, follower, arguments.gateway)
    return follower


async def _run_until(stopped: asyncio.Event, follower: Follower, gateway: str | None) -> None:
    async with Tasks() as tasks:
        running = tasks.spawn(follower.run())
        if gateway:
            from adapters.hosts.openclaw.gateway.probe import listen

            tasks.spawn(listen(gateway, os.environ.get("OPENCLAW_GATEWAY_TOKEN"), follower.wake))
        try:
            await tasks.run(stopped.wait())
        finally:
            follower.stop()
            await asyncio.wait([running], timeout=_GRACE_SECONDS)
