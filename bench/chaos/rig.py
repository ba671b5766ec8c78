"""The processes under test, kept running as a service manager would keep them."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Self

from reactor.home import Home

REACTOR = [sys.executable, "-m", "adapters.cli"]
ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 60
_NO_REACTOR = 3
_POLICY = """\
[policy]
lease = "2s"
retry_backoff = "0s"
max_attempts = 1000
budget = 1000000

[agents.acker]
max_attempts = 2

[agents.liar]
max_attempts = 2
"""


class Failure(Exception):
    """The product did not do what a fault should make it do."""


async def until(probe: Callable[[], object], what: str) -> None:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not probe():
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise Failure(f"waited {PATIENCE_SECONDS} s in vain for {what}") from None


class Member:
    """One process, started again whenever it ends. Its first line of output means ready."""

    def __init__(self, name: str, command: list[str], rig: "Rig") -> None:
        self.name, self.command, self.is_ready = name, command, False
        self.log = rig.folder / f"{name}.log"
        self.exits: list[int] = []
        """The codes with which it ended unasked."""
        self.environment = dict(rig.environment)
        self._process: asyncio.subprocess.Process | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._is_wanted = False

    def start(self) -> None:
        self._is_wanted = True
        self._keeper = asyncio.create_task(self._keep())

    async def ready(self) -> None:
        await until(lambda: self.is_ready, f"{self.name} to start")

    def send(self, number: signal.Signals) -> bool:
        if self._process is None or self._process.returncode is not None:
            return False
        with contextlib.suppress(ProcessLookupError):
            # Not `send_signal`, which would reap the process behind asyncio's back.
            os.kill(self._process.pid, number)
        if number == signal.SIGKILL:
            self._process, self.is_ready = None, False
        return True

    async def stop(self, number: signal.Signals = signal.SIGKILL) -> None:
        self._is_wanted = False
        await until(lambda: self._has_ended() or self.send(number), f"{self.name} to appear")
        await until(self._has_ended, f"{self.name} to stop")

    def _has_ended(self) -> bool:
        return self._keeper is None or self._keeper.done()

    async def _keep(self) -> None:
        while self._is_wanted:
            with self.log.open("ab", buffering=0) as log:
                self._process = process = await asyncio.create_subprocess_exec(
                    *self.command, stdin=DEVNULL, stdout=PIPE, stderr=log, env=self.environment
                )
                assert process.stdout
                async for line in process.stdout:
                    self.is_ready |= self._process is process and line.startswith(b"{")
                    log.write(line)
            code = await process.wait()
            self.is_ready = False
            if self._process is process and self._is_wanted:
                self.exits.append(code)
                await asyncio.sleep(0.5)


class Rig:
    """A home, its reactor and rival duty loops. Journals and logs are kept outside the home."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, Home(folder / "home")
        self.journal, self.workspace = folder / "runs.jsonl", folder / "workspace"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("REACTOR_")}
        self.environment |= {
            "REACTOR_HOME": str(self.home.path),
            "XDG_STATE_HOME": str(folder / "state"),
            "PYTHONPATH": str(ROOT),
        }
        self.members: list[Member] = []
        self.reactor = self._add("reactor", [*REACTOR, "up", "--json", "--port", "0"])
        self.loops: list[Member] = []

    async def __aenter__(self) -> Self:
        for folder in (self.home.path, self.workspace):
            folder.mkdir(parents=True, exist_ok=True)
        self.home.policy_file.write_text(_POLICY)
        self.journal.touch()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(member.stop() for member in self.members[1:]))
        await self.reactor.stop(signal.SIGTERM)

    async def start_reactor(self) -> None:
        self.reactor.start()
        await self.reactor.ready()

    async def start_loops(self) -> None:
        handlers = [("solver", "honest")] * 2 + [("solver", "acker"), ("acker", "acker")]
        commands = [("writer", "honest")] * 2 + [("writer", "liar"), ("liar", "liar")]
        self.loops += [self.handler_loop(*pair) for pair in handlers]
        self.loops += [self._command_loop(*pair) for pair in commands]
        for loop in self.loops:
            loop.start()
        await asyncio.gather(*(loop.ready() for loop in self.loops))

    def handler_loop(self, agent: str, manner: str) -> Member:
        command = [sys.executable, "-m", "bench.chaos.handlers", agent, manner, str(self.journal)]
        return self._add(f"{agent}-{manner}-{len(self.members)}", command)

    async def run(self, *words: str) -> tuple[int, str]:
        """The exit code and output of one `reactor` command."""
        process = await asyncio.create_subprocess_exec(
            *REACTOR, *words, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=self.environment
        )
        try:
            said = await asyncio.wait_for(process.communicate(), PATIENCE_SECONDS)
        except TimeoutError:
            process.kill()
            raise Failure(f"`reactor {' '.join(words)}` did not end") from None
        return await process.wait(), " ".join(b" ".join(said).decode().split())

    def crashes(self) -> list[str]:
        """A loop that starts while no reactor runs may say so and exit; nothing else may."""
        found = []
        for member in self.members:
            codes = [code for code in member.exits if code != _NO_REACTOR or member is self.reactor]
            if codes:
                found.append(f"{member.name} exited by itself, with {codes}")
            if member.log.exists() and b"Traceback" in member.log.read_bytes():
                found.append(f"{member.name} printed a traceback")
        return found

    def _command_loop(self, agent: str, manner: str) -> Member:
        script = ["sh", str(Path(__file__).with_name("agent.sh")), manner, str(self.journal)]
        command = [*REACTOR, "duty", agent, "--json", "--workspace", str(self.workspace)]
        return self._add(f"{agent}-{manner}-{len(self.members)}", [*command, "--", *script])

    def _add(self, name: str, command: list[str]) -> Member:
        self.members.append(Member(name, command, self))
        return self.members[-1]
