"""The application: it keeps the screen in front fresh, and carries out what the keys ask."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import App
from textual.worker import WorkerFailed

from adapters.present.obligations import HEALTH_STYLES, plain_name
from adapters.present.words import counted, short
from adapters.terminal.output import harmless, one_line
from adapters.tui import acts, rows
from adapters.tui.screens import Detail, Lists, Logs, Opened, Page
from adapters.tui.takeover import TakeOver
from adapters.tui.widgets import Choice, Help
from reactor.client.client import Client
from reactor.health import Health
from reactor.models import second_judge
from reactor.policy.file import PolicyFile
from signalstream.errors import ReactorError, Unavailable

_REFRESH_SECONDS = 1.0
_SILENCE_SECONDS = 3.0
# A large reactor is asked less often, so that watching it takes little of its time.
_REST_PER_WORK = 5
_SILENT = "No reactor answers, so this may be old. It goes on when `reactor up` runs."


class ReactorApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, client: Client, policy: PolicyFile, user: str | None) -> None:
        super().__init__()
        self._client, self._policy, self._user = client, policy, user
        self.lists = Lists(client, list(policy.setups))
        self.health: Health | None = None
        self.takeover: TakeOver | None = None
        self._trouble: str | None = None
        self._health_due = 0.0
        self._outdated = asyncio.Event()

    async def show(self) -> None:
        """Runs until the person quits. A fault is raised, like any other command's."""
        await self.run_async()
        if fault := self._exception:
            raise fault.error if isinstance(fault, WorkerFailed) else fault

    def _print_error_renderables(self) -> None:
        """Textual's own report lists local variables, and one of those could be a secret."""

    async def on_mount(self) -> None:
        await self.push_screen(self.lists)
        self.run_worker(self._keep_fresh())

    async def on_unmount(self) -> None:
        await self._give_back()

    @property
    def page(self) -> Page:
        return next((s for s in reversed(self.screen_stack) if isinstance(s, Page)), self.lists)

    def on_outdated(self) -> None:
        self._outdated.set()

    def on_opened(self, event: Opened) -> None:
        self._do(self._open(event.subject))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Which of a key's two meanings the footer shows; None greys it."""
        if action not in ("act", "logs", "take_over", "give_back", "pause", "resume"):
            return True
        if not self.lists.is_mounted:
            return False
        agent = self.page.agent
        is_paused = self.health is not None and agent in self.health.paused
        return {
            "act": bool(self.page.obligation) or None,
            "logs": not isinstance(self.page, Logs) and (bool(self.page.obligation) or None),
            "take_over": self.takeover is None and (bool(agent) or None),
            "give_back": self.takeover is not None,
            "pause": not is_paused and (bool(agent) or None),
            "resume": is_paused,
        }[action]

    def action_help(self) -> None:
        self.push_screen(Help("Keys"))

    def action_act(self) -> None:
        if obligation_id := self.page.obligation:
            self._do(self._act(obligation_id))

    def action_logs(self) -> None:
        if obligation_id := self.page.obligation:
            self.push_screen(Logs(self._client, obligation_id))
            self._outdated.set()

    def action_pause(self) -> None:
        if agent := self.page.agent:
            form = acts.pause_form(self._client, agent, self._user, self._pause_revision(agent))
            self._do(self.push_screen_wait(form))

    def action_resume(self) -> None:
        async def resume(agent: str) -> str:
            await self._client.resume(agent, by=self._user, revision=self._pause_revision(agent))
            return f"{agent} may claim work."

        if agent := self.page.agent:
            self._do(resume(agent))

    def _pause_revision(self, agent: str) -> int | None:
        return self.health.pause_revisions.get(agent, 0) if self.health else None

    def action_take_over(self) -> None:
        if (agent := self.page.agent) is None:
            return
        setup = self._policy.setup(agent)

        async def begin(folder: str) -> str:
            self.takeover = TakeOver(self._client, agent, setup, folder, second_judge(self._policy))
            await self.takeover.begin()
            return ""

        folder = one_line(str(setup.workspace or Path.cwd()))
        self._do(self.push_screen_wait(acts.takeover_form(agent, folder, begin)))

    def action_give_back(self) -> None:
        self._do(self._give_back())

    async def _give_back(self) -> str | None:
        takeover, self.takeover = self.takeover, None
        if takeover is None:
            return None
        await takeover.end()
        return f"You gave {takeover.agent} back."

    async def _open(self, subject: str | rows.Heard) -> str | None:
        found = subject if isinstance(subject, str) else await rows.concerned(self._client, subject)
        if found is None:
            return "That signal concerns no obligation yet."
        if self.screen is self.lists:
            await self.push_screen(Detail(self._client, found))
        return None

    async def _act(self, obligation_id: str) -> str | None:
        if self._trouble == _SILENT:
            return "No reactor answers, so nothing can be done now."
        obligation, takeover = await self._client.obligation(obligation_id), self.takeover
        if not (choices := acts.choices(obligation, takeover)):
            return f"This {plain_name(obligation.kind)} has ended, and stays so."
        if not isinstance(self.screen, Page):
            return None
        chosen = await self.push_screen_wait(Choice(acts.title(obligation), choices))
        if takeover and chosen == "claim":
            await takeover.claim(obligation.id)
            return f"{short(obligation.id)} is yours. Do the work, then press a and answer."
        if takeover and chosen == "answer":
            return await self.push_screen_wait(acts.answer_form(takeover, obligation))
        if action := next((name for name in acts.ACTIONS if name == chosen), None):
            form = acts.action_form(self._client, action, obligation, self._user)
            return await self.push_screen_wait(form)
        return None

    def _do(self, work: Coroutine[Any, Any, str | None]) -> None:
        """Runs beside the keys, and says how it went."""

        async def report() -> None:
            try:
                if said := await work:
                    self.notify(harmless(said), markup=False)
            except ReactorError as error:
                self.notify(harmless(str(error)), severity="error", markup=False, timeout=10)
            self._health_due = 0.0
            self._outdated.set()
            self._show_status()

        self.run_worker(report())

    async def _keep_fresh(self) -> None:
        while True:
            self._outdated.clear()
            silence = self.set_timer(_SILENCE_SECONDS, lambda: self._set_trouble(_SILENT))
            try:
                await self._read()
                self._set_trouble(None)
            except Unavailable:
                self._set_trouble(_SILENT)
            except ReactorError as error:
                self._set_trouble(str(error))
            silence.stop()
            with contextlib.suppress(TimeoutError):
                rest = max(self._health_due - time.monotonic(), _REFRESH_SECONDS)
                await asyncio.wait_for(self._outdated.wait(), rest)

    async def _read(self) -> None:
        began = time.monotonic()
        is_due = began >= self._health_due
        if is_due or self.health is None:
            self.health = await self._client.health()
        await self.page.load(self.health)
        if is_due:
            now = time.monotonic()
            self._health_due = now + min((now - began) * _REST_PER_WORK, 5.0)

    def _set_trouble(self, trouble: str | None) -> None:
        self._trouble = trouble
        self._show_status()

    def _show_status(self) -> None:
        page, health = self.page, self.health
        page.status.update(_headline(health, self._trouble))
        lines = []
        if self._trouble:
            lines.append(Text(one_line(self._trouble), "bold red"))
        elif health and health.reasons:
            lines.append(Text(one_line(health.reasons[0]), "red"))
        if self.takeover:
            words, is_clear = self.takeover.standing(None if self._trouble else health)
            lines.append(Text(f"You have taken over {one_line(self.takeover.agent)}.", "bold"))
            lines.append(Text(one_line(words), "green" if is_clear else "yellow"))
        page.notice.update(Text("\n").join(lines))
        page.notice.display = bool(lines)
        page.refresh_bindings()


def _headline(health: Health | None, trouble: str | None) -> Text:
    line = Text.assemble(("Signal Reactor  ", "bold"))
    if health is None:
        return line
    status = "not live" if trouble else health.standing
    line.append(status, f"bold {HEALTH_STYLES.get(status, 'red')}")
    debts = counted(sum(queue.debts for queue in health.queues), "debt")
    return line.append(f"  {health.open:,} open · {debts} · {health.completed:,} completed")
