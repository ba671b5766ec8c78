"""One run of `nats-server`: its process and its output."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from signalstream import reaper
from signalstream.redaction import mask_value
from signalstream.server.store_lock import record_holder

_LOG_LIMIT_BYTES = 1 << 20
_STOP_SECONDS = 5
_LISTENING = re.compile(r"Listening for client connections on 127\.0\.0\.1:(\d+)")

# Holds the server back until it is tied to this process; if we die first, it never starts.
_GATE = ["/bin/sh", "-c", 'read -r go && exec "$@"', "nats-server"]


class ServerProcess:
    """Starts the server at once. A thread follows its output, so a busy loop never blocks it."""

    def __init__(self, command: list[str], log_path: Path, lock: int, secret: str) -> None:
        self.port: int | None = None
        self.ended = asyncio.Event()
        self.settled = asyncio.Event()  # It accepts clients, or has ended.
        self._loop = asyncio.get_running_loop()
        self._log_path = log_path
        self._secret = secret
        self._complaints: list[str] = []
        reading, writing = os.pipe()
        try:
            self._process = _spawn(command, log_path.parent, writing, keep=(lock, reading))
        except BaseException:
            os.close(reading)
            raise
        finally:
            os.close(writing)
        self.pid = self._process.pid
        threading.Thread(target=self._follow, args=[reading], name="nats-log", daemon=True).start()
        assert self._process.stdin is not None
        with self._process.stdin as gate:
            reaper.tie(self.pid)
            record_holder(lock, self.pid)
            gate.write(b"\n")

    async def stop(self) -> None:
        """Ask the server to finish its writes and exit; kill it if it does not."""
        self._process.terminate()
        if sys.platform != "win32":
            self._process.send_signal(signal.SIGCONT)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_STOP_SECONDS):
                    await self.ended.wait()
        finally:
            self.kill()
        await self.ended.wait()

    def kill(self) -> None:
        self._process.kill()

    @property
    def cause(self) -> str:
        """Why it ended, in the server's own words where it left any."""
        code = self._process.returncode or 0
        if code < 0:
            return f"killed by signal {-code}"
        return "; ".join(self._complaints) or f"exit status {code}"

    @property
    def port_refused(self) -> bool:
        return "Error listening on port" in self.cause

    def _follow(self, reading: int) -> None:
        with os.fdopen(reading, encoding="utf-8", errors="replace") as output:
            for raw in output:
                line = mask_value(raw, self._secret).rstrip()
                # Bad settings and panics are printed bare, with the cause on top.
                fatal = "[FTL] " in line or (line and not line.startswith("["))
                if fatal and len(self._complaints) < 2:
                    self._complaints.append(line.rpartition("[FTL] ")[2])
                _append_to_log(self._log_path, line)
                if self.port is None and (listening := _LISTENING.search(line)):
                    self.port = int(listening[1])
                    self._on_loop(self.settled.set)
        self._process.wait()
        reaper.untie(self.pid)
        self._on_loop(self.ended.set)
        self._on_loop(self.settled.set)

    def _on_loop(self, callback: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(callback)


def _spawn(
    command: list[str], folder: Path, output: int, keep: tuple[int, ...]
) -> subprocess.Popen[bytes]:
    """Start `command` out of reach of the terminal's Ctrl-C.

    It keeps the reading end of its own output too: if we die, its next log line would otherwise
    kill it with SIGPIPE, half way through an orderly shutdown.
    """
    posix = sys.platform != "win32"
    return subprocess.Popen(
        [*_GATE, *command] if posix else command,
        bufsize=0,
        cwd=folder,
        # Idle Go threads spin, on cores that the reactor and the duty loops need.
        env={"GOMAXPROCS": str(max((os.cpu_count() or 1) // 2, 1))} | dict(os.environ),
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        pass_fds=keep if posix else (),
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _append_to_log(path: Path, line: str) -> None:
    """Keep the newest lines in two bounded files. A full disk costs log lines, and nothing else."""
    with contextlib.suppress(OSError):
        with path.open("a", encoding="utf-8") as log:
            log.write(line + "\n")
            size = log.tell()
        if size > _LOG_LIMIT_BYTES:
            path.replace(path.with_suffix(".log.1"))
