"""File work on the route `sessions_spawn`: run in a private copy, judge there, then apply."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeVar

import structlog
from msgspec.structs import replace

from duty_loop.attempt import Attempt
from duty_loop.runners import Agent, Runner, run_agent
from omega.routing import NOT_COPIED
from omega.validator import Unverifiable, Validator
from omega.workspace import rulings
from omega.workspace.isolation.copy import PrivateCopy, copies_in
from omega.workspace.isolation.copy_rules import (
    end_turn,
    stand_in_store,
    why_not_copied,
    with_relative_targets,
)
from omega.workspace.lock import WorkspaceTurn
from omega.workspace.marks import digest
from omega.workspace.paths import printable
from omega.workspace.store import Store
from omega.workspace.targets import targets_of
from reactor.attempt_logs import prune_logs
from reactor.client.client import Client
from reactor.client.queue import QueueClient
from reactor.fold.transitions import Refused
from reactor.obligation import FINAL, Obligation
from signalstream.entries import Renewal, Report, Verdict
from signalstream.errors import NotFound, ReactorError
from signalstream.signals import Contract

T = TypeVar("T")

logger = structlog.get_logger()

_TIDY_SECONDS = 60
_ALONE = Contract(protected=["."])


class IsolatedRun:
    def __init__(
        self,
        queue_client: QueueClient,
        obligation: Obligation,
        validator: Validator,
        store: Store,
        name: str,
    ) -> None:
        self._queue_client, self._obligation = queue_client, obligation
        self._validator, self._store = validator, store
        targets = targets_of(store.root, obligation.contract or Contract())
        self.copy = PrivateCopy(store, name, {target.name for target in targets})
        self.displaced: list[str] = []
        self.conflicts: list[str] = []
        self.is_applied = False

    @property
    def briefing(self) -> str:
        told = (
            f"Work in {printable(str(self.copy.root))}, a private copy of the workspace that "
            "holds any earlier attempt's edits. They are applied once the work is accepted. If "
            "you cannot reach the copy, work in the workspace itself."
        )
        if self.displaced:
            kept = printable(str(self.copy.unapplied))
            told += f" Newer edits replaced yours in {_some(self.displaced)}; yours are in {kept}."
        return told

    async def judge(self, *, contract: Contract | None, **attempt: Any) -> Verdict:
        # The agent may have written to the workspace itself, and that is its work too.
        self.conflicts = await _to_its_end(self.copy.take_in)
        if self.conflicts:
            return self._conflict()
        # Before the checks run: what they write in the copy stays there.
        edits = await _to_its_end(self.copy.edits)
        stand_in = await _to_its_end(lambda: stand_in_store(self._store, self.copy, edits))
        contract = contract and with_relative_targets(self._store.root, contract)
        verdict = await self._validator.on(stand_in).judge(contract=contract, **attempt)
        if verdict.rule == rulings.DISCARDED:
            await _to_its_end(lambda: self.copy.restore(stand_in.discarded))
        return await self._apply(verdict, edits) if verdict.outcome == "accepted" else verdict

    async def _apply(self, verdict: Verdict, edits: list[str]) -> Verdict:
        """An accepted verdict stands only once it holds in the workspace.

        Raises Refused on a lost lease.
        """
        await self._renew()
        try:
            self.conflicts = await _to_its_end(lambda: self.copy.apply(edits))
            if self.conflicts:
                return self._conflict()
            verdict = await self._validator.confirm(verdict)
            if verdict.outcome != "accepted":
                return verdict
            await self._renew()
            kept = await _to_its_end(self.copy.finish)
        finally:
            await _to_its_end(self.copy.roll_back)
        self.is_applied = True
        return replace(verdict, receipt=(verdict.receipt or {}) | kept)

    async def _renew(self) -> None:
        work = self._obligation
        renewal = Renewal(agent=work.agent, obligation=work.id, fence=work.fence)
        if refusal := (await self._queue_client.submit(renewal)).result.refusal:
            raise Refused(refusal)

    def end(self, turn: WorkspaceTurn) -> None:
        end_turn(self._store, turn.key, accepted=self.is_applied, conflicts=self.conflicts)
        if self.is_applied:
            self.copy.discard(keep_edits=False)

    def _conflict(self) -> Verdict:
        return rulings.unverifiable(
            "newer_edit",
            f"{_some(self.conflicts)} changed both in the workspace and in the private copy, so "
            f"nothing was applied. The attempt's edits are in {printable(str(self.copy.root))}. "
            "Requeue the work to have it redone on top of the newer edit.",
        )


async def run_isolated(attempt: Attempt, agent: Agent, queue_client: QueueClient) -> Report:
    """Runs the agent in a copy, or in the workspace if none can be made."""
    context, obligation, validator = attempt.context, attempt.obligation, attempt.validator
    store, contract, baseline = attempt.turn.store, obligation.contract, attempt.baseline or {}
    movable = not isinstance(agent, Runner) or agent.can_work_in_copy
    seconds = attempt.grant.timeout_seconds
    if store is None or contract is None:
        raise ValueError("only work with a disk contract has a private copy")
    # Named after the baseline, which a delegated child shares.
    name = digest(repr(baseline.get("names")).encode())[:16]
    run, checks = (
        IsolatedRun(queue_client, obligation, validator, store, name),
        validator.checks(contract),
    )
    try:
        obstacle = None if movable else "the command names a path above it"
        obstacle = obstacle or await asyncio.to_thread(why_not_copied, store, contract, checks)
        if obstacle is None:
            run.displaced = await _to_its_end(lambda: run.copy.open(obligation.id))
    except OSError as error:
        obstacle = Unverifiable.from_os_error(error).detail
    if obstacle:
        logger.warning("workspace_not_copied", obligation=obligation.id, why=obstacle)
        context.routing = NOT_COPIED
        return await attempt.answer(await run_agent(agent, context, seconds))
    context.workspace, context.briefing = run.copy.root, run.briefing
    try:
        return await attempt.answer(await run_agent(agent, context, seconds), run.judge)
    except OSError as error:
        raise Unverifiable.from_os_error(error) from error
    except asyncio.CancelledError:
        with contextlib.suppress(OSError):
            attempt.copy_edits = await _to_its_end(run.copy.edits)
        raise
    finally:
        # What is applied stays so, even if the journal cannot be told.
        with contextlib.suppress(OSError):
            await _to_its_end(lambda: run.end(attempt.turn))


async def tidy(client: Client, validator: Validator) -> None:
    """Remove old logs and the copies of ended work, and undo what a crash left half applied."""
    await asyncio.to_thread(prune_logs, client.home)
    turn = validator.turn(_ALONE, "tidying")
    for copy in copies_in(turn.store) if turn.store else []:
        try:
            if copy.is_half_applied or await _is_over(client, copy):
                async with turn:
                    await _to_its_end(copy.roll_back)
                    if await _is_over(client, copy):
                        await _to_its_end(partial(copy.discard, keep_edits=True))
        except (OSError, ReactorError) as error:
            logger.warning("copy_not_removed", folder=str(copy.folder), error=str(error))


async def keep_tidy(client: Client, validator: Validator) -> NoReturn:
    while True:
        await tidy(client, validator)
        await asyncio.sleep(_TIDY_SECONDS)


async def _is_over(client: Client, copy: PrivateCopy) -> bool:
    if (obligation := copy.obligation) is None:
        return True
    try:
        return (await client.obligation(obligation)).state in FINAL
    except NotFound:  # Another reactor may share the workspace.
        return copy.is_abandoned


async def _to_its_end(work: Callable[[], T]) -> T:
    """A thread cannot be cancelled, and the turn must not be given up while one still writes."""
    thread = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread])
        raise


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - 10} more" if len(paths) > 10 else ""
    return ", ".join(repr(printable(path)) for path in paths[:10]) + more
