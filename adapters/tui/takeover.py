"""A person in an agent's place: the interaction lock, and the attempts that they make."""

import shlex
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from adapters.present.words import counted
from duty_loop.connected import ConnectedAgent
from duty_loop.driven import EndedAttempt
from duty_loop.interaction_lock import Holder
from omega.judge import SecondJudge
from reactor.client.client import Client
from reactor.health import Health
from reactor.policy.file import AgentSetup
from reactor.tasks import Tasks
from signalstream.errors import BadInput


class TakeOver:
    def __init__(
        self, client: Client, agent: str, setup: AgentSetup, folder: str, judge: SecondJudge | None
    ) -> None:
        try:
            self.workspace = Path(folder).expanduser().absolute()
            is_folder = self.workspace.is_dir()
        except (OSError, RuntimeError):
            is_folder = False
        if not is_folder:
            raise BadInput(f"{folder} is not a folder. Name the one that its duty loop works in.")
        self.agent = agent
        self._claimed: set[str] = set()
        self._holder, self._stack, self._tasks = Holder(self.workspace), AsyncExitStack(), Tasks()
        self.work = ConnectedAgent(
            client, agent, replace(setup, workspace=self.workspace), judge, self._tasks
        )

    async def begin(self) -> None:
        self._stack.enter_context(self._holder)
        await self._stack.enter_async_context(self._tasks)
        self._stack.push_async_callback(self.work.hand_back)

    async def end(self) -> None:
        """Hands back what was claimed, and then lets the duty loop go on."""
        await self._stack.aclose()

    async def claim(self, obligation_id: str) -> None:
        self._claimed.add(obligation_id)
        await self.work.claim(obligation_id)

    async def answer(self, obligation_id: str, reply: str) -> EndedAttempt:
        await self.claim(obligation_id)
        return await self.work.answer(obligation_id, reply)

    def standing(self, health: Health | None) -> tuple[str, bool]:
        """Where the take-over stands, and whether the person has the agent to themselves."""
        if self._holder.problem:
            return self._holder.problem, False
        if health is None:
            return "The lock is held. Whether an attempt is under way is not known.", False
        loops = [x for x in health.loops if x.agent == self.agent and x.state != "gone"]
        # Work taken with `reactor claim` has a lease, and no loop to speak for it.
        leased = sum(queue.working for queue in health.queues if queue.agent == self.agent)
        own = sum(map(self.work.holds, self._claimed))
        if working := max(sum(loop.working for loop in loops), leased - own):
            return f"Still under way: {counted(working, 'attempt')}. Wait before you edit.", False
        if any(loop.state != "paused" for loop in loops):
            return "A duty loop has not stopped. If it works in another folder, p pauses it.", False
        where = shlex.quote(str(self.workspace))
        return f"{'Its duty loop waits' if loops else 'No duty loop runs'}. Locked: {where}", True
