"""What a loop does between attempts: it lands work that waited, and prunes what has ended."""

import asyncio
import os
import time
from pathlib import Path
from typing import NoReturn

import structlog

from duty_loop.interaction_lock import InteractionLock
from omega.workspace.branches.branch import Branch, branches_in, file_of
from omega.workspace.branches.file_writes import status_of
from omega.workspace.branches.landing import land_accepted, land_attested
from omega.workspace.branches.project import Project, folder_of
from omega.workspace.branches.pruning import forget, prune, set_private_copies_aside
from omega.workspace.branches.waiting import BriefLock, to_its_end
from omega.workspace.store import KEPT_SECONDS, Store
from reactor.attempt_logs import drop_erased_logs, prune_logs
from reactor.client.client import Client
from reactor.obligation import FINAL
from signalstream.errors import NotFound, ReactorError

logger = structlog.get_logger()

_TIDY_SECONDS = 60
_WAITING_SECONDS = 2


class Tidier:
    def __init__(self, client: Client, workspace: Path | None) -> None:
        self._client = client
        self._workspace = workspace and Path(os.path.realpath(workspace))
        self._tried: dict[str, object] = {}
        """For each branch that waits, how things stood when it last could not land."""

    async def keep(self) -> NoReturn:
        while True:
            await self.tidy()
            for _ in range(_TIDY_SECONDS // _WAITING_SECONDS):
                await asyncio.sleep(_WAITING_SECONDS)
                await self.tidy(only_waiting=True)

    async def tidy(self, *, only_waiting: bool = False) -> None:
        if not only_waiting:
            await asyncio.to_thread(prune_logs, self._client.home)
            for erasure in await self._client.session.forgotten.erasures():
                await asyncio.to_thread(drop_erased_logs, self._client.home, erasure)
        if self._workspace is None:
            return
        try:
            await self._tidy(self._workspace, only_waiting)
        except (OSError, ReactorError) as error:
            logger.warning("not_tidied", workspace=str(self._workspace), error=str(error))

    async def _tidy(self, workspace: Path, only_waiting: bool) -> None:
        if not only_waiting and any(((store := Store(workspace)).folder / "copies").glob("*")):
            async with BriefLock(workspace):
                for folder in await to_its_end(set_private_copies_aside, store):
                    logger.warning("private_copy_kept", folder=str(folder))
        branches = await asyncio.to_thread(list, branches_in(folder_of(workspace)))
        if only_waiting:
            branches = [branch for branch in branches if branch.stage in ("waiting", "landing")]
        if not branches and (only_waiting or not folder_of(workspace).exists()):
            return
        project = await to_its_end(Project, workspace)
        unmet = [branch.obligation for branch in branches if await self._settle(project, branch)]
        if not only_waiting:
            await to_its_end(prune, project, unmet)

    async def _settle(self, project: Project, branch: Branch) -> bool:
        """Returns whether its obligation has ended without it."""
        try:
            if branch.home != os.path.realpath(self._client.home.path):
                raise NotFound("Another reactor shares the workspace.")
            obligation = await self._client.obligation(branch.obligation)
        except NotFound:
            age = time.time() - file_of(project, branch.obligation).stat().st_mtime
            is_gone = not Path(branch.home).exists() and age > KEPT_SECONDS
            return is_gone and branch.stage not in ("waiting", "landing")
        if obligation.state not in FINAL:
            return False
        if branch.stage == "landed":
            await to_its_end(forget, project, branch)
        elif branch.stage == "landing" or (branch.stage, obligation.state) == _TO_LAND:
            await self._land(project, branch)
        elif obligation.evidence == "attested" and not obligation.delegated_to:
            await land_attested(self._client.home.path, branch.obligation)
        else:
            return True
        return False

    async def _land(self, project: Project, branch: Branch) -> None:
        if InteractionLock(project.workspace).is_held():
            return
        signs = await to_its_end(_signs, project, branch)
        if self._tried.get(branch.obligation) != signs:
            self._tried[branch.obligation] = signs
            await land_accepted(project, branch)
            if branch.stage == "landed":
                self._tried.clear()  # Others may have waited for it.
                logger.info("landed", obligation=branch.obligation)


_TO_LAND = ("waiting", "completed")


def _signs(project: Project, branch: Branch) -> object:
    """They change when what was in the way may have gone, and else every ten minutes."""
    places = [project.top / path for path in project.trees.changes(branch.base, branch.result)]
    places += [project.git_folder / name for name in ("index", "HEAD", "logs/HEAD")]
    return [*map(status_of, places), project.under_way(), time.time() // 600]
