"""Judges each turn of a conversation by what was asked in it, and never traps a person."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from adapters.hosts import prompts
from adapters.hosts.dialogue import Dialogue
from adapters.hosts.follow_ups import is_relayed
from adapters.hosts.hooks.events import HookEvent, dialogue_of
from adapters.hosts.hooks.repeats import is_a_repeat
from adapters.hosts.prompts import HOOK_MARK, WAKE_MARK
from adapters.hosts.records import clip
from adapters.hosts.state import forget_old, state_file
from adapters.hosts.turns import Conversation, HostEvent
from duty_loop.attempt import Attempt
from duty_loop.verify import unlogged_attempt, verdict_of
from omega.checks import Check
from omega.demands import demands
from omega.judge import SecondJudge, conversation
from omega.routing import OWN_SESSION
from omega.run import Earlier, Run
from omega.terms import read_terms
from omega.validator import Unverifiable, Validator
from reactor.home import Home, given_endpoint
from reactor.policy.hook import SKIP_MARK, HookSetup
from signalstream.entries import BLOCKING_ERRORS, Error, Report, Verdict
from signalstream.masked_values import MaskedValues
from signalstream.private_file import write_private
from signalstream.redaction import Redactor, environment_secrets
from signalstream.signals import Contract, Usage

_KEPT_DAYS = 7
_FAILED = ("failed", "limited")
_EARLIER_REQUESTS = 8
_REQUEST, _PROPOSAL = 2000, 600
# A host stamps a prompt before its hook has started.
_STARTING = timedelta(seconds=30)
# After these, the work is still under way. After any other refusal, it starts afresh.
_UNDER_WAY = {*conversation.OF_WORDS, *BLOCKING_ERRORS, "unsure"}


class HookTask(msgspec.Struct):
    """One request's work. Its terms are fixed at the prompt, so the agent cannot edit them."""

    workspace: str
    contract: Contract | None
    checks: dict[str, Check]
    max_attempts: int
    setup: HookSetup = HookSetup()
    request: str | None = None
    asks: bool = True
    """False for thanks, a greeting or a skipped turn, and for work that a duty loop judges."""
    earlier: list[str] = []
    follow_ups: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()
    """What was said in the turns that this one continues. Its permissions hold."""
    standing: tuple[str, ...] = ()
    """The person's rules for the future, whose permissions hold too."""
    began: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    turn: str | None = None
    baseline: dict[str, Any] | None = None
    unverifiable: str | None = None
    attempts: int = 0
    let_stop: bool = False
    result: str | None = None
    """The last verdict's error, or else its outcome."""
    files_left: str | None = None
    """The digest of the workspace when the agent stopped with the work under way."""
    reply: str = ""
    logged_until: datetime | None = None
    """The reactor has been told of the conversation up to then."""
    reported: Usage | None = None
    """What it has been told of this turn's cost."""

    @property
    def off(self) -> frozenset[Error]:
        is_idle = not self.follow_ups and conversation.may_ask_nothing(self.request)
        return self.setup.off | conversation.OF_WORDS if is_idle else self.setup.off

    def attempt(
        self, judge: SecondJudge | None = None, off: frozenset[Error] = frozenset()
    ) -> Attempt:
        workspace = Path(self.workspace)
        leeway = conversation.Leeway((*self.standing, *self.inherited), off)
        watched = None if self.unverifiable else workspace
        validator = Validator(watched, self.checks, apart="hooks", leeway=leeway)
        attempt = unlogged_attempt(
            self.request, self.contract, validator, workspace, judge, routing=OWN_SESSION
        )
        # The session may hold the workspace's lock itself, through a duty loop or MCP.
        attempt.takes_lock, attempt.baseline = False, self.baseline
        return attempt


class Objection(NamedTuple):
    text: str
    sends_back: bool
    """Otherwise the agent may stop, and the text is for the person."""


async def respond(
    event: HookEvent,
    hook: str,
    new_task: Callable[[], HookTask],
    judge: SecondJudge | None,
    redactor: Redactor | None = None,
) -> dict[str, str]:
    """What to tell the host. `hook` tells apart several hooks in one session."""
    if event.agent_id or is_a_repeat(event, hook):
        return {}
    path = state_file("hooks", event.session_id, hook)
    task, response = _load(path), {}
    mask = partial(_masked, redactor or Redactor(), event.session_id)
    if event.is_stop:
        task = task or new_task()
        # Even a turn that is not judged may repeat a secret that only its calls name.
        dialogue = dialogue_of(event)
        is_known = event.format.gives_reply or _take_reply(event, dialogue)
        objection = await _on_stop(task, event, dialogue, judge) if task.asks and is_known else None
        if dialogue:
            mask = partial(mask, actions=dialogue.activity.actions)
        task.reply = mask(event.last_assistant_message or "")[-_PROPOSAL:]
        task.let_stop = not (objection and objection.sends_back)
        if objection:
            tell = event.format.warn if task.let_stop else event.format.send_back
            response = tell(mask(objection.text))
    else:
        prompt = (event.prompt or "").removeprefix(event.format.plan_prefix)
        text = clip(mask(prompts.without_additions(prompt)))
        task = await _on_prompt(task, event, text, new_task)
        for folder in (path.parent, state_file("masked-values").parent):
            forget_old(folder, _KEPT_DAYS)
    write_private(path, msgspec.json.encode(task), synced=False)  # A power cut ends the turn too.
    return response


def _masked(redactor: Redactor, session: str, text: str, actions: Iterable[object] = ()) -> str:
    """A reply, or a later prompt, may repeat a secret without its name."""
    earlier = MaskedValues(state_file("masked-values", session))
    earlier.refresh()
    redactor = redactor.knowing(environment_secrets(os.environ))
    found = redactor.in_calls(actions)
    masked = redactor.knowing(found | earlier.find(session, text)).text(text, found)
    if found:
        earlier.add(session, found, redactor)
        earlier.save()
    return masked


async def _on_prompt(
    before: HookTask | None, event: HookEvent, text: str, new_task: Callable[[], HookTask]
) -> HookTask:
    """The event also fires in the middle of a turn, where a new baseline would hide its edits."""
    if before and (HOOK_MARK in text[:200] or text.startswith(prompts.NOTICES) or is_relayed(text)):
        before.asks = before.asks and before.result != "accepted"
        return before
    is_skipped = SKIP_MARK in text.lower()
    if before and before.asks and not before.let_stop and _is_mid_turn(before, event):
        before.asks = not is_skipped
        if not prompts.asks_nothing(text):
            before.request = clip(f"{before.request}\n{text}")
        return before
    was_asked = before is not None and prompts.ends_by_asking(before.reply)
    task = replace(new_task(), request=text, turn=event.turn_id)
    is_idle = prompts.asks_nothing(text) or (prompts.is_assent(text) and not was_asked)
    task.asks = not (is_idle or is_skipped or text.startswith(WAKE_MARK))
    task.logged_until = before.logged_until if before else task.began - _STARTING
    if task.asks:
        try:
            await (attempt := task.attempt()).begin()
            task.baseline = attempt.baseline
        except Unverifiable as error:
            task.unverifiable = error.detail
    if before is None:
        return task
    goes_on = prompts.is_go_on(text) or (was_asked and prompts.may_be_an_answer(text))
    if goes_on and task.asks and await _is_under_way(before):
        said = (*before.follow_ups, before.reply[-200:], text[:_REQUEST])[-2 * _EARLIER_REQUESTS :]
        afresh = replace(before, attempts=0, let_stop=False, reported=None, setup=task.setup)
        return replace(afresh, turn=event.turn_id, follow_ups=said)
    last = (before.request or "")[:_REQUEST]
    task.earlier, task.standing = [*before.earlier, last][-_EARLIER_REQUESTS:], before.standing
    if conversation.is_standing(last):
        task.standing = (*before.standing, last)[-_EARLIER_REQUESTS:]
    if goes_on or is_idle or conversation.refers_back(text):
        # To say yes to the agent's proposal is to ask for it.
        proposal = (before.reply,) if goes_on and was_asked else ()
        said = (*before.inherited, last, *before.follow_ups, *proposal)
        task.inherited = said[-2 * _EARLIER_REQUESTS :]
    return task


async def _is_under_way(task: HookTask) -> bool:
    """Whether the next turn can be judged as more of this one, from the same baseline.

    It cannot if the person has changed files since, or if "go on" lifts an order to change none.
    """
    if not task.asks or task.result not in _UNDER_WAY:
        return False
    if read_terms(task.request, task.follow_ups).limits.keeps & {"files", "code"}:
        return False
    return task.files_left == await task.attempt().validator.files_digest()


def _is_mid_turn(task: HookTask, event: HookEvent) -> bool:
    """No stop has come since the last prompt, but none follows an interrupt or an error either."""
    if not event.format.prompts_mid_turn:
        return False
    if event.turn_id and task.turn:
        return event.turn_id == task.turn
    dialogue = dialogue_of(event)
    # It was sent back, but nothing has followed its reply: the host did not go on.
    if dialogue and ((task.result and dialogue.last_words) or dialogue.ending in _FAILED):
        return False
    return dialogue is None or dialogue.is_running(datetime.now(UTC))


def _take_reply(event: HookEvent, dialogue: Dialogue | None) -> bool:
    """False if the transcript shows no end: it is unreadable, or the run failed or was stopped."""
    event.last_assistant_message = dialogue.last_words if dialogue else None
    return bool(dialogue and (dialogue.last_words or dialogue.ending == "finished"))


async def _on_stop(
    task: HookTask, event: HookEvent, dialogue: Dialogue | None, judge: SecondJudge | None
) -> Objection | None:
    attempt = task.attempt(judge, task.off)
    run = Run(event.last_assistant_message or "", "finished")
    actions = tuple(dialogue.earlier_actions if dialogue else ())
    if dialogue:
        activity = dialogue.activity
        run.actions, run.todos = [*activity.actions], activity.open_todos
        run.usage = activity.usage and activity.usage.since(task.reported)
    attempt.grant.earlier = Earlier(tuple(task.earlier), actions, follow_ups=task.follow_ups)
    async with _reporting(task, event, dialogue) as log:
        report = await _answer(task, attempt, run, event.format.prompt_event)
        verdict = verdict_of(report)
        task.result = verdict.error or verdict.outcome
        if task.result in _UNDER_WAY:
            task.files_left = await attempt.validator.files_digest()
        # The host wakes the agent when its background work ends, and that reply is judged.
        if dialogue and dialogue.has_jobs and conversation.is_waiting(task.request, run, verdict):
            return None
        if log:
            await log(report if report.verdict else attempt.report(run.text, verdict))
            task.reported = dialogue.activity.usage if dialogue else None
    if task.let_stop and not event.stop_hook_active:
        task.attempts = 0
    task.attempts += 1
    is_planning = event.permission_mode == "plan" or (dialogue and dialogue.is_planning)
    return None if is_planning else _objection(task, run, verdict)


def _reporting(
    task: HookTask, event: HookEvent, dialogue: Dialogue | None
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


async def _answer(task: HookTask, attempt: Attempt, run: Run, prompt_event: str) -> Report:
    if task.unverifiable and task.contract and task.contract.needs_workspace:
        return attempt.report(run.text, Verdict("unverifiable", detail=task.unverifiable))
    if task.request is None:
        detail = f"No baseline was taken. Add the very same command as a {prompt_event} hook."
        return attempt.report(run.text, Verdict("unverifiable", detail=detail))
    return await attempt.answer(run)


def _objection(task: HookTask, run: Run, verdict: Verdict) -> Objection | None:
    """It sends a turn back only when sure, and warns only of what the reply does not show."""
    is_doubt = verdict.outcome == "unsure" and verdict.rule != conversation.MAYBE_OLD
    if verdict.outcome == "accepted" or is_doubt or verdict.error in BLOCKING_ERRORS | task.off:
        return None
    why = f"{task.result}: {verdict.detail}"
    if verdict.error:
        why += f"\n(The rule is {verdict.error}. `reactor hook rules` says how to switch it off.)"
    may_stop = task.setup.warn_only or task.attempts >= task.max_attempts or not verdict.error
    if may_stop or conversation.turns_to_the_person(task.request, run, verdict):
        return Objection(f"{HOOK_MARK} The work was not accepted. {why}", sends_back=False)
    # A check may have failed before, so the contract's demand that it passes is left out.
    contract = task.contract and replace(task.contract, checks=[])
    wanted = "\n".join(f"- {line}" for line in demands(contract, task.request, task.follow_ups))
    reason = (
        f"{HOOK_MARK} Attempt {task.attempts} of {task.max_attempts} was not accepted. {why}\n\n"
        "Mend that, or say plainly that you cannot. Undo nothing that the user asked for. "
        f"All of this must hold:\n{wanted}"
    )
    return Objection(reason, sends_back=True)


def _load(path: Path) -> HookTask | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=HookTask)
    except (FileNotFoundError, msgspec.DecodeError, ValueError):
        return None
