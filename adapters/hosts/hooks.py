"""The hooks of Claude Code and Codex: a baseline at each prompt, and a verdict at each stop."""

import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from duty_loop.attempt import Attempt
from duty_loop.verify import unlogged_attempt, verdict_of
from omega.checks import Check
from omega.demands import demands
from omega.judge import SecondJudge
from omega.run import Run
from omega.validator import Unverifiable, Validator
from signalstream.entries import BLOCKING_ERRORS, Verdict
from signalstream.errors import BadInput
from signalstream.private_file import write_private
from signalstream.signals import Contract

_MARK = "[reactor verify]"
_FORGET_SECONDS = 7 * 24 * 3600


class HookEvent(msgspec.Struct):
    hook_event_name: str
    session_id: str
    cwd: str = "."
    prompt: str | None = None
    last_assistant_message: str | None = None
    stop_hook_active: bool = False


class Task(msgspec.Struct):
    """One prompt's work. Its terms are fixed at the prompt, so the agent cannot edit them."""

    workspace: str
    contract: Contract | None
    checks: dict[str, Check]
    max_attempts: int
    request: str | None = None
    baseline: dict[str, Any] | None = None
    unverifiable: str | None = None
    attempts: int = 0
    was_unsure: bool = False
    let_stop: bool = False

    def attempt(self, judge: SecondJudge | None = None) -> Attempt:
        # The session may hold the workspace's turn itself, through a duty loop or MCP.
        workspace = Path(self.workspace)
        validator = Validator(workspace, self.checks, apart="hooks")
        attempt = unlogged_attempt(self.request, self.contract, validator, workspace, judge)
        attempt.takes_turn, attempt.baseline = False, self.baseline
        return attempt


def read_event(data: bytes) -> HookEvent:
    try:
        event = msgspec.json.decode(data.decode("utf-8-sig", errors="replace"), type=HookEvent)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(
            f"--hook reads its host's event as JSON on stdin, and this is none ({error}). "
            "Set it up as a UserPromptSubmit hook and a Stop hook."
        ) from None
    if event.hook_event_name not in ("UserPromptSubmit", "Stop"):
        raise BadInput(
            f"--hook does not serve the event {event.hook_event_name[:60]!r}. "
            "Set it up for UserPromptSubmit and Stop."
        )
    return event


async def respond(
    event: HookEvent, hook: str, new_task: Callable[[], Task], judge: SecondJudge | None
) -> dict[str, str]:
    """What to tell the host. `hook` tells apart several hooks in one session."""
    name = blake2b(ascii((event.session_id, hook)).encode(), digest_size=16).hexdigest()
    path = platformdirs.user_state_path("signal-reactor") / "hooks" / name
    task, response = _load(path), {}
    if event.hook_event_name == "Stop":
        task = task or new_task()
        response = _decide(task, await _judge(task, event, judge), event.stop_hook_active)
    # Codex hands a rejection back as a new prompt, which must not start the task afresh.
    elif task is None or task.let_stop or not task.attempts or _MARK not in (event.prompt or ""):
        task = new_task()
        await _begin(task, event)
        _forget_old(path.parent)
    write_private(path, msgspec.json.encode(task))
    return response


async def _begin(task: Task, event: HookEvent) -> None:
    task.request = event.prompt
    try:
        await (attempt := task.attempt()).begin()
        task.baseline = attempt.baseline
    except Unverifiable as error:
        task.unverifiable = error.detail


async def _judge(task: Task, event: HookEvent, judge: SecondJudge | None) -> Verdict:
    if task.unverifiable:
        return Verdict("unverifiable", detail=task.unverifiable)
    verdict = verdict_of(await task.attempt(judge).answer(Run(event.last_assistant_message or "")))
    if verdict.rule == "no_baseline":
        detail = "No baseline was taken. Add the very same command as a UserPromptSubmit hook."
        return Verdict("unverifiable", detail=detail)
    return verdict


def _decide(task: Task, verdict: Verdict, is_continued: bool) -> dict[str, str]:
    if task.let_stop and not is_continued:
        task.attempts, task.was_unsure = 0, False
    task.attempts += 1
    can_mend = verdict.error is not None and verdict.error not in BLOCKING_ERRORS
    if verdict.outcome == "unsure":
        can_mend, task.was_unsure = not task.was_unsure, True
    task.let_stop = not can_mend or task.attempts >= task.max_attempts
    if verdict.outcome == "accepted":
        return {}
    why = f"{verdict.error or verdict.outcome}: {verdict.detail}"
    if task.let_stop:
        return {"systemMessage": f"{_MARK} The work was not accepted. {why}"}
    wanted = "\n".join(f"- {line}" for line in demands(task.contract))
    reason = (
        f"{_MARK} Attempt {task.attempts} of {task.max_attempts} was not accepted. {why}\n\n"
        f"Mend that, or say plainly that you cannot. All of this must hold:\n{wanted}"
    )
    return {"decision": "block", "reason": reason}


def _load(path: Path) -> Task | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Task)
    except (FileNotFoundError, msgspec.DecodeError, ValueError):
        return None


def _forget_old(folder: Path) -> None:
    for path in folder.glob("*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _FORGET_SECONDS:
                path.unlink()
