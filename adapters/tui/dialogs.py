"""The small screens on top: a choice, a form and the help."""

from collections.abc import Awaitable, Callable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.events import Paste
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList, Static
from textual.widgets.option_list import Option

from adapters.terminal.output import harmless, one_line
from signalstream.errors import ReactorError

_KEYS = """\
1 2 3      Queues, debts, live signals
↑ ↓ Tab    Move in a list, and between lists
< >        The page before, the next page
Enter      An agent's queue; an obligation's timeline and receipts
a          Act on the obligation, with a reason that goes on record
t          Take the agent over, or give it back
p          Pause the agent on every host, or resume it
Esc        Go back
q          Quit; that gives back an agent that you took over

While you have taken an agent over, its duty loop claims nothing, and
`a` also lets you claim its work and answer it. Your answer is
validated as the agent's would be."""


class _Dialog(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = one_line(title)

    def frame(self, keys: str) -> Vertical:
        frame = Vertical(classes="dialog")
        frame.border_title, frame.border_subtitle = Content(self._title), Content(keys)
        return frame


class Choice(_Dialog):
    def __init__(self, title: str, options: Mapping[str, str]) -> None:
        super().__init__(title)
        self._options = options

    def compose(self) -> ComposeResult:
        with self.frame("Enter chooses · Esc cancels"):
            yield OptionList(
                *(
                    Option(Content.assemble((f"{name:10}", "bold"), meaning), id=name)
                    for name, meaning in self._options.items()
                )
            )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option.id)


class _Field(Input):
    def on_paste(self, event: Paste) -> None:
        """Input would keep only the first line of what is pasted."""
        event.prevent_default()
        event.stop()
        self.replace(" ".join(event.text.splitlines()), *self.selection)


class Form(_Dialog):
    """It stays open until `submit` succeeds, so a refusal loses nothing that was typed."""

    def __init__(
        self,
        title: str,
        about: str,
        fields: Mapping[str, str],
        submit: Callable[..., Awaitable[str]],
    ) -> None:
        super().__init__(title)
        self._about, self._submit, self._is_busy = harmless(about), submit, False
        self._fields = {
            label: _Field(value, compact=True, select_on_focus=False)
            for label, value in fields.items()
        }
        self._outcome = Static(id="outcome", markup=False)

    def compose(self) -> ComposeResult:
        with self.frame("Enter confirms · Esc cancels"):
            yield Static(self._about, markup=False)
            for label, field in self._fields.items():
                yield Label(label)
                yield field
            yield self._outcome

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # What has been sent cannot be cancelled, so the form stays to show how it went.
        return not (action == "dismiss" and self._is_busy)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        for label, field in self._fields.items():
            if not field.value.strip():
                self._outcome.update(f"{label} is needed." if field is event.input else "")
                field.focus()
                return
        if not self._is_busy:
            self._is_busy = True
            self._outcome.update("Working…")
            self.run_worker(self._send())

    async def _send(self) -> None:
        try:
            done = await self._submit(*(field.value.strip() for field in self._fields.values()))
        except ReactorError as error:
            self._outcome.update(harmless(str(error)))
        else:
            self.dismiss(done)
        finally:
            self._is_busy = False


class Help(_Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        with self.frame("Esc closes"), VerticalScroll():
            yield Static(_KEYS, markup=False)
