"""Waiting for the workspace, and for the threads that write to it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from omega.workspace.branches.project import Project
from omega.workspace.lock import WorkspaceLock
from omega.workspace.store import Store, try_lock
from signalstream.signals import Contract

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_ALONE = Contract(protected=["."])
_POLL_SECONDS = 0.005


class BriefLock(WorkspaceLock):
    """Keeps work in place out while the workspace is read or written. It scans nothing."""

    def __init__(self, workspace: Path) -> None:
        super().__init__(Store(workspace), _ALONE, None, True)

    def _begin(self, store: Store, key: str) -> None:
        """Only a landing concerns the journal."""

    def journaled(self, obligation: str, write: Callable[[], T]) -> T:
        """Tells work in place, if there has been any, that these changes are accepted work's."""
        store = self.store
        if store is None or not store.memory_file.exists():
            return write()
        with store.memory() as memory:
            store.observe(memory)
            memory.journal.begin(self.key, {obligation})
            written = write()
            store.observe(memory)
            memory.journal.attempts[self.key].open = False
            memory.journal.accept(memory.journal.position, {obligation}, set())
        return written


@asynccontextmanager
async def landing_lock(project: Project) -> AsyncIterator[None]:
    """Work lands one piece at a time, among all processes."""
    while (lock := try_lock(project.folder / "landing.lock")) is None:
        await asyncio.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


async def to_its_end(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """A thread cannot be cancelled, and no lock may be given up while one still writes."""
    thread = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread])
        thread.exception()
        raise
