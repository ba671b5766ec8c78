"""What can be an agent: a Python handler, or any command."""

import asyncio
import inspect
import os
import types
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from duty_loop.context import WakeContext
from omega.judge.envelopes import read_envelope
from omega.process import MAX_STDERR_BYTES, ProcessResult, clean_environment, run_process
from omega.programs import find_program
from omega.run import Run
from reactor.obligation import Obligation
from signalstream.errors import BadInput
from signalstream.redaction import end_of, start_of

Handler = Callable[[WakeContext], Awaitable[str | Run] | str | Run]
Agent = Callable[[WakeContext], Awaitable[object]]

# An answer and its verdict share one log entry.
MAX_REPLY_BYTES = 400 * 1024
# A host's stream of events holds every tool's output too.
MAX_OUTPUT_BYTES = 32 * 1024 * 1024
_STDERR_CHARACTERS = 1500


class RunFailed(Exception):
    """The agent's run crashed or was cut off. What it had said by then is kept."""

    def __init__(self, failure: str, reply: str = "") -> None:
        super().__init__(failure)
        self.reply = reply


class RunnerPaused(Exception):
    """No run can succeed until a person acts. The agent is paused, and the attempt refunded."""


class Runner(ABC):
    """An agent whose runs cost money, so it has a budget even if the policy sets none."""

    budget = 120
    can_work_in_worktree = True
    takes_a_cap = False
    """It stops at the context's `max_usd`."""
    needs_price_of: str | None = None
    """Its model, if it is known to give tokens and no dollars."""

    def cannot_do(self, obligation: Obligation) -> str | None:
        """Why no run could close this work, if that is known beforehand. It is then blocked."""
        return None

    @abstractmethod
    async def __call__(self, context: WakeContext) -> str | Run: ...


class Command(Runner):
    """Gets the prompt on its standard input, and answers on its standard output."""

    def __init__(self, command: Sequence[str], workspace: Path | None = None) -> None:
        program = command[0]
        found = find_program(program) or find_program(program, workspace)
        if found is None:
            raise BadInput(
                f"Cannot run {program!r}: no such program, or it is not executable. "
                "Check its name and your PATH."
            )
        # Absolute, since it runs in the workspace and was named from here.
        self._command = [str(Path(found).absolute()), *command[1:]]
        # The work under review must not supply the script that reviews it.
        scripts = ((word, (workspace or Path()) / word) for word in self._command)
        self._as_reviewer = [str(f.absolute()) if os.path.isfile(f) else w for w, f in scripts]  # noqa: PTH113 (a word may be too long for a name)
        self.can_work_in_worktree = not any(word.startswith("../") for word in command[1:])

    async def __call__(self, context: WakeContext) -> str:
        command = self._as_reviewer if context.obligation.is_approval else self._command
        result = await run_for(context, command, context.prompt)
        reply = result.stdout.decode(errors="replace").strip()
        if result.exit_code:
            raise RunFailed(how_it_failed(result), reply)
        return reply


def environment_for(context: WakeContext) -> dict[str, str]:
    """It tells a program which attempt it runs for."""
    obligation = context.obligation
    told = {"REACTOR_OBLIGATION": obligation.id, "REACTOR_ATTEMPT": str(obligation.attempts)}
    told |= {"REACTOR_ROUTE": context.route, "REACTOR_SESSION": context.session}
    if context.workspace:
        told["PWD"] = str(context.workspace)
    return clean_environment() | told


async def run_for(
    context: WakeContext,
    command: Sequence[str],
    prompt: str,
    on_output: Callable[[bytes, bool], None] | None = None,
) -> ProcessResult:
    """Runs an attempt's program in its workspace."""
    printed: list[bytes] = []

    def hear(chunk: bytes, is_stderr: bool) -> None:
        if not is_stderr:
            printed.append(chunk)
        for listener in filter(None, (on_output, context.on_output)):
            listener(chunk, is_stderr)

    try:
        result = await run_process(
            command,
            cwd=context.workspace,
            env=environment_for(context),
            stdin=prompt.encode(),
            timeout=None,
            max_output=MAX_OUTPUT_BYTES,
            on_output=hear,
        )
    except asyncio.CancelledError:
        so_far = read_envelope(b"".join(printed).decode(errors="replace"))
        context.usage = so_far.usage if so_far else None
        raise
    except OSError as error:
        raise RunFailed(f"The command could not start: {error.strerror}.") from error
    if result.truncated:
        context.is_uncounted = True
        raise RunFailed(
            f"The command was stopped, as it printed more than {MAX_OUTPUT_BYTES:,} bytes, or "
            f"{MAX_STDERR_BYTES:,} to stderr. Write the long part to a file, and name that."
        )
    return result


def how_it_failed(result: ProcessResult) -> str:
    code = result.exit_code
    how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
    said = end_of(result.stderr.decode(errors="replace").strip(), _STDERR_CHARACTERS)
    return f"The command {how}. {said}".strip()


def as_coroutine_function(handler: Handler | Runner) -> Agent:
    """A plain function runs in a thread, so that it cannot hold up the leases."""
    if inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(type(handler).__call__):
        return handler  # type: ignore[return-value]

    async def in_thread(context: WakeContext) -> object:
        reply = await asyncio.to_thread(handler, context)
        return await reply if inspect.isawaitable(reply) else reply

    return in_thread


def as_reply(returned: object) -> str:
    """Text that the log can hold; a dict or list becomes its JSON."""
    if returned is None:
        return ""
    if isinstance(returned, bytes):
        return returned.decode(errors="replace")
    reply = returned if isinstance(returned, str) else msgspec.json.encode(returned).decode()
    return reply if reply.isascii() else reply.encode(errors="replace").decode()


def why_too_long(reply: str) -> str | None:
    if len(reply) > MAX_REPLY_BYTES // 6 and len(msgspec.json.encode(reply)) > MAX_REPLY_BYTES:
        return (
            f"The reply is over the limit of {MAX_REPLY_BYTES:,} bytes. "
            "Write the long part to a file, and name that."
        )
    return None


async def run_agent(agent: Agent, context: WakeContext, seconds: float) -> Run:
    """The record of one run, however it ends. Raises only RunnerPaused."""
    limit = None
    try:
        # A time limit costs more than a quick handler does, so only a run that pauses gets one.
        steps = agent(context).__await__()
        try:
            awaited = next(steps)
        except StopIteration as end:
            returned = end.value
        else:
            async with asyncio.timeout(seconds) as limit:
                try:
                    returned = await _rest_of(steps, awaited)
                except asyncio.CancelledError:
                    context.is_uncounted = isinstance(agent, Runner)
                    raise
        context.is_uncounted = isinstance(agent, Runner)  # Until its record gives a cost.
        return returned if isinstance(returned, Run) else Run(as_reply(returned), "finished")
    except RunnerPaused:
        raise
    except RunFailed as error:
        return Run(error.reply, "failed", failure=str(error))
    except BaseException as error:
        # A handler that awaits a cancelled task raises this too, though nobody cancelled the run.
        task = asyncio.current_task()
        is_cancelled = isinstance(error, asyncio.CancelledError) and task and task.cancelling()
        if is_cancelled or isinstance(error, KeyboardInterrupt | GeneratorExit):
            raise
        if limit and limit.expired():
            failure = f"The attempt was stopped at its time limit of {seconds:g} s."
        else:
            failure = f"The handler raised {type(error).__name__}: {start_of(str(error), 1500)}"
        return Run("", "failed", failure=failure)


@types.coroutine
def _rest_of(steps: Generator[Any, Any, object], awaited: object) -> Generator[Any, Any, object]:
    """Goes on with a coroutine that has paused to wait for something."""
    while True:
        try:
            yield awaited
            break
        except BaseException as error:
            try:
                awaited = steps.throw(error)
            except StopIteration as end:
                return end.value
    return (yield from steps)
