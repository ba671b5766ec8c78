"""A progress bar on stderr: only on a terminal, and only once the work has proved slow."""

import sys
import time
from typing import TYPE_CHECKING, Self

from adapters.terminal.output import is_terminal, one_line

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.4


class ProgressBar:
    def __init__(self) -> None:
        self._from = time.monotonic() + _QUIET_SECONDS if is_terminal(sys.stderr) else None
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Makes way for a message. The next `show` draws the bar again."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def show_at_once(self) -> None:
        """The next step is known to be slow."""
        self._from = self._from and time.monotonic()

    def show(self, label: str, done: int, total: int | None) -> None:
        if self._from is None or time.monotonic() < self._from:
            return
        self._from = time.monotonic() + 0.1
        self._bar = bar = self._bar or _start()
        label = one_line(label)
        bar.update(bar.task_ids[0], description=label, completed=done, total=total, refresh=True)


def _start() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
