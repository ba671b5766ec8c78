"""One attempt's lock on a workspace, among all processes of this user on this machine."""

import asyncio
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import BaseFileLock

from omega.workspace.paths import Unverifiable
from omega.workspace.store import Store, try_lock
from signalstream.signals import Contract

_POLL_SECONDS = 0.02


class WorkspaceLock:
    """Attempts with a disk contract hold the workspace alone; the others share it.

    Everyone enters through the gate, and holds a file of its own while inside. Whoever must
    be alone keeps the gate, and waits for those inside to leave.
    """

    def __init__(
        self, store: Store | None, contract: Contract | None, obligation: str | None, confined: bool
    ) -> None:
        self.store = store
        self._is_alone = contract is not None and contract.needs_workspace
        self.confined = confined
        self.names = {obligation} if obligation else set()
        self.key = ""
        self._file_locks: list[BaseFileLock] = []

    async def __aenter__(self) -> Self:
        await self.acquire()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.release()

    async def acquire(self) -> None:
        """Wait for the workspace. Safe to cancel. Raises Unverifiable if it cannot be had."""
        if self.store is None or self._file_locks:
            return
        try:
            await self._enter(self.store)
        except BaseException as error:
            self._unlock()
            if isinstance(error, OSError):
                raise Unverifiable.from_os_error(error) from error
            raise

    async def release(self) -> None:
        """Give the workspace up. May be called from any task, and more than once."""
        self._unlock()

    async def detach(self, seconds: float) -> None:
        """Release, for an agent that works on after this process has gone.

        Until it is judged, or for `seconds`, other attempts know that they are not alone.
        """
        try:
            if self.store is not None and self._file_locks:
                await asyncio.to_thread(self._keep_open, self.store, seconds)
        except OSError as error:
            raise Unverifiable.from_os_error(error) from error
        finally:
            self._unlock()

    async def _enter(self, store: Store) -> None:
        await asyncio.to_thread(store.prepare)
        # Whoever waits at the gate holds the queue, so a busy loop cannot keep the others out.
        queue = await self._take(store.folder / "queue.lock")
        gate = await self._take(store.folder / "gate.lock")
        queue.release()
        inside = store.folder / "turns"
        while self._is_alone and any(store.is_held(lock.name) for lock in inside.iterdir()):
            await asyncio.sleep(_POLL_SECONDS)
        self.key = secrets.token_hex(8)
        await self._take(store.lock_file(self.key))
        if not self._is_alone:
            gate.release()
        await asyncio.to_thread(self._begin, store, self.key)

    async def _take(self, path: Path) -> BaseFileLock:
        while (lock := try_lock(path)) is None:
            await asyncio.sleep(_POLL_SECONDS)
        self._file_locks.append(lock)
        return lock

    def _begin(self, store: Store, key: str) -> None:
        with store.memory() as memory:
            store.observe(memory)
            memory.journal.begin(key, self.names)

    def _keep_open(self, store: Store, seconds: float) -> None:
        with store.memory() as memory:
            if attempt := memory.journal.attempts.get(self.key):
                attempt.open_until = time.time() + seconds

    def _unlock(self) -> None:
        if self.store is None or not self._file_locks:
            return
        while self._file_locks:
            self._file_locks.pop().release()
        if self.key:
            with suppress(OSError):
                self.store.lock_file(self.key).unlink()
