"""One attempt: baseline, run, validate. The loop validates, never the agent."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from duty_loop.endings import declared_ending
from duty_loop.isolation import IsolatedRun, isolated
from duty_loop.runners import Reply, RunFailed, Runner, RunnerPaused, as_reply, check_size
from duty_loop.wake import WakeContext
from omega.second_opinion import SecondJudge, is_close_call, reconsider
from omega.validator import Unverifiable, Validator
from reactor.client.desk import Desk, Refused
from reactor.explain import routing_of
from reactor.obligation import Obligation
from reactor.protocol import Grant
from signalstream.contract import contract_digest
from signalstream.entries import Baseline, Ending, Report
from signalstream.verdict import Verdict

_ECHOED_PROMPT = Verdict(
    "rejected",
    error="echo",
    rule="echoed_prompt",
    detail="The reply only repeats the prompt. Do the work, and reply with its result.",
)


def report_on(obligation: Obligation, ending: Ending, **fields: Any) -> Report:
    return Report(
        agent=obligation.agent,
        obligation=obligation.id,
        fence=obligation.fence,
        ending=ending,
        **fields,
    )


def answer_report(obligation: Obligation, reply: str | None, verdict: Verdict) -> Report:
    digest = contract_digest(obligation.contract)
    return report_on(obligation, "answered", text=reply, verdict=verdict, contract=digest)


def unverifiable_report(obligation: Obligation, error: Unverifiable) -> Report:
    verdict = Verdict("unverifiable", rule=error.rule, detail=error.detail)
    return answer_report(obligation, None, verdict)


async def logged_baseline(desk: Desk, grant: Grant, validator: Validator) -> dict[str, Any] | None:
    """The obligation's baseline, logged before its first run. Raises Refused on a lost lease."""
    if grant.baseline is not None:
        return grant.baseline
    obligation, baseline = grant.obligation, grant.inherited_baseline
    # In the same workspace a child answers for its parent's damage too.
    if not validator.owns(baseline):
        baseline = await validator.baseline(obligation.contract)
    if baseline is not None:
        entry = Baseline(
            agent=obligation.agent,
            obligation=obligation.id,
            fence=obligation.fence,
            baseline=baseline,
        )
        if refusal := (await desk.submit(entry)).result.refusal:
            raise Refused(refusal)
    return baseline


async def make_attempt(
    desk: Desk,
    grant: Grant,
    agent: Callable[[WakeContext], Awaitable[object]],
    validator: Validator,
    workspace: Path | None,
    second_judge: SecondJudge | None = None,
    isolation: bool = True,
) -> Report:
    obligation, contract = grant.obligation, grant.obligation.contract
    if isinstance(agent, Runner) and (why := agent.cannot_do(obligation)):
        return report_on(obligation, "blocked", reason=why)
    context = WakeContext(obligation, workspace, grant.work)
    context._plan = grant.plan
    routing = context._routing = routing_of(obligation, isolation)
    try:
        async with validator.turn(contract, obligation.id, confined=True) as turn:
            baseline = await logged_baseline(desk, grant, validator)
            wants_copy = routing.route == "sessions_spawn" and contract and contract.needs_workspace
            if not (wants_copy and baseline):
                report = await _run(grant, agent, context, baseline, validator, second_judge)
            else:
                movable = not isinstance(agent, Runner) or agent.can_work_in_copy
                async with isolated(desk, context, validator, turn, baseline, movable) as run:
                    judge = run or validator
                    report = await _run(grant, agent, context, baseline, judge, second_judge)
                    if run and report.verdict:
                        report.verdict = await run.apply(report.verdict)
                routing = context._routed()
    except Unverifiable as error:
        report = unverifiable_report(obligation, error)
    except RunnerPaused as error:
        return report_on(obligation, "paused", reason=str(error))
    report.route, report.route_reason = routing
    # A handler that never read its prompt did not have the constraints.
    if grant.plan and context._prompt is not None:
        report.constraints = tuple(grant.plan.constraints)
    return report


async def _run(
    grant: Grant,
    agent: Callable[[WakeContext], Awaitable[object]],
    context: WakeContext,
    baseline: dict[str, Any] | None,
    validator: Validator | IsolatedRun,
    second_judge: SecondJudge | None,
) -> Report:
    obligation = grant.obligation
    (said, actions), failure = await run_agent(agent, context, grant.timeout_seconds)
    reply = context._without_prompt(said)
    if failure is None and (declared := declared_ending(reply)):
        return report_on(obligation, declared.ending, reason=declared.reason, to=declared.to)
    verdict = await validator.judge(
        request=obligation.text,
        reply=reply,
        contract=obligation.contract,
        baseline=baseline,
        actions=actions,
        failure=failure,
    )
    if verdict.error == "empty_answer" and reply != said:
        verdict = _ECHOED_PROMPT
    if second_judge and is_close_call(verdict, obligation.contract):
        verdict = await reconsider(second_judge, verdict, obligation.text, reply, actions)
    return answer_report(obligation, reply if reply == said else reply.strip(), verdict)


async def run_agent(
    agent: Callable[[WakeContext], Awaitable[object]], context: WakeContext, seconds: float
) -> tuple[Reply, str | None]:
    """The reply, and what went wrong with the run, if anything did."""
    loop, limit = asyncio.get_running_loop(), asyncio.timeout(None)
    # A timer costs more than a quick handler does, so only a run that pauses gets one.
    arming = loop.call_soon(limit.reschedule, loop.time() + seconds)
    try:
        try:
            async with limit:
                try:
                    returned, failure = await agent(context), None
                finally:
                    arming.cancel()
        except RunFailed as error:
            returned, failure = error.reply, str(error)
        text, actions = returned if isinstance(returned, Reply) else (returned, None)
        reply = Reply(as_reply(text), actions)
        check_size(reply.text)
    except RunnerPaused:
        raise
    except RunFailed as error:
        return Reply(""), str(error)
    except (Exception, SystemExit) as error:
        if limit.expired():
            return Reply(""), f"The attempt was stopped at its time limit of {seconds:g} s."
        return Reply(""), f"The handler raised {type(error).__name__}: {str(error)[:1500]}"
    return reply, failure
