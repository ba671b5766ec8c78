"""The runner. Each host that has a folder adds its arguments and its quirks in a subclass."""

import asyncio
import glob
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from adapters.hosts.acp.permissions import Permissions
from adapters.hosts.acp.session import AcpSession, CannotStart
from adapters.hosts.dialogue import Activity, Dialogue
from adapters.hosts.records import Damaged
from adapters.hosts.registry import hosts
from adapters.hosts.runner import ProgramRunner, orders_a_commit, swap_total
from duty_loop.context import WakeContext
from duty_loop.runners import RunnerPaused
from omega.judge.endings import with_declaration
from omega.run import Run
from omega.streams.acp import AcpUpdates
from signalstream.private_file import write_private
from signalstream.redaction import end_of
from signalstream.signals import Action, Usage


class AcpRunner(ProgramRunner):
    updates = AcpUpdates

    def arguments(self) -> Sequence[str]:
        return self._arguments

    def variables(self, permissions: Permissions) -> Mapping[str, str | None]:
        """What makes it ask before it acts. None takes a variable away."""
        return {}

    def transcripts(self, conversation: str) -> str | None:
        """A pattern for where its home holds that conversation."""
        return None

    async def _run(self, context: WakeContext, conversation: str | None, saved: Path) -> Run:
        is_author = not context.obligation.is_approval
        permissions = Permissions(
            workspace=(context.workspace or Path()).absolute(),
            checks=self._checks if is_author else (),
            may_edit=is_author,
            may_commit=is_author and orders_a_commit(context),
        )
        command, variables = [self._find(), *self.arguments()], self.variables(permissions)
        updates, began = self.updates(), datetime.now(UTC)
        session = AcpSession(context, permissions, updates)
        try:
            run = await session.run(
                command, variables, conversation, lambda name: write_private(saved, name.encode())
            )
        except CannotStart as error:
            raise RunnerPaused(
                f"`{self._program.name}` did not start as an agent of the Agent Client Protocol. "
                f"Check its version and its arguments. {end_of(str(error), 600)}"
            ) from None
        finally:
            # A run that was stopped has cost something too.
            dialogue = await asyncio.to_thread(self._history, session.id)
            done = [each for at, each in dialogue.woken if at >= began] if dialogue else []
            usd = _cost(updates.cost, saved, is_resumed=session.is_resumed) if session.id else None
            context.usage = self._usage(done, updates.usage, usd)
        if session.needs_login:
            raise self._logged_out(run.failure or "")
        _add_outcomes(run.actions or [], [action for each in done for action in each.actions])
        if done and run.todos is None:
            run.todos = done[-1].open_todos
        if done and dialogue and dialogue.ending == "limited" and run.ending == "failed":
            run.ending = "limited"
        return with_declaration(replace(run, usage=context.usage))

    def _history(self, conversation: str | None) -> Dialogue | None:
        """The host's own transcript has exit codes and counts that the protocol leaves out."""
        if not conversation or not (pattern := self.transcripts(glob.escape(conversation))):
            return None
        host = hosts()[self._host]
        reader = host.history.reader({})
        reader.only_thread = conversation
        with suppress(OSError, Damaged, ValueError):
            for path in sorted(host.home.path.glob(pattern)) if host.home else ():
                reader.read(path, [])
        dialogue: Dialogue | None = reader.dialogues.get(conversation)
        return dialogue

    def _usage(self, done: list[Activity], told: Usage | None, usd: float | None) -> Usage | None:
        kept = reduce(Usage.plus, (activity.usage for activity in done), Usage())
        counts = told if told and told.tokens > kept.tokens else kept
        model = self.needs_price_of or kept.model or self._host
        usage = replace(counts, usd=kept.usd or usd, model=model)
        return usage if usage.tokens or usage.usd else None


def _cost(total: float | None, saved: Path, *, is_resumed: bool) -> float | None:
    """Not every agent carries its total over when it resumes a conversation."""
    if total is None and is_resumed:
        return None
    before = swap_total(saved.with_suffix(".usage"), now := Usage(usd=total))
    is_carried = is_resumed and before and (before.usd or 0) <= (total or 0)
    return now.since(before if is_carried else None).usd


def _add_outcomes(actions: list[Action], kept: list[Action]) -> None:
    """Only if both tell of the same commands, so that none gets another's outcome."""
    own, others = ([a for a in each if "command" in a] for each in (actions, kept))
    if [a["command"] for a in own] == [a["command"] for a in others]:
        for action, other in zip(own, others, strict=True):
            if "ok" not in action and "ok" in other:
                action["ok"] = other["ok"]
