"""Where the demo plays: a temporary home and workspace, and the processes that run in them."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from reactor.client.client import Client, connect
from reactor.obligation import Obligation
from signalstream.errors import ReactorError, Unavailable
from signalstream.reaper import tie, untie

_PATIENCE_SECONDS = 60
_REACTOR = [sys.executable, "-P", "-m", "adapters.cli"]


class OffScript(ReactorError):
    def __init__(self, expected: str, said: str = "") -> None:
        super().__init__(f"The demo stopped: it expected {expected}.\n{said[-2000:]}".strip())


def agent_command(name: str) -> list[str]:
    return [sys.executable, "-I", str(Path(__file__).with_name("agents.py")), name]


class Stage:
    client: Client
    started: dict[str, Any]
    """What the running reactor said of itself."""
    patience: asyncio.Timeout

    def __init__(self, folder: Path, stack: contextlib.AsyncExitStack) -> None:
        self.workspace = folder / "workspace"
        self._log, self._stack = folder / "stderr.log", stack
        self._connection = contextlib.AsyncExitStack()

    async def start_reactor(self) -> tuple["subprocess.Popen[bytes]", dict[str, Any]]:
        """The process, and what it said of itself once it was ready."""
        process = self.start_command("up", "--port", "0", "--json")
        assert process.stdout
        if not (line := await asyncio.to_thread(process.stdout.readline)):
            raise self.off_script("`reactor up` to start")
        self.client = await self._connection.enter_async_context(connect())
        self._stack.push_async_callback(self._connection.aclose)
        self.started = json.loads(line)
        return process, self.started

    async def kill(self, reactor: "subprocess.Popen[bytes]") -> None:
        await self._connection.aclose()
        reactor.kill()
        await asyncio.to_thread(reactor.wait)

    def start_duty(self, agent: str, *flags: str) -> "subprocess.Popen[bytes]":
        words = ["duty", agent, "--workspace", str(self.workspace), *flags]
        return self.start_command(*words, "--", *agent_command(agent))

    def start_command(self, *words: str) -> "subprocess.Popen[bytes]":
        return self.start([*_REACTOR, *words])

    def start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        tie(process.pid)
        self._stack.callback(_stop, process)
        return process

    async def finish(self, process: "subprocess.Popen[bytes]", stdin: bytes = b"") -> bytes:
        return (await asyncio.to_thread(process.communicate, stdin))[0]

    async def until(self, expected: str, holds: Callable[[Obligation], bool]) -> Obligation:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS / 4):
                while True:
                    if found := next(filter(holds, await self.client.queue(ended=True)), None):
                        return found
                    await asyncio.sleep(0.1)
        raise self.off_script(expected)

    def renew_patience(self) -> None:
        self.patience.reschedule(asyncio.get_running_loop().time() + _PATIENCE_SECONDS)

    def off_script(self, expected: str) -> OffScript:
        return OffScript(expected, self._log.read_text(errors="replace"))


@contextlib.asynccontextmanager
async def open_stage(policy: str) -> AsyncIterator[Stage]:
    """Takes over this process's environment, so that no setting of the user's plays a part."""
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reactor-demo-")))
        for name in [name for name in os.environ if name.startswith(("REACTOR_", "GIT_"))]:
            del os.environ[name]
        os.environ.update(REACTOR_HOME=str(folder / "home"), XDG_STATE_HOME=str(folder / "state"))
        stage = Stage(folder, stack)
        stage.workspace.mkdir()
        (folder / "home").mkdir()
        (folder / "home" / "reactor.toml").write_text(policy, encoding="utf-8")
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS) as stage.patience:
                yield stage
        except (TimeoutError, Unavailable):
            raise stage.off_script("the reactor and its agents to keep answering") from None


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    untie(process.pid)
