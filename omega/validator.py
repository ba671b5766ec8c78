"""OMEGA's validator: holds a workspace's locks and baselines, and has each attempt judged."""

import asyncio
import copy
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from omega.checks import Check
from omega.judge import (
    SecondJudge,
    Submission,
    conversation,
    decide_on_words,
    is_close_call,
    with_opinion,
)
from omega.judging import AttemptJudging, ConversationJudging
from omega.replies import Reading
from omega.run import Earlier, Run
from omega.workspace import earlier_checks, rulings
from omega.workspace.baseline import VERSIONS, read_baseline, take_baseline, uncovered, widened
from omega.workspace.check_runs import run_all_in, run_in
from omega.workspace.inspection import Inspector
from omega.workspace.lock import WorkspaceLock
from omega.workspace.paths import Unverifiable
from omega.workspace.store import Store
from signalstream.entries import Diff, Verdict
from signalstream.redaction import mask_output
from signalstream.signals import Contract

__all__ = ["Unverifiable", "Validator", "WorkspaceLock", "without_environment"]

_NO_CONTRACT = Contract()
_FAILING = "failing_checks"


class Validator:
    """Judges the attempts made in one workspace, or in none.

    async with validator.lock(contract, obligation_id) as lock:
        baseline = logged_baseline or await validator.baseline(contract, lock=lock)
        run = Run(await agent())
        verdict = await validator.judge(run=run, baseline=baseline, lock=lock, ...)
    """

    def __init__(
        self,
        workspace: Path | None,
        checks: Mapping[str, Check],
        *,
        apart: str | None = None,
        leeway: conversation.Leeway | None = None,
    ) -> None:
        """`apart` names locks and a journal of its own, for judging inside another attempt.

        `leeway` says that a person waits, and that the contract was not written for this
        request. So no check runs before the work, or for a turn that only talks.
        """
        self._leeway = leeway
        self._store = None if workspace is None else Store(Path(os.path.realpath(workspace)), apart)
        self._checks = dict(checks)

    def lock(
        self, contract: Contract | None, obligation: str | None = None, *, confined: bool = False
    ) -> WorkspaceLock:
        """The hold on the workspace, to keep from before the baseline until after the verdict.

        `obligation` keeps a retry's edits this work's own even if the retry crashes. `confined`
        says that the agent only runs under a lock, so edits at other times earn it no credit.
        """
        return WorkspaceLock(self._store, contract, obligation, confined)

    def on(self, store: Store) -> "Validator":
        """This validator, judging a worktree of its workspace."""
        other = copy.copy(self)
        other._store = store
        return other

    def checks(self, contract: Contract) -> list[Check]:
        return [self._checks[name] for name in contract.checks if name in self._checks]

    async def end_detached(self, obligation: str) -> None:
        """End a detached lock that gets no verdict, so that it overlaps no later one."""
        if self._store is not None:
            await asyncio.to_thread(self._store.end_attempts, obligation)

    def owns(self, baseline: Mapping[str, Any] | None) -> bool:
        """Whether `baseline` was taken in this workspace."""
        if self._store is None or baseline is None:
            return False
        return baseline.get("version") in VERSIONS and baseline.get("workspace") == self._store.id

    async def baseline(
        self,
        contract: Contract | None,
        *,
        lock: WorkspaceLock | None = None,
        passed: Mapping[str, Check] = {},
    ) -> dict[str, Any] | None:
        """Record the workspace before an obligation's first attempt; None with no workspace.

        The checks in `passed` are known to pass on it, and to write nothing.
        Raises Unverifiable if work under this contract could not be judged here.
        """
        contract = contract or _NO_CONTRACT
        self._refuse_unjudgeable(contract)
        if self._store is None or (self._store.is_home and not contract.needs_workspace):
            return None
        names, key = (set(lock.names), lock.key) if lock else (set(), None)
        try:
            # Before the files are recorded, so that what the checks write is not the agent's.
            unknown = [name for name in contract.checks if passed.get(name) != self._checks[name]]
            early = () if self._leeway else unknown
            results = await run_all_in(self._store, early, self._checks)
            failing = [result.name for result in results if not result.passed]
            taken = await asyncio.to_thread(
                take_baseline, self._store, contract, self._checks, names, key
            )
        except OSError as error:
            raise Unverifiable.from_os_error(error) from error
        if lock:
            lock.names.update(taken["names"])
        return taken | {_FAILING: failing} if failing else taken

    async def widen(
        self,
        inherited: dict[str, Any],
        contract: Contract | None,
        *,
        lock: WorkspaceLock | None = None,
    ) -> dict[str, Any]:
        """A parent's baseline, and whatever the delegate's contract adds, as that is now."""
        assert self._store is not None
        more = uncovered(self._store, inherited, contract or _NO_CONTRACT)
        added = more and await self.baseline(more, lock=lock)
        if not added:
            return inherited
        failing = sorted({*inherited.get(_FAILING, ()), *added.get(_FAILING, ())})
        return widened(self._store, inherited, added) | ({_FAILING: failing} if failing else {})

    async def judge(
        self,
        *,
        request: str | None,
        run: Run,
        contract: Contract | None,
        baseline: dict[str, Any] | None,
        earlier: Earlier | None = None,
        second_judge: SecondJudge | None = None,
        lock: WorkspaceLock | None = None,
        reading: Reading | None = None,
        on_diff: Callable[[Diff], None] | None = None,
    ) -> Verdict:
        """The verdict on one attempt, whose run is already unwrapped.

        `lock` is the one that the attempt holds, if it holds one.
        `reading` stands in for the reader's, where no reply is owed.
        `on_diff` is told what the work changed, if the contract wants a review.
        """
        submission = Submission(
            request, without_environment(run), contract, earlier, reading=reading
        )
        on_disk = contract is not None and contract.needs_workspace
        if on_disk or (self._store is not None and baseline is not None):
            try:
                inspector = self._inspector(contract or _NO_CONTRACT, baseline, lock)
                judging = (
                    ConversationJudging(submission, inspector, self._checks, self._leeway)
                    if self._leeway
                    else AttemptJudging(submission, inspector, self._checks)
                )
                return await judging.verdict(
                    (baseline or {}).get(_FAILING) or (), second_judge, on_diff
                )
            except (OSError, Unverifiable) as error:
                cause = Unverifiable.from_os_error(error) if isinstance(error, OSError) else error
                return cause.verdict
        verdict = decide_on_words(submission)
        if second_judge and is_close_call(verdict):
            opinion = await second_judge(submission.request, submission.run)
            return with_opinion(opinion, verdict, submission)
        return verdict

    async def edits(
        self, contract: Contract | None, baseline: dict[str, Any] | None, lock: WorkspaceLock
    ) -> list[str] | None:
        """What work that gets no verdict has changed; None if that cannot be told."""
        try:
            inspector = self._inspector(contract or _NO_CONTRACT, baseline, lock)
            seen = await asyncio.to_thread(inspector.inspect)
        except (OSError, Unverifiable):
            return None
        if seen.changes is None:
            return None
        own = (change.path for change in seen.changes if change.owner in ("own", "shared"))
        return sorted({*own, *(change.path for change in seen.damage)})

    async def run_check(self, name: str) -> Verdict | None:
        """One check, with no attempt to judge; None if it passes. Raises Unverifiable."""
        self._refuse_unjudgeable(Contract(checks=[name]))
        assert self._store is not None
        try:
            result = await run_in(self._store, name, self._checks[name])
        except OSError as error:
            raise Unverifiable.from_os_error(error) from error
        return rulings.rule_on_check(result, self._checks[name].timeout)

    async def files_digest(self) -> str | None:
        """Of the workspace as it was last seen, at a baseline or a verdict."""
        if self._store is None:
            return None
        return await asyncio.to_thread(earlier_checks.files_digest, self._store)

    def _inspector(
        self, contract: Contract, logged: dict[str, Any] | None, lock: WorkspaceLock | None
    ) -> Inspector:
        self._refuse_unjudgeable(contract)
        if logged is None or self._store is None:
            raise Unverifiable(
                "No baseline was taken before the work, so there is nothing to compare the files "
                "with. Claim the work before doing it.",
                "no_baseline",
            )
        baseline = read_baseline(self._store, logged)
        names = set(baseline.names)
        if lock is None:
            return Inspector(self._store, contract, baseline, names, None, False)
        return Inspector(
            self._store, contract, baseline, names | lock.names, lock.key, lock.confined
        )

    def _refuse_unjudgeable(self, contract: Contract) -> None:
        if self._store is None and contract.needs_workspace:
            raise Unverifiable(
                "The contract names files or checks, but the agent has no workspace. Give it one "
                "with --workspace, or with `workspace` in its [agents.NAME] table.",
                "no_workspace",
            )
        for name in contract.checks:
            if name not in self._checks:
                raise Unverifiable(
                    f"The contract names the check {name!r}, which the policy does not define "
                    f"(it has: {', '.join(sorted(self._checks)) or 'none'}). Add it to [checks], "
                    "or, if the project's .reactor.toml has it, run `reactor approve` there.",
                    "unknown_check",
                )


def without_environment(run: Run) -> Run:
    """What a failed command printed may hold the values of its environment's secrets."""
    if not run.failure:
        return run
    failure = mask_output(run.failure, os.environ).encode(errors="replace").decode()
    return replace(run, failure=failure)
