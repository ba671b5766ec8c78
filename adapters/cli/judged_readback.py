"""`readback --judge`: says what it will ask of a host, asks, and says what that cost."""

from collections.abc import Callable, Collection

from adapters.cli.process import run_async
from adapters.hosts.state import state_file
from adapters.present.words import cost, counted
from adapters.terminal.output import note, warn
from adapters.terminal.progress import ProgressBar
from reactor.fold.fold import Judge
from reactor.models.host_judge import HostJudge
from reactor.readback.report import Readback
from reactor.readback.second_opinions import SecondOpinions

# An opinion can bring a later reply up for a verdict, which may be a close call too.
_ROUNDS = 4


def with_second_judge(
    host: HostJudge,
    fold: Callable[[Judge], list[Readback]],
    selected: Callable[[Readback], Collection[str | None] | None],
    bar: ProgressBar,
) -> list[Readback]:
    """`selected` gives the requests that the report will show, or None for all."""
    opinions = SecondOpinions(host, state_file("opinions"))
    readbacks = fold(opinions.judge)
    for _ in range(_ROUNDS):
        if not (calls := opinions.take_calls(selected(readbacks[0]))):
            break
        bar.clear()
        turns = counted(sum(map(len, calls)), "more turn" if opinions.asked else "turn")
        note(f"Asking {host.name} about {turns}, in {counted(len(calls), 'call')}.")

        def show(done: int, total: int = len(calls)) -> None:
            bar.show(f"Asking {host.name}: {done} of {total} calls", done, total)

        bar.show_at_once()
        show(0)
        run_async(opinions.ask(calls, show), is_brief=True)
        readbacks = fold(opinions.judge)
    bar.clear()
    _tell(host.name, opinions)
    return readbacks


def _tell(name: str, opinions: SecondOpinions) -> None:
    spent = f" ({cost(opinions.usage)})" if opinions.usage else ""
    remembered = max(len(opinions.used) - opinions.asked, 0)
    note(
        f"The second judge, {name}, took {counted(opinions.calls, 'call')}{spent}.",
        f" It had already answered about {counted(remembered, 'turn')}." * bool(remembered),
    )
    if failures := opinions.failures:
        warn(f"{name} {failures[0]}. So it settled nothing about {counted(len(failures), 'turn')}.")
    if error := opinions.unsaved:
        warn(f"Its answers could not be saved, so the next run will ask again: {error}")
