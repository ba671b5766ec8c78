"""A host's program as the agent of a duty loop."""

import json
import re
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adapters.hosts.host import Program
from adapters.hosts.registry import programs
from adapters.hosts.state import forget_old, state_file
from duty_loop.context import WakeContext
from duty_loop.runners import Runner, RunnerPaused, how_it_failed, run_for
from omega.checks import Check
from omega.judge.endings import SCHEMA, Channel, declared_ending, with_declaration
from omega.programs import find_program
from omega.run import Run
from omega.streams.events import Stream
from omega.streams.recording import Recording, json_in
from omega.terms import read_terms
from reactor.fold.earlier_turns import follow_ups
from reactor.policy.runners import refuse_bypass
from signalstream.private_file import write_private
from signalstream.redaction import start_of
from signalstream.signals import Usage

_KEPT_DAYS = 30
_MODEL = re.compile(r"(?:^| )(?:-m|--model)[ =](\S{1,200})").search
_CONVERSATION = re.compile(rb'"(?:session|thread)_id": ?"(\w[\w-]{7,80})"').search
_IS_GONE = re.compile(r"(?i)no conversation found|no rollout found|(?:thread|session) not found")
_LOGGED_OUT = re.compile(
    r"(?i)not logged in|run /login|invalid api key|failed to authenticate|authentication_error"
    r"|\b401\b|unauthorized|token (?:has )?(?:expired|been revoked)|(?:log|sign) ?in again"
    r"|missing environment variable|authentication (?:failed|required)|ProviderAuthError"
    r"|incorrect api key|invalid x-api-key|api key (?:is missing|not valid)"
)
_CANNOT_START = re.compile(
    r"(?i)not inside a trusted directory|unknown option|unexpected argument|error loading config"
)


class ProgramRunner(Runner):
    """Keeps a thread's conversation, and pauses the agent if only a person can mend its host."""

    channel: Channel | None = "line"

    def __init__(
        self,
        host: str,
        arguments: Sequence[str],
        checks: Mapping[str, Check],
        program: Program | None = None,
    ) -> None:
        refuse_bypass(arguments, host)
        self._host, self._program = host, program or programs()[host]
        self._arguments, self._checks = list(arguments), [c.command for c in checks.values()]
        if option := self._program.schema_option:
            # The user's own schema leaves no room for a declaration.
            self.channel = None if self._has_option(option) else "field"

    async def __call__(self, context: WakeContext) -> Run:
        context.channel = self.channel
        # Each host files a conversation under its folder.
        saved = state_file(
            "conversations", self._host, context.session, context.workspace or Path.cwd()
        )
        conversation = None
        with suppress(FileNotFoundError):
            conversation = saved.read_text()
        forget_old(saved.parent, _KEPT_DAYS)
        run = await self._run(context, conversation, saved)
        if conversation and not run.actions and _IS_GONE.search(run.failure or ""):
            run = await self._run(context, None, saved)
        failure = " ".join((run.failure or "").split())
        if run.ending == "failed" and _LOGGED_OUT.search(failure):
            raise self._logged_out(failure)
        if not run.actions and _CANNOT_START.search(failure):
            raise RunnerPaused(f"{self._host} refused to start. {start_of(failure, 600)}")
        return run

    @abstractmethod
    async def _run(self, context: WakeContext, conversation: str | None, saved: Path) -> Run:
        """Writes the conversation's id to `saved` as soon as it is known."""

    def _find(self) -> str:
        name, package = self._program.name, self._program.package
        if (program := find_program(name)) is None:
            remedy = f"Install it: npm install -g {package}" if package else "Give its full path."
            raise RunnerPaused(f"`{name}` is not on this loop's PATH. {remedy}")
        return str(Path(program).absolute())

    def _logged_out(self, failure: str) -> RunnerPaused:
        remedy = f"Run `{self._program.login}`" if self._program.login else "Log in to it"
        return RunnerPaused(
            f"{self._host} is not logged in. {remedy} as this user, or set its API key. "
            f"{start_of(failure, 300)}"
        )

    def _has_option(self, *names: str) -> bool:
        return any(word.partition("=")[0] in names for word in self._arguments)

    @property
    def _model(self) -> str:
        named = _MODEL(" ".join(self._arguments))
        return named[1] if named else self._host


class HostRunner(ProgramRunner):
    """A host that takes one prompt, and prints its events as JSON."""

    stream: Stream

    async def _run(self, context: WakeContext, conversation: str | None, saved: Path) -> Run:
        head = bytearray()

        def note_conversation(chunk: bytes, is_stderr: bool) -> None:
            """At once, so that a run that is killed can be resumed too."""
            if not is_stderr and len(head) < 1 << 16 and not _CONVERSATION(head):
                head.extend(chunk)
                if found := _CONVERSATION(head):
                    write_private(saved, bytes(found[1]))

        more = self._schema() + (self.cap(context.max_usd) if context.max_usd else [])
        if orders_a_commit(context):
            more += self.leave_to_commit(context.git_folder)
        if context.is_worktree_without_git:
            more += self.leave_to_work_without_git()
        command = [self._find(), *self.command(conversation, *more)]
        result = await run_for(context, command, self._prompt(context), note_conversation)
        printed = json_in(result.stdout.decode(errors="replace"))
        recording = Recording(self.stream, printed)
        run = _with_reply(recording) if printed else Run("", "failed", [])
        if recording.total:
            before = swap_total(saved.with_suffix(".usage"), recording.total)
            run.usage = self.own_share(
                recording.total, before if conversation else None, recording.seen
            )
        if result.exit_code:
            if _IS_GONE.search(result.stderr.decode(errors="replace")):
                run.failure = how_it_failed(result)
            run.ending = run.ending if run.ending == "limited" else "failed"
            run.failure = run.failure or how_it_failed(result)
        return run

    @abstractmethod
    def command(self, conversation: str | None, *more: str) -> list[str]:
        """Its arguments, with leave to edit the workspace and to run its checks, and no more."""

    def cap(self, usd: float) -> list[str]:
        """The arguments that stop a run once it has cost this much."""
        return []

    def leave_to_commit(self, git_folder: Path | None) -> list[str]:
        """The arguments that let it commit. `git_folder` is a worktree's own, if it is in one."""
        return []

    def leave_to_work_without_git(self) -> list[str]:
        """For a worktree that is no repository, as when the workspace has no commit yet."""
        return []

    @abstractmethod
    def own_share(self, total: Usage, before: Usage | None, seen: Usage | None) -> Usage:
        """What this run cost, from its conversation's totals and the counts in its stream."""

    def _schema(self) -> list[str]:
        option, schema = self._program.schema_option, json.dumps(SCHEMA)
        if option is None or self.channel != "field":
            return []
        if not self._program.takes_schema_file:
            return [option, schema]
        write_private(file := state_file("schemas", schema), schema.encode())
        return [option, str(file)]

    @property
    def _check_commands(self) -> list[str]:
        """A rule for Claude Code ends at a bracket, and reads a star as anything."""
        return [line for line in map(shlex.join, self._checks) if not re.search(r"[()*]", line)]

    def _prompt(self, context: WakeContext) -> str:
        commands = "".join(f"\n- {command}" for command in self._check_commands)
        return context.prompt + (
            f"\nYou may run the checks, exactly so:{commands}\n" * bool(commands)
        )


def orders_a_commit(context: WakeContext) -> bool:
    return read_terms(context.obligation.text, follow_ups(context.obligation)).orders("commit")


def _with_reply(recording: Recording) -> Run:
    """Words that answer the host's reminder are no reply, and do not undo a `REACTOR` line."""
    run, plain = with_declaration(recording.run), recording.plain_reply
    if not plain or run.ending != "finished":
        return run
    gave_up = run.declared != "done" and declared_ending(plain)
    if run.declared is None or not run.text or (gave_up and not declared_ending(run.text)):
        return with_declaration(replace(run, text=plain))
    return run


def swap_total(file: Path, total: Usage) -> Usage | None:
    """Saves a conversation's total, and returns the one before it."""
    before = None
    with suppress(OSError, msgspec.DecodeError):
        before = msgspec.json.decode(file.read_bytes(), type=Usage)
    write_private(file, msgspec.json.encode(total))
    return before
