"""The duty loop: it pulls an agent's obligations, and closes them through validation."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

import structlog

from duty_loop.attempt import Attempt, report_on
from duty_loop.branches import Branching, run_on_branch
from duty_loop.goals import GoalChecker
from duty_loop.interaction_lock import Interacting, InteractionLock
from duty_loop.narration import Narrated
from duty_loop.pool import AttemptPool, CutShort
from duty_loop.review import run_review
from duty_loop.runners import (
    Command,
    Handler,
    Runner,
    RunnerPaused,
    as_coroutine_function,
    run_agent,
)
from duty_loop.tidying import Tidier
from omega.routing import IN_PLACE
from omega.validator import Unverifiable, Validator
from omega.workspace.branches.project import Obstacle
from omega.workspace.paths import printable
from reactor.client.client import Client
from reactor.client.queue import QueueClient
from reactor.client.session import current_obligation
from reactor.fold.indexes import is_ready
from reactor.fold.transitions import Refused
from reactor.models import second_judge
from reactor.obligation import Obligation, routing_of
from reactor.policy.file import load_policy_file
from reactor.protocol import EntryResult, Grant
from reactor.tasks import Tasks, heartbeat
from signalstream.entries import MAX_CLAIM, Claim, Report
from signalstream.errors import BadInput

logger = structlog.get_logger()

_HAND_BACK_SECONDS = 8.0
_CHOOSE_SECONDS = 0.25


class DutyLoop:
    """Serves one agent's queue with a handler, up to `concurrency` attempts at a time.

    The checks, the second judge, and the workspace if none is given, come from `policy`
    (default: the home's `reactor.toml`). With `branch`, all work starts from that git branch and
    lands on it, and the workspace's files are never written.
    """

    def __init__(
        self,
        client: Client,
        agent: str,
        handler: Handler | Runner,
        *,
        concurrency: int = 1,
        workspace: str | Path | None = None,
        policy: str | Path | None = None,
        branch: str | None = None,
    ) -> None:
        if concurrency < 1:
            raise BadInput(f"A concurrency of {concurrency} would serve nothing. Use 1 or more.")
        path = Path(policy) if policy else client.home.policy_file
        file = load_policy_file(path, required=bool(policy))
        setup = file.setup(agent, Path(workspace) if workspace else None)
        client.session.masking.add(file.redactor)
        self._workspace = Path(workspace).absolute() if workspace else setup.workspace
        if self._workspace and not self._workspace.is_dir():
            raise BadInput(f"The workspace {self._workspace} is not a folder. Create it first.")
        self._validator = self._disk_validator = Validator(self._workspace, setup.checks)
        self._runner = handler if isinstance(handler, Runner) else None
        budget = self._runner.budget if self._runner else None
        if self._workspace is None and isinstance(handler, Command):
            # A command runs in this folder, so that is where a contract's paths are.
            self._disk_validator = Validator(Path.cwd(), setup.checks)
        folder = self._workspace or (Path.cwd() if self._runner else None)
        self._lock = InteractionLock(folder) if folder else None
        self._locked_for: str | None = None
        if branch and self._workspace is None:
            raise BadInput(f"To land work on the branch {branch}, give the loop a workspace.")
        self._isolation = setup.isolation or bool(branch)
        self.branching = Branching(client.home.path, setup.setup, branch)
        self._tidier = Tidier(client, folder)
        self._client, self._concurrency = client, concurrency
        self._agent, self._second_judge = as_coroutine_function(handler), second_judge(file)
        self._queue_client = QueueClient(client.session, agent, budget)
        self._queue_client.on_hold = self._say_held
        self._goals = GoalChecker(client, self._queue_client, self._disk_validator, self._is_locked)
        self._held_for: str | None = None
        self._claiming: asyncio.Task[EntryResult] | None = None
        self._stop, self._left = asyncio.Event(), asyncio.Event()
        self._wants_work = False
        self.choose: Callable[[], Awaitable[str | None]] | None = None
        """Names the obligation to claim next, in place of the queue's head; None to wait."""
        self.caps: Mapping[str, float] = {}
        """By obligation, the dollars at which a runner that takes a cap is to stop."""

    async def run(self) -> None:
        """Serves until it is stopped or cancelled, or its client closes; then hands work back."""
        async with self._on_duty() as (tasks, pool):
            tasks.spawn(self._tidier.keep())
            tasks.spawn(self._serve(tasks, pool))
            tasks.spawn(self._goals.keep())
            await tasks.run(self._stop.wait())

    async def run_once(self) -> Obligation | None:
        """Makes one attempt, and returns the obligation after it; None if nothing was ready.

        Raises Refused if the agent is paused or over its budget, or its interaction lock is held.
        """
        if self._lock and self._lock.is_held():
            raise Interacting(self._lock.reason)
        await self._tidier.tidy()
        await self._goals.check_once()
        queue = await self._client.queue(self._queue_client.agent)
        if not any(is_ready(obligation) for obligation in queue):
            return None
        async with self._on_duty() as (tasks, pool):
            once = tasks.spawn(self._serve_one(tasks, pool))
            waits = [once, tasks.spawn(self._stop.wait())]
            await tasks.run(asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))
            grants = (
                self._claiming.result().grants if self._claiming and self._claiming.done() else []
            )
        return await self._client.obligation(grants[0].obligation.id) if grants else None

    def stop(self) -> None:
        """Ends the attempts under way and hands their work back, at no cost in attempts."""
        self._stop.set()

    @contextlib.asynccontextmanager
    async def _on_duty(self) -> AsyncIterator[tuple[Tasks, AttemptPool]]:
        session = self._client.session
        self._left.clear()
        session.before_close.add(self._leave)
        try:
            async with Tasks() as tasks:
                tasks.spawn(self._queue_client.fail_when_denied())
                await self._queue_client.open()
                pool = AttemptPool(
                    self._queue_client, tasks, self._concurrency, self._attempt, self._log
                )
                pool.on_lease = lambda: self._beat(tasks, pool)
                try:
                    with heartbeat(lambda: self._beat(tasks, pool)):
                        yield tasks, pool
                finally:
                    await self._hand_back(pool)
        finally:
            await self._queue_client.close()
            session.before_close.discard(self._leave)
            self._stop.clear()
            self._left.set()

    async def _leave(self) -> None:
        self.stop()
        await self._left.wait()

    def _beat(self, tasks: Tasks, pool: AttemptPool) -> None:
        tasks.spawn(self._poll(pool))

    async def _poll(self, pool: AttemptPool) -> None:
        wants_work = not self._is_locked() and self._wants_work
        working, paused = pool.working, self._locked_for
        await self._queue_client.poll(working=working, wants_work=wants_work, paused=paused)

    def _is_locked(self) -> bool:
        reason = self._lock.reason if self._lock and self._lock.is_held() else None
        if reason != self._locked_for:
            self._locked_for, agent = reason, self._queue_client.agent
            if reason:
                logger.warning("held", agent=agent, reason=reason, remedy="It goes on at release.")
            else:
                logger.info("hold_ended", agent=agent)
        return reason is not None

    async def _serve(self, tasks: Tasks, pool: AttemptPool) -> None:
        more, empty_claims = False, 0
        while not self._stop.is_set():
            if not more:
                await pool.room()
                await self._until_ready(pool)
            room = await pool.room()
            if self._is_locked():
                more = False
                continue
            chosen = await self.choose() if self.choose else None
            if self.choose and chosen is None:
                more = False
                await asyncio.sleep(_CHOOSE_SECONDS)
                continue
            outcome = await self._claim(tasks, pool, min(room, MAX_CLAIM), chosen)
            more, empty_claims = outcome.more, 0 if outcome.grants else empty_claims + 1
            if empty_claims > 2:
                # Rivals keep winning, or one reactor lags: don't fill the log with claims.
                await asyncio.sleep(min(empty_claims / 100, 1))

    async def _serve_one(self, tasks: Tasks, pool: AttemptPool) -> None:
        if refusal := (await self._claim(tasks, pool, 1)).result.refusal:
            raise Refused(refusal)
        await pool.until_reported()

    async def _until_ready(self, pool: AttemptPool) -> None:
        self._queue_client.ready.clear()
        self._wants_work = True
        await self._poll(pool)
        await self._queue_client.ready.wait()
        self._wants_work = False

    async def _claim(
        self, tasks: Tasks, pool: AttemptPool, limit: int, chosen: str | None = None
    ) -> EntryResult:
        """Shielded: what a claim wins while the loop is stopping must still be handed back."""
        if self._stop.is_set():
            raise asyncio.CancelledError
        self._claiming = tasks.spawn(self._claim_and_begin(pool, limit, chosen))
        return await asyncio.shield(self._claiming)

    async def _claim_and_begin(
        self, pool: AttemptPool, limit: int, chosen: str | None
    ) -> EntryResult:
        queue_client = self._queue_client
        claim = Claim(
            agent=queue_client.agent,
            holder=queue_client.holder,
            limit=limit,
            obligation=chosen,
            budget=queue_client.budget,
        )
        outcome = await queue_client.submit(claim)
        if outcome.grants:
            self._held_for = None
            pool.take(outcome.grants)
        return outcome

    async def _attempt(self, grant: Grant) -> Report:
        obligation = grant.obligation
        # A person may have come while the claim was on its way.
        if self._stop.is_set() or self._is_locked():
            return report_on(obligation, "released")
        agent, runner = self._agent, self._runner
        if runner and (why := runner.cannot_do(obligation)):
            return report_on(obligation, "blocked", reason=why)
        contract = obligation.contract
        on_disk = contract is not None and (contract.needs_workspace or bool(contract.review))
        attempt = Attempt(
            grant,
            self._disk_validator if on_disk else self._validator,
            self._workspace,
            routing_of(obligation, self._isolation),
            self._second_judge,
            self._queue_client,
        )
        if runner:
            attempt.context.max_usd = self.caps.get(obligation.id) if runner.takes_a_cap else None
            agent = Narrated(runner, self._client.home, self._queue_client.masking)
        inside = current_obligation.set(obligation.id)
        try:
            if obligation.is_approval:
                return await run_review(attempt, agent)
            if attempt.lock.store and self._wants_branch(attempt, on_disk):
                try:
                    return await run_on_branch(attempt, agent, self._queue_client, self.branching)
                except Obstacle as obstacle:
                    self._fall_back_to_workspace(attempt, printable(str(obstacle)))
            await attempt.begin()
            return await attempt.answer(
                await run_agent(agent, attempt.context, grant.timeout_seconds)
            )
        except Unverifiable as error:
            return attempt.report(None, error.verdict)
        except RunnerPaused as error:
            return attempt.left("paused", reason=str(error))
        except Refused:
            if attempt.context.usage is None:
                raise
            return attempt.left("stopped")
        except asyncio.CancelledError:
            is_leaving = self._stop.is_set()
            raise CutShort(
                attempt.left("released") if is_leaving else await attempt.stop()
            ) from None
        finally:
            current_obligation.reset(inside)
            await attempt.lock.release()

    def _wants_branch(self, attempt: Attempt, on_disk: bool) -> bool:
        is_apart = self._concurrency > 1 or attempt.context.route == "sessions_spawn"
        return self._isolation and bool(on_disk or is_apart or self.branching.lands_on)

    def _fall_back_to_workspace(self, attempt: Attempt, why: str) -> None:
        """For work that cannot be done in a worktree, unless it is to land on a branch."""
        if self.branching.lands_on:
            raise Unverifiable(
                f"This work cannot be done in a worktree: {why}. Change that, or give the project "
                "a `setup` command, then requeue the work.",
                "no_worktree",
            )
        logger.warning("in_place", obligation=attempt.obligation.id, why=why)
        attempt.context.routing = attempt.context.routing._replace(reason=IN_PLACE)
        attempt.why_in_place = why

    async def _hand_back(self, pool: AttemptPool) -> None:
        self._stop.set()
        self._wants_work = False
        pool.stop()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HAND_BACK_SECONDS):
                if self._claiming:
                    await asyncio.wait([self._claiming])
                await pool.until_reported()

    def _log(self, report: Report, outcome: EntryResult) -> None:
        result, verdict = outcome.result, report.verdict
        # A Python handler can close thousands a second; only a runner's successes are news.
        if self._queue_client.budget or result.state != "completed":
            details = {
                "state": result.state,
                "evidence": verdict and verdict.evidence,
                "error": verdict and not verdict.evidence and (verdict.error or verdict.outcome),
                "why": (verdict.detail if verdict and not verdict.evidence else report.reason),
                "refusal": result.refusal,
            }
            shown = {name: value for name, value in details.items() if value}
            logger.info("attempt_ended", agent=report.agent, obligation=report.obligation, **shown)
        if result.paused is not None:
            self._say_held("paused", result.paused)

    def _say_held(self, refusal: str, reason: str) -> None:
        if self._held_for != refusal:
            self._held_for, agent = refusal, self._queue_client.agent
            resume = f"Mend the cause, then run: reactor resume {shlex.quote(agent)}"
            remedy = resume if refusal == "paused" else "It goes on by itself."
            logger.warning(refusal, agent=agent, reason=reason, remedy=remedy)
