"""Judges each turn of a conversation by what was asked in it, and never traps a person."""

import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from adapters.hosts import prompts
from adapters.hosts.dialogue import Dialogue
from adapters.hosts.hooks.events import HookEvent, dialogue_of
from adapters.hosts.prompts import HOOK_MARK, WAKE_MARK
from adapters.hosts.records import clip
from adapters.hosts.state import forget_old, state_file
from adapters.hosts.turns import Conversation, HostEvent
from omega.checks import Check
from omega.demands import demands
from omega.judge import SecondJudge, unwrap
from omega.run import Earlier, Run
from omega.validator import Unverifiable, Validator
from reactor.home import Home, given_endpoint
from signalstream.entries import BLOCKING_ERRORS, Verdict
from signalstream.private_file import write_private
from signalstream.signals import Contract, Usage

_KEPT_DAYS = 7
_EARLIER_REQUESTS = 8
# A host stamps a prompt before its hook has started.
_STARTING = timedelta(seconds=30)


class Task(msgspec.Struct):
    """One request's work. Its terms are fixed at the prompt, so the agent cannot edit them."""

    workspace: str
    contract: Contract | None
    checks: dict[str, Check]
    max_attempts: int
    request: str | None = None
    asks: bool = True
    """False for thanks or a greeting, and for work that a duty loop judges."""
    earlier: list[str] = []
    follow_ups: tuple[str, ...] = ()
    began: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    turn: str | None = None
    baseline: dict[str, Any] | None = None
    unverifiable: str | None = None
    attempts: int = 0
    was_unsure: bool = False
    let_stop: bool = False
    is_met: bool = False
    reply: str = ""
    logged_until: datetime | None = None
    """The reactor has been told of the conversation up to then."""
    reported: Usage | None = None
    """What it has been told of this turn's cost."""

    def validator(self) -> Validator:
        # The session may hold the workspace's turn itself, through a duty loop or MCP.
        workspace = None if self.unverifiable else Path(self.workspace)
        return Validator(workspace, self.checks, apart="hooks", in_conversation=True)


class Objection(NamedTuple):
    text: str
    sends_back: bool
    """Otherwise the agent may stop, and the text is for the person."""


async def respond(
    event: HookEvent, hook: str, new_task: Callable[[], Task], judge: SecondJudge | None
) -> dict[str, str]:
    """What to tell the host. `hook` tells apart several hooks in one session."""
    if event.agent_id:
        return {}
    path = state_file("hooks", event.session_id, hook)
    task, response = _load(path), {}
    if event.is_stop:
        task = task or new_task()
        objection = await _on_stop(task, event, judge) if task.asks else None
        task.let_stop = not (objection and objection.sends_back)
        if objection:
            tell = event.format.warn if task.let_stop else event.format.send_back
            response = tell(objection.text)
    else:
        task = await _on_prompt(task, event, new_task)
        forget_old(path.parent, _KEPT_DAYS)
    write_private(path, msgspec.json.encode(task))
    return response


async def _on_prompt(before: Task | None, event: HookEvent, new_task: Callable[[], Task]) -> Task:
    """The event also fires in the middle of a turn, where a new baseline would hide its edits."""
    text = clip(prompts.without_additions(event.prompt or ""))
    if before and (HOOK_MARK in text[:200] or text.startswith(prompts.NOTICES)):
        before.asks = before.asks and not before.is_met
        return before
    if before and before.asks and not before.let_stop and _is_mid_turn(before, event):
        if not prompts.asks_nothing(text):
            before.request = clip(f"{before.request}\n{text}")
        return before
    was_asked = before is not None and prompts.ends_by_asking(before.reply)
    goes_on = prompts.is_go_on(text) or (was_asked and prompts.may_be_an_answer(text))
    if before and before.asks and goes_on and not before.is_met:
        afresh = replace(before, attempts=0, was_unsure=False, let_stop=False, reported=None)
        said = (*before.follow_ups, before.reply[-200:], text[:2000])[-2 * _EARLIER_REQUESTS :]
        return replace(afresh, turn=event.turn_id, follow_ups=said)
    task = replace(new_task(), request=text, turn=event.turn_id)
    is_idle = prompts.asks_nothing(text) or (prompts.is_assent(text) and not was_asked)
    task.asks = not (is_idle or text.startswith(WAKE_MARK))
    task.logged_until = before.logged_until if before else task.began - _STARTING
    task.earlier = (
        [*before.earlier, (before.request or "")[:2000]][-_EARLIER_REQUESTS:] if before else []
    )
    try:
        task.baseline = await task.validator().baseline(task.contract) if task.asks else None
    except Unverifiable as error:
        task.unverifiable = error.detail
    return task


def _is_mid_turn(task: Task, event: HookEvent) -> bool:
    """No stop has come since the last prompt, but none follows an interrupt or an error either."""
    if event.turn_id and task.turn:
        return event.turn_id == task.turn
    dialogue = dialogue_of(event)
    return dialogue is None or dialogue.is_running(datetime.now(UTC))


async def _on_stop(task: Task, event: HookEvent, judge: SecondJudge | None) -> Objection | None:
    dialogue = dialogue_of(event)
    run = unwrap(Run(event.last_assistant_message or "", "finished"), task.request)
    if dialogue:
        stint = dialogue.stint
        run.actions = [*stint.actions]
        run.todos = stint.open_todos
    earlier = Earlier(tuple(task.earlier), tuple(dialogue.earlier_actions) if dialogue else ())
    earlier = replace(earlier, follow_ups=task.follow_ups)
    task.reply = (run.text or "")[-2000:]
    async with _reporting(task, event, dialogue) as report:
        verdict = await _judge(task, run, earlier, judge)
        # The host wakes the agent when its background work ends, and that reply is judged.
        if verdict.error == "ack_only" and dialogue and dialogue.stint.jobs:
            return None
        if report:
            spent = dialogue.stint.usage if dialogue else None
            await report(run.text or "", verdict, spent and spent.since(task.reported))
            task.reported = spent
    task.is_met = verdict.outcome == "accepted"
    is_planning = event.permission_mode == "plan"
    return None if is_planning else _decide(task, verdict, event.stop_hook_active)


def _reporting(
    task: Task, event: HookEvent, dialogue: Dialogue | None
) -> AbstractAsyncContextManager[Any]:
    if os.environ.get("REACTOR_OBLIGATION") or not (given_endpoint(None) or Home().is_occupied()):
        return nullcontext()
    from adapters.hosts.hooks.reporting import reporting

    if dialogue is None:
        source = event.host
        dialogue = Dialogue(Conversation(source, source, event.session_id, "", task.workspace), {})
        # A follower that can read the transcript names the request otherwise.
        if task.request and not event.transcript_path:
            prompt = HostEvent(id=task.began.isoformat(), at=task.began, line=0)
            dialogue.prompt(prompt, task.request)
    since, task.logged_until = task.logged_until or task.began, datetime.now(UTC)
    return reporting(dialogue, since)


async def _judge(task: Task, run: Run, earlier: Earlier, judge: SecondJudge | None) -> Verdict:
    if task.unverifiable and task.contract and task.contract.needs_workspace:
        return Verdict("unverifiable", detail=task.unverifiable)
    if task.request is None:
        detail = "No baseline was taken. Add the very same command as a UserPromptSubmit hook."
        return Verdict("unverifiable", detail=detail)
    return await task.validator().judge(
        request=task.request,
        run=run,
        contract=task.contract,
        baseline=task.baseline,
        earlier=earlier,
        second_judge=judge,
    )


def _decide(task: Task, verdict: Verdict, is_continued: bool) -> Objection | None:
    if task.let_stop and not is_continued:
        task.attempts, task.was_unsure = 0, False
    task.attempts += 1
    if verdict.outcome == "accepted" or verdict.error == "needs_input":
        return None
    can_mend = verdict.error is not None and verdict.error not in BLOCKING_ERRORS
    if verdict.outcome == "unsure":
        can_mend, task.was_unsure = not task.was_unsure, True
    why = f"{verdict.error or verdict.outcome}: {verdict.detail}"
    if not can_mend or task.attempts >= task.max_attempts:
        return Objection(f"{HOOK_MARK} The work was not accepted. {why}", sends_back=False)
    wanted = "\n".join(
        f"- {line}" for line in demands(task.contract, task.request, task.follow_ups)
    )
    reason = (
        f"{HOOK_MARK} Attempt {task.attempts} of {task.max_attempts} was not accepted. {why}\n\n"
        f"Mend that, or say plainly that you cannot. All of this must hold:\n{wanted}"
    )
    return Objection(reason, sends_back=True)


def _load(path: Path) -> Task | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Task)
    except (FileNotFoundError, msgspec.DecodeError, ValueError):
        return None
