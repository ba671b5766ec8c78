"""One attempt: `begin`, then `answer` or `end`. This side validates, never the agent.

The loop, a connected agent, the shell and `verify` differ only in who runs the agent, who
renews the lease and where the report goes.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from duty_loop.context import WakeContext
from duty_loop.runners import as_reply, why_too_long
from omega.judge import Declared, SecondJudge, declared_ending, unwrap
from omega.judge.criteria import without_pointers
from omega.judge.limits import ends_in_a_limit, names_a_limit, wait_named, wants_payment
from omega.judge.reviewers_run import judge_review
from omega.judge.second_judge import with_cost_of_judge
from omega.records.actions import OUTLINE_BYTES, outline
from omega.routing import OWN_SESSION, Routing
from omega.run import Run
from omega.validator import Unverifiable, Validator, without_environment
from omega.workspace.diffs import loggable_diff
from omega.workspace.lock import WorkspaceLock
from omega.workspace.paths import printable
from reactor.fold.transitions import Refused
from reactor.obligation import Obligation
from reactor.protocol import EntryResult, Grant
from signalstream.entries import MAX_EDITS, Baseline, Diff, DutyEntry, Ending, Report, Verdict
from signalstream.errors import ReactorError, Unavailable
from signalstream.redaction import end_of, mask_output, output_masker
from signalstream.signals import MAX_ENTRY_BYTES, Action, contract_digest

if TYPE_CHECKING:  # It imports nats, for which `verify` has no use.
    from reactor.client.queue import QueueClient

_LIMITS = ("run_limited", "host_limit")
_LIMIT_TEXT = 500
_SPARE_BYTES = 16 * 1024
_MOST_BEFORE_OUTLINE = MAX_ENTRY_BYTES - _SPARE_BYTES - OUTLINE_BYTES


class WorkspaceBusy(ReactorError):
    """Another attempt holds the workspace. Nothing was judged, and no attempt was used up."""


class Attempt:
    """With no `queue_client`, nothing is logged. Whoever begins it releases its `lock`.

    `patience` is how many seconds it waits for the workspace or the reactor; None is for ever.
    """

    def __init__(
        self,
        grant: Grant,
        validator: Validator,
        workspace: Path | None,
        routing: Routing,
        second_judge: SecondJudge | None,
        queue_client: "QueueClient | None" = None,
        patience: float | None = None,
    ) -> None:
        work = self.obligation = grant.obligation
        if work.is_approval:  # It changes no file, and waits for no workspace.
            validator, workspace = Validator(None, {}), None
        self.grant, self.validator, self.baseline = grant, validator, grant.baseline
        self._second_judge, self._queue_client = second_judge, queue_client
        self._patience = patience
        self.context = WakeContext(work, workspace, grant.work, grant.plan, routing, grant.diff)
        # An agent that we start runs only under the lock, so other edits earn it no credit.
        self.lock = validator.lock(work.contract, work.id, confined=routing != OWN_SESSION)
        self.takes_lock = True
        self.why_in_place: str | None = None
        self.branch_edits: list[str] | None = None
        self._actions: list[Action] | None = None
        self.diff: Diff | None = None
        """For the contract's reviewer."""

    async def begin(self) -> None:
        """Takes the lock and, before the obligation's first run, the baseline.

        Raises Unverifiable if no work could be judged here, and Refused on a lost lease.
        """
        await self._take_lock()
        if self.baseline is not None:
            return
        work, baseline = self.obligation, self.grant.inherited_baseline
        # In the same workspace a child answers for its parent's damage too.
        if baseline is not None and self.validator.owns(baseline):
            baseline = await self.validator.widen(baseline, work.contract, lock=self._held_lock())
        else:
            baseline = await self.validator.baseline(work.contract, lock=self._held_lock())
        if baseline is not None and self._queue_client:
            entry = Baseline(
                agent=work.agent, obligation=work.id, fence=work.fence, baseline=baseline
            )
            await submit(self._queue_client, entry, self._patience)
        self.baseline = baseline

    async def answer(
        self, run: Run, judge: Callable[..., Awaitable[Verdict]] | None = None
    ) -> Report:
        """The report on a run. `judge` stands in for the validator's, in a worktree."""
        work = self.obligation
        run = unwrap(run, work.text)
        self._count(run)
        self._actions = run.actions
        if self._has_met_cap(run):
            return self.left("released", reason="It has spent its share of the budget.")
        if run.ending == "failed" and (
            names_a_limit(run.failure or "") or ends_in_a_limit(run.text or "")
        ):
            run = replace(run, ending="limited")
        text = as_reply(run.text)
        if why := why_too_long(text):
            text, run = "", Run("", "failed", failure=why)
        if run.ending in (None, "finished") and (declared := declared_ending(text)):
            return self.end(declared)
        try:
            await self._take_lock()
        except Unverifiable as error:
            return self.report(text, error.verdict)
        run = run if run.text is text else replace(run, text=text)
        if work.is_approval:
            verdict = judge_review(without_environment(run))
        else:
            verdict = await (judge or self.validator.judge)(
                request=work.text,
                run=run,
                contract=work.contract,
                baseline=self.baseline,
                earlier=self.grant.earlier,
                second_judge=self._second_judge,
                lock=self._held_lock(),
                on_diff=None if judge else self._keep_diff,
            )
        self.context.usage = with_cost_of_judge(self.context.usage, verdict)
        if verdict.rule in _LIMITS and self._queue_client and self.lock.confined:
            return self._rest(run)
        return self.report(text, verdict)

    def _count(self, run: Run) -> None:
        context = self.context
        context.usage = run.usage or context.usage
        if run.usage and run.usage.usd is not None:
            context.is_uncounted = False
        elif run.ending in (None, "finished"):
            context.is_uncounted &= context.usage is None
        elif run.actions is not None:  # A host gives its total only at the end of a sound run.
            context.is_uncounted = bool(run.actions or run.usage)

    def _has_met_cap(self, run: Run) -> bool:
        cap, usd = self.context.max_usd, run.usage and run.usage.usd
        return bool(cap and usd and usd >= cap - 1e-6 and run.ending in ("failed", "truncated"))

    def _keep_diff(self, diff: Diff) -> None:
        self.diff = diff

    def _rest(self, run: Run) -> Report:
        self.context.is_uncounted &= bool(run.actions or run.usage)
        failure, reply = run.failure or "", run.text or ""
        is_in_reply = not failure or (ends_in_a_limit(reply) and not names_a_limit(failure))
        said = mask_output(reply if is_in_reply else failure, os.environ)
        seconds = run.rest_seconds or wait_named(said, datetime.now().astimezone())
        seconds = min(max(seconds or 0, 0), 1e9) or None
        reason = as_reply(end_of(said, _LIMIT_TEXT))
        if seconds is None and wants_payment(said):
            return self.left("paused", reason=f"Its account is out of credit. {reason}")
        return self.left("limited", reason=reason, rest_seconds=seconds)

    async def stop(self) -> Report:
        """The report on an attempt whose lease was taken: what it cost, and what it changed."""
        edits, work = self.branch_edits, self.obligation
        if self.baseline is not None:
            found = await self.validator.edits(work.contract, self.baseline, self.lock)
            edits = edits if found is None else [*found, *(edits or ())]
        if edits is not None:
            more = [f"and {len(edits) - MAX_EDITS:,} more"] * (len(edits) > MAX_EDITS)
            edits = [printable(name)[:500] for name in edits[:MAX_EDITS]] + more
        return self.left("stopped", edits=edits)

    def left(self, ending: Ending, **fields: Any) -> Report:
        """The report on an attempt that does not count."""
        fields |= {"usage": self.context.usage, "is_uncounted": self.context.is_uncounted}
        return report_on(self.obligation, ending, **fields)

    def end(self, declared: Declared) -> Report:
        """The report on an attempt that gives no answer."""
        reason = declared.reason or None
        return self._with_plan(
            report_on(self.obligation, declared.ending, reason=reason, to=declared.to)
        )

    def report(self, reply: str | None, verdict: Verdict) -> Report:
        work, digest = self.obligation, contract_digest(self.obligation.contract)
        reply = without_pointers(work.contract, reply)
        if why := self.why_in_place:
            verdict = replace(verdict, receipt=(verdict.receipt or {}) | {"in_place": why})
        report = report_on(work, "answered", text=reply, verdict=verdict, contract=digest)
        if self.diff and verdict.evidence and self._queue_client:
            room = MAX_ENTRY_BYTES - _SPARE_BYTES - len(msgspec.json.encode(report))
            report.diff = loggable_diff(self.diff, self._queue_client.masking.redactor, room)
        return self._with_plan(report)

    def _with_plan(self, report: Report) -> Report:
        """Adds what the agent was told, and what it cost."""
        context, plan = self.context, self.grant.plan
        report.usage, report.is_uncounted = context.usage, context.is_uncounted
        if report.ending != "released":
            report.route, report.route_reason = context.routing
        # A handler that never read its prompt did not have the constraints.
        if plan and (context.was_read or not self.lock.confined):
            report.constraints = tuple(plan.constraints)
        if self._queue_client:
            masking, thread = self._queue_client.masking, self.obligation.thread
            if self._actions:
                if len(msgspec.json.encode(report)) < _MOST_BEFORE_OUTLINE:
                    report.actions = outline(self._actions, output_masker(os.environ))
                masking.remember(thread, masking.redactor.in_calls(self._actions))
            masking.entry(report, thread)
        return report

    def _held_lock(self) -> WorkspaceLock | None:
        return self.lock if self.takes_lock else None

    async def _take_lock(self) -> None:
        if self.lock.store is None or not self.takes_lock:
            return
        try:
            async with asyncio.timeout(self._patience):
                await self.lock.acquire()
        except TimeoutError:
            raise WorkspaceBusy(
                f"Another attempt holds the workspace {self.context.workspace}. Try again when it "
                "has ended; no attempt was used up."
            ) from None


def report_on(obligation: Obligation, ending: Ending, **fields: Any) -> Report:
    return Report(
        agent=obligation.agent,
        obligation=obligation.id,
        fence=obligation.fence,
        ending=ending,
        **fields,
    )


async def submit(
    queue_client: "QueueClient", entry: DutyEntry, seconds: float | None
) -> EntryResult:
    """Raises Refused if the fold refuses the entry, and Unavailable after `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            outcome = await queue_client.submit(entry)
    except TimeoutError:
        raise Unavailable(
            "No reactor answered. If the entry reached the log, it takes effect when one runs: "
            "start it with `reactor up`, then check with `reactor explain`."
        ) from None
    if outcome.result.refusal:
        raise Refused(outcome.result.refusal)
    return outcome
