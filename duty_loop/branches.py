"""An attempt on a branch of its own: run in a worktree, kept, judged there, and then landed."""

import contextlib
import math
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from duty_loop.attempt import Attempt, submit
from duty_loop.runners import Agent, Runner, run_agent
from omega.checks import Check
from omega.judge.criteria import failing
from omega.judge.refusals import rejected
from omega.judge.request_terms import terms_of
from omega.run import Run
from omega.validator import Unverifiable
from omega.workspace import rulings
from omega.workspace.branches import obstacles
from omega.workspace.branches.branch import Branch, Kept, file_of, load, save
from omega.workspace.branches.landing import land, lock_for, quoted
from omega.workspace.branches.project import PREFIX, Obstacle, Project
from omega.workspace.branches.review_diff import diff_for_review, digest_of
from omega.workspace.branches.start import set_up
from omega.workspace.branches.store import WorktreeStore
from omega.workspace.branches.waiting import BriefLock, to_its_end
from omega.workspace.branches.work import BranchWork
from omega.workspace.paths import anchored_glob, printable, relative_name, resolve
from omega.workspace.targets import targets_of
from reactor.client.queue import QueueClient
from signalstream.entries import Diff, Renewal, Report, Verdict
from signalstream.redaction import mask_output
from signalstream.signals import Contract, contract_digest

_SUBJECT_CHARACTERS = 72


@dataclass(frozen=True, slots=True)
class Branching:
    """How a loop's attempts use branches."""

    home: Path
    setup: list[str] | None = None
    lands_on: str | None = None
    under_way: list[float] = field(default_factory=list, compare=False)
    """When each of the running attempts began."""


def why_no_worktree(
    project: Project, request: str | None, contract: Contract, checks: list[Check], how: Branching
) -> str | None:
    """As far as that can be told before anything is copied."""
    terms = terms_of(request, None)
    if project.is_private and (how.lands_on or terms.orders("commit")):
        return "the workspace is in no git repository that has a commit"
    return obstacles.in_request(request or "", terms) or obstacles.in_checks(
        project, checks, has_setup=bool(how.setup)
    )


async def run_on_branch(
    attempt: Attempt, agent: Agent, queue_client: QueueClient, how: Branching
) -> Report:
    """Raises Obstacle, before the agent has run, if the work cannot be done in a worktree."""
    if isinstance(agent, Runner) and not agent.can_work_in_worktree:
        raise Obstacle("the agent's command names a path above the workspace")
    run = _BranchAttempt(attempt, queue_client, how)
    how.under_way.append(run.began_at)
    try:
        try:
            if report := await run.prepare():
                return report
        except OSError as error:
            raise Obstacle(f"no worktree could be made: {error.strerror or error}") from error
        try:
            ran = await run_agent(agent, attempt.context, attempt.grant.timeout_seconds)
            return await attempt.answer(ran, run.judge)
        except OSError as error:
            raise Unverifiable.from_os_error(error) from error
    finally:
        how.under_way.remove(run.began_at)
        await to_its_end(run.end)


class _BranchAttempt:
    def __init__(self, attempt: Attempt, queue_client: QueueClient, how: Branching) -> None:
        assert attempt.lock.store is not None
        self._attempt, self._queue_client, self._how = attempt, queue_client, how
        self._obligation, self._root = attempt.obligation, attempt.lock.store.root
        self._contract = _with_relative_targets(self._root, attempt.obligation.contract)
        self._checks = attempt.validator.checks(self._contract or Contract())
        self._terms = terms_of(self._obligation.text, attempt.grant.earlier)
        self._work: BranchWork | None = None
        self.began_at, self._ended_at = time.time(), math.inf

    async def prepare(self) -> Report | None:
        """Returns the report on work that needs no other run: approved, or cut off by a crash."""
        attempt, obligation = self._attempt, self._obligation
        await self._refuse_if_begun_in_place()
        project = await to_its_end(self._open_project)
        earlier = load(file_of(project, obligation.id))
        is_same = earlier and earlier.contract == contract_digest(obligation.contract)
        if earlier and earlier.verdict and is_same and not self._was_sent_back(earlier):
            verdict = await self._land_or_hold(project, earlier, earlier.verdict)
            return attempt.report(earlier.reply, verdict)
        work = await to_its_end(self._open_work, project)
        async with lock_for(project, work.branch):
            await to_its_end(work.read_start, obligation.after, self._shares_scans_since())
        await to_its_end(work.fill)
        branch, worktree = work.branch, work.worktree
        await set_up(worktree, branch.setup, branch.base)
        self._store = await to_its_end(WorktreeStore, worktree, branch.base)
        self._validator = attempt.validator.on(self._store)
        passed = worktree.just_passed
        self._baseline = await self._validator.baseline(self._contract, passed=passed) or {}
        await to_its_end(work.begin, self._baseline.get("protected", {}).get("outputs", ()))
        attempt.takes_lock, context = False, attempt.context
        context.workspace, context.briefing = worktree.root, _briefing(work)
        context.git_folder = None if project.is_private else worktree.clone.folder
        context.is_worktree_without_git = project.is_private
        return None

    def _shares_scans_since(self) -> float:
        """New work may start from a scan made since it was queued, while other attempts ran."""
        work, lease = self._obligation, self._attempt.grant.lease_seconds
        if work.fence > 1 or work.after or work.last_message or not work.lease_until:
            return math.inf
        # Both times are the log's, whose clock may not be this machine's.
        waited = (work.lease_until - work.opened_at).total_seconds() - lease
        return max(self.began_at - waited, min(self._how.under_way))

    async def _refuse_if_begun_in_place(self) -> None:
        """Edits in the workspace keep their credit and their blame only there."""
        attempt, grant = self._attempt, self._attempt.grant
        baseline = grant.baseline or grant.inherited_baseline
        if attempt.validator.owns(baseline) and not self._how.lands_on:
            async with attempt.lock:
                contract = self._obligation.contract if grant.baseline else None
                edits = await attempt.validator.edits(contract, baseline, attempt.lock)
            if edits != []:
                raise Obstacle("an earlier attempt left its edits in the workspace")

    def _open_project(self) -> Project:
        contract, request = self._contract or Contract(), self._obligation.text
        if why := obstacles.in_workspace(self._root, contract, self._checks):
            raise Obstacle(why)
        project = Project(self._root)
        if why := why_no_worktree(project, request, contract, self._checks, self._how):
            raise Obstacle(why)
        return project

    def _open_work(self, project: Project) -> BranchWork:
        obligation, root, how = self._obligation, self._root, self._how
        names = [target.name for target in targets_of(root, self._contract or Contract())]
        for name in self._terms.limits.free:
            with contextlib.suppress(Unverifiable):
                names.append(relative_name(root, name))
        places = {place for name in names for place in (name, resolve(root, name)) if place}
        branch = Branch(
            obligation=obligation.id,
            home=os.path.realpath(how.home),
            workspace=str(root),
            name=PREFIX + obligation.id[:12],
            lands_on=how.lands_on,
            subject=" ".join((obligation.text or "Work").strip().partition("\n")[0].split())[
                :_SUBJECT_CHARACTERS
            ],
            targets=sorted((project.prefix / place).as_posix() for place in places),
            setup=how.setup,
        )
        work = self._work = BranchWork(project, branch, obligation.thread)
        work.inherit(obligation.parent if obligation.kind in ("request", "semantic_debt") else None)
        return work

    async def judge(self, *, run: Run, **asked: Any) -> Verdict:
        assert self._work is not None
        work, contract, self._ended_at = self._work, self._contract, time.time()
        project, branch = work.project, work.branch
        await to_its_end(work.collect)
        given = [
            *(contract.protected if contract else ()),
            *(g for c in self._checks for g in c.protected),
        ]
        protected = [anchored_glob(self._root, glob) for glob in given]
        if work.may_have_written_directly(run, protected):
            async with BriefLock(self._root):
                await to_its_end(work.take_direct_writes, protected)
        discarded = await to_its_end(work.put_back_discarded, self._terms, run)
        await to_its_end(self._keep_for_the_gates)
        asked |= {"contract": contract, "baseline": self._baseline}
        verdict = await self._validator.judge(run=run, **asked)
        if discarded:
            verdict = replace(_refusal_of_discarding(list(discarded)), receipt=verdict.receipt)
        if verdict.outcome != "accepted":
            return _with_receipt(verdict, project, branch)
        ran = (verdict.receipt or {}).get("checks", ())
        passed = [result["name"] for result in ran if result["exit_code"] == 0]
        checks = self._validator.checks(Contract(checks=passed))
        branch.checks = dict(zip(passed, checks, strict=True))
        branch.stage, branch.contract = "held", contract_digest(self._obligation.contract)
        branch.verdict, branch.reply = verdict, self._masked_reply(run)
        branch.after_review = self._latest_review
        await to_its_end(save, project, branch)
        return await self._land_or_hold(project, branch, verdict)

    def _masked_reply(self, run: Run) -> str:
        """It may repeat, without its name, a secret of the request or of a tool's output."""
        masking, text = self._queue_client.masking, run.text or ""
        named = masking.repeated(self._obligation.thread, text)
        named |= masking.redactor.in_calls(run.actions)
        return mask_output(masking.redactor.knowing(named).text(text), os.environ)

    @property
    def _latest_review(self) -> str | None:
        rounds = self._obligation.review_rounds
        return rounds[-1].obligation if rounds else None

    def _is_approved(self, branch: Branch) -> bool:
        work = self._obligation
        return work.is_approved and work.review_rounds[-1].diff == digest_of(branch)

    def _was_sent_back(self, branch: Branch) -> bool:
        return branch.after_review != self._latest_review and not self._is_approved(branch)

    async def _land_or_hold(self, project: Project, branch: Branch, verdict: Verdict) -> Verdict:
        if self._is_approved(branch):
            self._attempt.diff = Diff(digest_of(branch))
            verdict = replace(verdict, criteria=self._obligation.criteria)
        elif self._contract and self._contract.review:
            self._attempt.diff = await to_its_end(diff_for_review, project, branch)
            return _with_receipt(verdict, project, branch)
        return await self._land(project, branch, verdict)

    def _keep_for_the_gates(self) -> None:
        assert self._work is not None
        work = self._work
        work.keep()
        work.worktree.keep_only(work.branch.result, work.edits())
        self._store.credit(self._baseline["names"], work.branch.result)

    async def _land(self, project: Project, branch: Branch, verdict: Verdict) -> Verdict:
        """Raises Refused on a lost lease."""
        worktree = self._work.worktree if self._work else None
        if not branch.has_changes:
            branch.stage = "landed"
        elif refusal := await land(project, branch, worktree, self._renew, self._ended_at):
            receipt = (verdict.receipt or {}) | (refusal.receipt or {})
            failed = [ran["name"] for ran in (refusal.receipt or {}).get("checks", ())]
            verdict = replace(refusal, receipt=receipt, criteria=failing(verdict.criteria, failed))
            branch.stage, branch.verdict = "open", None
        await to_its_end(save, project, branch)
        return _with_receipt(verdict, project, branch)

    async def _renew(self) -> None:
        work = self._obligation
        renewal = Renewal(agent=work.agent, obligation=work.id, fence=work.fence)
        await submit(self._queue_client, renewal, None)

    def end(self) -> None:
        """An attempt that got no verdict is kept too."""
        if (work := self._work) is None:
            return
        try:
            if work.branch.worktree:
                with contextlib.suppress(OSError):
                    work.collect()
                    work.keep()
                    name = work.branch.name
                    self._attempt.branch_edits = [f"{path} (on {name})" for path in work.edits()]
        finally:
            work.worktree.release()


def _with_receipt(verdict: Verdict, project: Project, branch: Branch) -> Verdict:
    kept = to_builtins(Kept.of(branch, printable(str(project.repository))))
    return replace(verdict, receipt=(verdict.receipt or {}) | {"branch": kept})


def _refusal_of_discarding(paths: list[str]) -> Verdict:
    return rejected(
        "unexpected_collateral_writes",
        rulings.DISCARDED,
        f"You threw away uncommitted work that the request does not name: {quoted(paths)}. It has "
        "been put back in your worktree, and your edits to other files stand. Do not reset, "
        "stash or clean files that are not yours.",
    )


def _briefing(work: BranchWork) -> str:
    told = (
        f"Work in {printable(str(work.worktree.root))}, a worktree of the workspace that holds any "
        "earlier attempt's edits. They land once the work is accepted, but for changes to ignored "
        "files."
    )
    if not work.branch.lands_on:
        told += " If you cannot reach the worktree, work in the workspace itself."
    if work.conflicts:
        told += (
            f" Newer changes conflict with yours in {quoted(work.conflicts)}: resolve that first."
        )
    return told


def _with_relative_targets(root: Path, contract: Contract | None) -> Contract | None:
    """An absolute path in the workspace would lie outside the worktree."""
    if contract is None:
        return None
    contains: dict[str, list[str]] = {}
    for name, texts in contract.contains.items():
        contains.setdefault(relative_name(root, name), []).extend(texts)
    lists = {
        kind: [relative_name(root, name) for name in getattr(contract, kind)]
        for kind in ("paths", "creates", "deletes")
    }
    protected = [relative_name(root, g) if Path(g).is_absolute() else g for g in contract.protected]
    return replace(contract, contains=contains, protected=protected, **lists)
