"""Keeps two servers off one store, even when the process that started the first is gone.

The server inherits the lock, so it is held for exactly as long as that server lives.
"""

import asyncio
import contextlib
import os
import signal
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

from signalstream.errors import ReactorError

if sys.platform != "win32":
    import fcntl

_PATIENCE_SECONDS = 3


@contextlib.asynccontextmanager
async def lock_store(folder: Path) -> AsyncIterator[int]:
    """Yield a locked descriptor to hand to the server. The caller must own the folder."""
    path = folder / "server.pid"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform != "win32":
            await _take(descriptor, path)
        yield descriptor
    finally:
        os.close(descriptor)


def record_holder(descriptor: int, pid: int) -> None:
    """Name the lock's holder. A fixed width overwrites in place, on a full disk too."""
    os.lseek(descriptor, 0, os.SEEK_SET)
    os.write(descriptor, b"%10d\n" % pid)


async def _take(descriptor: int, path: Path) -> None:
    if await _wait_for(descriptor):
        return
    # The holder has no owner, and has outlasted its reaper, which must have been killed too.
    for number in signal.SIGTERM, signal.SIGKILL:
        with contextlib.suppress(ValueError, OSError):
            pid = int(path.read_text())
            if pid > 1 and os.getsid(pid) == pid:
                os.kill(pid, number)
        if await _wait_for(descriptor):
            return
    raise ReactorError(
        f"An earlier nats-server still uses {path.parent} and could not be stopped. "
        f"End the process named in {path}, then try again."
    )


async def _wait_for(descriptor: int) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        await asyncio.sleep(0.01)
    return False
