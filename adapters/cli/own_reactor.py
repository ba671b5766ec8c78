"""A reactor for a command that needs one: the home's, or else one that ends with the command."""

import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from adapters.cli.arguments import CommonArguments, option
from adapters.cli.connection import connected
from adapters.terminal.output import note, warn
from reactor.home import Home, given_endpoint
from signalstream.errors import Unavailable
from signalstream.reaper import tie, untie
from signalstream.redaction import end_of
from signalstream.server import find_server
from signalstream.server.binary import read_version, weakness

_LOOK_SECONDS = 1.0
_STOP_SECONDS = 30


class ReactorArguments(CommonArguments):
    policy: Path | None = option("FILE", Path, "default: reactor.toml in the home")


class OwnReactor:
    """It is a process apart, since `up` sets a umask that the agents' files must not inherit."""

    def __init__(self, arguments: ReactorArguments) -> None:
        self._arguments, self._home = arguments, Home()
        self._process: subprocess.Popen[bytes] | None = None
        self.link: str | None = None
        """To the dashboard of one that was started here. It logs in once."""

    async def ensure(self) -> None:
        if self._process and self._process.poll() is None:
            return
        await self.stop()
        if not (self._home.is_occupied() or await self._answers_elsewhere()):
            await self._start()

    async def keep(self) -> None:
        """Whoever started the reactor that is in use may end before this command does."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with contextlib.suppress(Unavailable):
                await self.ensure()

    async def stop(self) -> None:
        if process := self._process:
            process.terminate()
            try:
                await asyncio.to_thread(process.communicate, timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
            untie(process.pid)
            self._process = None

    async def _answers_elsewhere(self) -> bool:
        if given_endpoint(self._arguments.nats) is None:
            return False
        with contextlib.suppress(Unavailable):
            async with connected(self._arguments) as client:
                return bool(await client.policy())
        return False

    async def _start(self) -> None:
        given = {name: getattr(self._arguments, name) for name in ("nats", "space", "policy")}
        if given_endpoint(given["nats"]) is None:
            version = read_version(find_server(note))
            if weak := weakness(version, is_own=True):
                warn(" ".join(weak))
        flags = [f"--{name}={value}" for name, value in given.items() if value]
        with tempfile.TemporaryFile() as said:
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "adapters.cli", "up", "--json", *flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=said,
                start_new_session=True,
            )
            tie(process.pid)
            assert process.stdout
            if line := await asyncio.to_thread(process.stdout.readline):
                self.link = json.loads(line)["dashboard"]
            elif not self._home.is_occupied():  # Otherwise another command was quicker.
                said.seek(0)
                cause = said.read().decode(errors="replace").rpartition("error: ")[2].strip()
                raise Unavailable(f"The reactor did not start. {end_of(cause, 2000)}")


@contextlib.asynccontextmanager
async def running_reactor(arguments: ReactorArguments) -> AsyncIterator[OwnReactor]:
    reactor, keeping = OwnReactor(arguments), None
    try:
        await reactor.ensure()
        keeping = asyncio.create_task(reactor.keep())
        yield reactor
    finally:
        if keeping:
            keeping.cancel()
        await reactor.stop()
