"""The interaction lock: while a person works with an agent, its duty loop claims nothing.

The file's modification time alone says whether it is held, so `touch` can hold it too. Its lines
name our holders, so that one who leaves knows whether anyone stays.
"""

import os
import re
import secrets
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import platformdirs
from filelock import FileLock

from omega.workspace.paths import INTERACTION_LOCK, printable
from reactor.fold.transitions import Refused

REFRESH_SECONDS = 10.0
EXPIRY_SECONDS = 60.0

_LOOK_SECONDS = 0.5
_SKEW_SECONDS = 2.0
_MAX_BYTES = 64 * 1024
_LINE = re.compile(rb"^reactor-hold (\S+) (\d{1,12})\n", re.MULTILINE)
_STRANGER = b"touched"
_OPEN_FLAGS = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


class Interacting(Refused):
    """The lock is held, so nothing was claimed."""

    def __init__(self, reason: str) -> None:
        super().__init__("paused")
        self.args = (f"{reason} Nothing is claimed until that ends.",)


class InteractionLock:
    def __init__(self, workspace: Path) -> None:
        self.path = workspace / INTERACTION_LOCK
        self.reason = f"A person holds the interaction lock, {printable(str(self.path))}."

    def is_held(self) -> bool:
        """Removes a lock that has expired. With no lock, it costs one system call."""
        age = self._age()
        if age is not None and abs(age) >= EXPIRY_SECONDS:
            with _one_at_a_time(), suppress(OSError):
                age = self._age()
                if age is not None and abs(age) >= EXPIRY_SECONDS:
                    self.path.unlink()
        return age is not None and abs(age) < EXPIRY_SECONDS

    def record(self, holder: bytes, *, stays: bool) -> None:
        """Adds, refreshes or removes one holder. The file goes with the last. Raises OSError."""
        with _one_at_a_time():
            age, now = self._age(), time.time()
            if age is None and not stays:
                return
            if age is None and os.path.lexists(self.path):
                raise OSError("something that is not a plain file has that name")
            with os.fdopen(os.open(self.path, _OPEN_FLAGS, 0o666), "r+b") as file:
                is_live = age is not None and abs(age) < EXPIRY_SECONDS
                content = file.read(_MAX_BYTES) if is_live else b""
                holders = _holders(content, os.fstat(file.fileno()).st_mtime if is_live else 0, now)
                holders.pop(holder, None)
                holders |= {holder: int(now)} if stays else {}
                file.seek(0)
                file.writelines(b"reactor-hold %b %d\n" % line for line in holders.items())
                file.write(_LINE.sub(b"", content))
                file.truncate()
            if not holders:
                self.path.unlink(missing_ok=True)
                return
            # So one holder's leaving does not lengthen the hold of another, who may have crashed.
            with suppress(PermissionError):
                os.utime(self.path, (now, max(holders.values())))

    def _age(self) -> float | None:
        """None if there is no such plain file. A time in the future is brought back to now."""
        try:
            status = self.path.lstat()
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        now = time.time()
        if status.st_mtime > now + _SKEW_SECONDS:
            with suppress(OSError):
                os.utime(self.path, (now, now))
                return 0.0
        return now - status.st_mtime


class Holder:
    """Holds the lock from a thread, so that a busy caller cannot let it expire."""

    def __init__(self, workspace: Path, warn: Callable[[str], object] = lambda _: None) -> None:
        self.lock = InteractionLock(workspace)
        self.problem: str | None = None
        """Why the lock could not be written, the last time that was tried."""
        self._warn = warn
        self._name = f"{os.getpid()}-{secrets.token_hex(4)}".encode()
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        self._refresh()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join()
        # A lock that cannot be removed expires.
        with suppress(OSError):
            self.lock.record(self._name, stays=False)

    def _keep(self) -> None:
        while not self._leaving.wait(_LOOK_SECONDS):
            # By the wall clock, which runs on while a laptop sleeps. `git clean` removes the file.
            is_due = abs(time.time() - self._refreshed) >= REFRESH_SECONDS
            if is_due or not self.lock.path.exists():
                self._refresh()

    def _refresh(self) -> None:
        self._refreshed, had_problem = time.time(), self.problem
        try:
            self.lock.record(self._name, stays=True)
            self.problem = None
        except OSError as error:
            self.problem = (
                f"Cannot write {printable(str(self.lock.path))}: {error.strerror or error}. "
                "Duty loops may still claim work; `reactor pause AGENT` stops them."
            )
            if not had_problem:
                self._warn(self.problem)


def _holders(content: bytes, modified: float, now: float) -> dict[bytes, int]:
    """When each live holder last refreshed. A later modification is some other program's hold."""
    holders = {name: int(stamp) for name, stamp in _LINE.findall(content)}
    if modified > max(holders.values(), default=0):
        holders[_STRANGER] = int(modified)
    return {n: at for n, at in holders.items() if -_SKEW_SECONDS <= now - at < EXPIRY_SECONDS}


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Among this user's processes. What a race with anyone else loses, the next look restores."""
    with ExitStack() as stack:
        with suppress(OSError):
            folder = platformdirs.user_state_path("signal-reactor")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "interaction.lock", timeout=1))
        yield
