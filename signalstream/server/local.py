"""A private `nats-server` that lives for as long as an `async with` block."""

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import structlog
from filelock import FileLock, Timeout

from signalstream.endpoint import Endpoint, load_endpoint, save_endpoint
from signalstream.errors import BadInput, ReactorError
from signalstream.private_file import write_private
from signalstream.server.binary import find_server, read_version
from signalstream.server.damage import refuse_damage, seal_all
from signalstream.server.process import ServerProcess
from signalstream.server.store_lock import lock_store

# Left alone, the server caps its store at three quarters of the disk that is free when it starts,
# not counting what it already holds: a restart on a fuller disk would then refuse every write.
# This cap is out of reach, so the disk itself is the only limit.
_STORE_LIMIT_BYTES = 2**60

log = structlog.get_logger()

_ANY_PORT = -1  # The server binds a free one itself, so nobody can take it in between.
_START_SECONDS = 300  # It reads its whole store first.
_OWNER_WAIT_SECONDS = 2
_SAME_PORT_TRIES = 8
_FIRST_BACKOFF_SECONDS = 0.05
_LAST_BACKOFF_SECONDS = 5.0
_STEADY_SECONDS = 1.0


def render_config(token: str) -> str:
    """The settings for a server that runs inside its folder, so that no path needs quoting."""
    return f"""\
# Written by Signal Reactor at each start; edits are lost.
host: "127.0.0.1"
authorization {{
  token: "{token}"
  timeout: 10
}}
jetstream {{
  store_dir: "."
  max_file_store: {_STORE_LIMIT_BYTES}
  sync_interval: always
}}
"""


class LocalServer:
    """A supervised JetStream server on loopback, storing everything under `folder`.

    `endpoint`, `version` and `pid` describe the running server. `on_start` is called after every
    start, restarts included. `binary` defaults to what `find_server` finds.
    """

    endpoint: Endpoint
    version: str
    pid: int

    def __init__(
        self,
        folder: Path,
        on_start: Callable[[Endpoint], None] | None = None,
        *,
        binary: Path | None = None,
    ) -> None:
        self._folder = folder.absolute()
        self._on_start = on_start
        self._binary = binary.absolute() if binary else None
        self._log_path = self._folder / "server.log"
        self._config_path = self._folder / "server.conf"
        self._endpoint_path = self._folder / "endpoint.json"
        self._process: ServerProcess | None = None
        self._cleanup = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as cleanup:
            try:
                cleanup.callback((await self._own_folder()).release)
                cleanup.push_async_callback(self._stop_and_seal)
                self._port, self._token = self._recall()
                await self._start(same_port_tries=1)
            except OSError as error:
                raise ReactorError(
                    f"Cannot start nats-server in {self._folder}: {error}. "
                    "Check that the folder is writable and its disk has room."
                ) from error
            self._announce()
            cleanup.push_async_callback(_cancel, asyncio.create_task(self._supervise()))
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def _own_folder(self) -> FileLock:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self._folder / "owner.lock", thread_local=False)
        # An owner that was killed a moment ago may not have let go yet.
        deadline = time.monotonic() + _OWNER_WAIT_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(Timeout):
                lock.acquire(blocking=False)
                return lock
            await asyncio.sleep(0.02)
        raise ReactorError(
            f"Another process already runs a nats-server in {self._folder}. "
            "Stop it first, or use another folder."
        )

    def _saved(self) -> Endpoint | None:
        try:
            return load_endpoint(self._endpoint_path)
        except BadInput:
            return None

    def _recall(self) -> tuple[int, str]:
        """The last run's port and token, so that its clients can reconnect; else new ones."""
        saved = self._saved()
        # A copy of the folder must not take the original's place, nor let its clients in.
        owner, inode = self._folder / "inode", str(self._folder.stat().st_ino).encode()
        known = owner.read_bytes() if owner.exists() else None
        if known != inode:
            if known:
                saved = None
                self._endpoint_path.unlink(missing_ok=True)
            write_private(owner, inode)
        if saved and re.fullmatch(r"[0-9a-f]{64}", token := saved.token or ""):
            port = re.fullmatch(r"nats://127\.0\.0\.1:([1-9]\d{0,4})", saved.shown)
            return int(port[1]) if port else _ANY_PORT, token
        return _ANY_PORT, secrets.token_hex(32)

    async def _start(self, same_port_tries: int) -> None:
        binary = await self._configure()
        for tried, port in enumerate([self._port] * same_port_tries + [_ANY_PORT]):
            if tried and port != _ANY_PORT:
                await asyncio.sleep(0.2)
            process = await self._launch(binary, port)
            if not (process.ended.is_set() and process.port_refused):
                break
        if process.ended.is_set() or process.port is None:
            raise ReactorError(
                f"nats-server {self.version} did not start: {process.cause}. "
                f"Its log is {self._log_path}."
            )
        self.pid, self._port = process.pid, process.port
        self.endpoint = Endpoint((f"nats://127.0.0.1:{process.port}",), token=self._token)
        if self._saved() != self.endpoint:
            save_endpoint(self._endpoint_path, self.endpoint)

    async def _configure(self) -> Path:
        """Write the settings for the binary as it is now: it may be upgraded between starts."""
        binary = self._binary or await asyncio.to_thread(find_server, log.info)
        version = await asyncio.to_thread(read_version, binary)
        self.version = ".".join(map(str, version))
        config = render_config(self._token).encode()
        # Unchanged files are left alone, so that a full disk does not prevent a start.
        if not self._config_path.exists() or self._config_path.read_bytes() != config:
            write_private(self._config_path, config)
        return binary

    async def _launch(self, binary: Path, port: int) -> ServerProcess:
        await self._stop()
        command = [str(binary), "--config", str(self._config_path), "--port", str(port)]
        async with lock_store(self._folder) as lock:
            await asyncio.to_thread(refuse_damage, self._folder)
            self._process = ServerProcess(command, self._log_path, lock, self._token)
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._process.settled.wait()
        except TimeoutError:
            raise ReactorError(
                f"nats-server was not ready after {_START_SECONDS} seconds. "
                f"Its log is {self._log_path}."
            ) from None
        return self._process

    def _announce(self) -> None:
        log.info("server_started", url=self.endpoint.shown, version=self.version, pid=self.pid)
        if self._on_start:
            self._on_start(self.endpoint)

    async def _supervise(self) -> None:
        backoff = _FIRST_BACKOFF_SECONDS
        while self._process:
            started = time.monotonic()
            await self._process.ended.wait()
            log.warning("server_died", cause=self._process.cause, log=str(self._log_path))
            if time.monotonic() - started > _STEADY_SECONDS:
                backoff = _FIRST_BACKOFF_SECONDS
            backoff = await self._restart(backoff)
            try:
                self._announce()
            except Exception as error:  # The caller's trouble must not end the supervision.
                log.error("server_announcement_failed", cause=str(error))

    async def _restart(self, backoff: float) -> float:
        """Try until the server runs, and return the pause due before any next try."""
        while True:
            await asyncio.sleep(backoff)
            backoff = min(backoff * 2, _LAST_BACKOFF_SECONDS)
            try:
                await self._start(_SAME_PORT_TRIES)
            except (ReactorError, OSError) as error:
                log.error("server_restart_failed", cause=str(error), retry_in_seconds=backoff)
            else:
                return backoff

    async def _stop_and_seal(self) -> None:
        await self._stop()
        if self._process:
            await asyncio.to_thread(seal_all, self._folder)

    async def _stop(self) -> None:
        if self._process:
            await self._process.stop()


async def _cancel(task: asyncio.Task[None]) -> None:
    # Before Python 3.12, `wait_for` can swallow a cancellation that arrives with its result.
    while task.cancel():
        await asyncio.wait([task], timeout=0.1)
