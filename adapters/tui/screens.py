"""The full screens: the lists, and one obligation's detail and logs."""

import asyncio
import shlex
from dataclasses import dataclass
from typing import ClassVar

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import DataTable, Footer, Static, TabbedContent, TabPane

from adapters.present.blocks import Document
from adapters.present.diffs import Workplace, workplace_of
from adapters.present.explanation import explanation_document
from adapters.present.obligations import standing, why_no_log
from adapters.present.terminal import Layout
from adapters.present.words import counted, short
from adapters.terminal.output import harmless
from adapters.tui import rows
from adapters.tui.widgets import Listing
from reactor.client.client import Client
from reactor.explain import Explanation
from reactor.health import Health
from reactor.obligation import Obligation

_FIRST_STEPS = (
    "No agent owes anything, and no duty loop runs. In another terminal:\n"
    '  reactor ask helper "What is 6 times 7?"\n'
    "  reactor duty helper -- YOUR-COMMAND"
)
_NO_DEBTS = (
    "No debts. A request becomes one when its agent says “on it” and goes quiet, "
    "or gives an answer that is rejected."
)
_LOG_LINES = 500
_NO_SIGNALS = "No signals yet. `reactor ask`, `reactor emit` and `reactor follow` send them."


class Outdated(Message):
    """The screen now wants other rows than it has."""


class Opened(Message):
    def __init__(self, subject: str | rows.Heard) -> None:
        super().__init__()
        self.subject = subject


class Page(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "app.act", "Act"),
        Binding("l", "app.logs", "Logs"),
        Binding("t", "app.take_over", "Take over"),
        Binding("t", "app.give_back", "Give back"),
        Binding("p", "app.pause", "Pause"),
        Binding("p", "app.resume", "Resume"),
        Binding("question_mark", "app.help", "Help"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self.status, self.notice = Static(id="status"), Static(id="notice")

    @property
    def agent(self) -> str | None:
        raise NotImplementedError

    @property
    def obligation(self) -> str | None:
        raise NotImplementedError

    async def load(self, health: Health) -> None:
        raise NotImplementedError


class Lists(Page):
    AUTO_FOCUS = "#agents DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", priority=True),
        Binding("1,escape", "tab('queues')", show=False),
        Binding("2", "tab('debts')", show=False),
        Binding("3", "tab('signals')", show=False),
        Binding("less_than_sign,comma", "turn(-1)", show=False),
        Binding("greater_than_sign,full_stop", "turn(1)", show=False),
    ]

    def __init__(self, client: Client, configured: list[str]) -> None:
        super().__init__(client)
        self.agents, self.queue = Listing("agents", rows.AGENTS), Listing("queue", rows.QUEUE)
        self.debts = Listing("debt-list", rows.DEBTS)
        self.signals = Listing("signal-list", rows.SIGNALS, follows_top=True)
        self._configured, self._tabs = configured, TabbedContent()
        self._owed: list[rows.Owed] = []
        self._heard: list[rows.Heard] = []
        self._loaded: object = None
        self._queue_of: str | None = None

    def compose(self) -> ComposeResult:
        yield from (self.status, self.notice)
        with self._tabs:
            yield TabPane("1 Queues", self.agents, self.queue, id="queues")
            yield TabPane("2 Debts", self.debts, id="debts")
            yield TabPane("3 Signals", self.signals, id="signals")
        yield Footer()

    def on_mount(self) -> None:
        self._tabs.query_one("Tabs").can_focus = False

    @property
    def agent(self) -> str | None:
        if self._tabs.active == "queues":
            return self.agents.selected
        return next((owed.agent for owed in self._owed if owed.id == self.obligation), None)

    @property
    def obligation(self) -> str | None:
        owing = (x for x in (self.queue, self.debts) if self.focused is x.table)
        return next((listing.selected for listing in owing), None)

    async def load(self, health: Health) -> None:
        """Rows are read again only when the log has moved on, or other rows are wanted."""
        agents = rows.agent_rows(health, self._configured)
        self.agents.show(agents, counted(len(agents), "agent"), _FIRST_STEPS)
        self.queue.display = bool(self.agents.rows)
        if self._tabs.active == "signals":
            if self._loaded != (wanted := (health.sequence, "signals")):
                self._heard, self._loaded = await rows.newest_signals(self._client), wanted
            self.signals.show(rows.signal_rows(self._heard), "Newest first", _NO_SIGNALS)
        elif self._tabs.active == "debts":
            await self._load_debts(health)
        elif (agent := self.agents.selected) is not None:
            await self._load_queue(health, agent)

    async def _load_debts(self, health: Health) -> None:
        page = self.debts.fit_page(sum(queue.debts for queue in health.queues))
        if self._loaded != (wanted := (health.sequence, "debts", page)):
            self._owed, self._loaded = await rows.debts_page(self._client, page), wanted
        self.debts.show(rows.owed_rows(self._owed, with_agent=True), "Oldest first", _NO_DEBTS)

    async def _load_queue(self, health: Health, agent: str) -> None:
        if agent != self._queue_of:
            self._queue_of, self.queue.page = agent, 0
            self.queue.table.move_cursor(row=0)
        page = self.queue.fit_page(sum(q.open for q in health.queues if q.agent == agent))
        if self._loaded != (wanted := (health.sequence, "queue", agent, page)):
            self._owed, self._loaded = await rows.queue_page(self._client, agent, page), wanted
        empty = f'Nothing is open. To ask for something: reactor ask {shlex.quote(agent)} "…"'
        self.queue.show(rows.owed_rows(self._owed, with_agent=False), f"{agent} owes", empty)

    def action_tab(self, name: str) -> None:
        self.set_focus(None)
        self._tabs.active = name
        self.on_tabbed_content_tab_activated()

    def action_turn(self, pages: int) -> None:
        (self.debts if self._tabs.active == "debts" else self.queue).turn(pages)
        self.post_message(Outdated())

    def action_open(self) -> None:
        if self.focused is self.agents.table:
            self.queue.table.focus()
        elif self.focused is self.signals.table:
            for signal in self._heard:
                if str(signal.number) == self.signals.selected:
                    self.post_message(Opened(signal))
        elif self.obligation:
            self.post_message(Opened(self.obligation))

    def on_tabbed_content_tab_activated(self) -> None:
        first = {"debts": self.debts, "signals": self.signals}.get(self._tabs.active, self.agents)
        self.set_focus(first.table)
        self.post_message(Outdated())

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        self.refresh_bindings()
        if event.data_table is self.agents.table and self.agents.selected != self._queue_of:
            self.post_message(Outdated())


@dataclass
class _Drawn:
    """Lays a document out afresh for each width."""

    document: Document

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> RenderResult:
        for line in Layout(self.document, options.max_width).lines():
            yield Text.assemble(*((harmless(text), style) for text, style in line))


class _OfOneObligation(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "app.pop_screen", "Back")]

    def __init__(self, client: Client, obligation_id: str) -> None:
        super().__init__(client)
        self._obligation_id, self._body = obligation_id, Static(Text("Reading…"))
        self._scroll = VerticalScroll(self._body, id="story")
        self._work: Obligation | None = None

    def compose(self) -> ComposeResult:
        yield from (self.status, self.notice, self._scroll, Footer())

    @property
    def agent(self) -> str | None:
        return self._work.agent if self._work else None

    @property
    def obligation(self) -> str | None:
        return self._obligation_id


class Detail(_OfOneObligation):
    explanation: Explanation | None = None
    _sequence: int | None = None
    _place = Workplace()

    async def load(self, health: Health) -> None:
        story = self.explanation
        if story is None or health.sequence != self._sequence:
            story = await self._client.explain(self._obligation_id)
            self._sequence = health.sequence
        # Work that waits can land with no entry in the log.
        place = await asyncio.to_thread(workplace_of, story, self._client.home)
        if (story, place) != (self.explanation, self._place):
            self.explanation, self._work, self._place = story, story.obligation, place
            self._body.update(_Drawn(explanation_document(story, place, ways_first=True)))


class Logs(_OfOneObligation):
    """The end of what its attempts printed. It follows along until the reader scrolls up."""

    text = ""

    async def load(self, health: Health) -> None:
        work = self._work = await self._client.at_work(self._obligation_id)
        printed = await self._client.last_logged(work.id, _LOG_LINES) or why_no_log(work)
        text = harmless(f"{printed}\n\n{short(work.id)} is {standing(work)}.")
        if text != self.text:
            is_at_end = self._scroll.scroll_y >= self._scroll.max_scroll_y
            self.text = text
            self._body.update(Text(text))
            if is_at_end:
                self._scroll.scroll_end(animate=False)
