"""`reactor watch`."""

import asyncio
import os
import select
import sys
from contextlib import suppress
from pathlib import Path

from adapters.cli.arguments import CommonArguments, choice, option
from adapters.cli.connection import connected
from adapters.cli.options import short_name, whole_number
from adapters.cli.process import on_stop_signals, run_async
from adapters.present.obligations import plain_name, state_label
from adapters.present.words import line, short
from adapters.terminal.output import Style, note, print_json, say, shown, warn
from reactor.changes import TOPICS, Change, Topic
from reactor.reads import GetChanges
from signalstream.errors import BadInput
from signalstream.private_file import write_private

_STYLES: dict[Topic, Style] = {"question": "yellow", "problem": "red", "progress": "dim"}


class _Arguments(CommonArguments):
    epilog = (
        "It prints one line for each change, until Ctrl-C.\n\nexample:\n"
        "  reactor watch --only questions --cursor ~/.reactor-cursor |\n"
        '    while read -r line; do notify-send Reactor "$line"; done'
    )
    exclusive = ("after", "cursor")

    agent: str | None = option("NAME", short_name, "only what this agent owes")
    only: list[str] = choice(list(TOPICS), "it can repeat", action="append", default=[])
    after: int | None = option("N", whole_number(0, 2**62), "since that cursor; 0 is all")
    cursor: Path | None = option("FILE", Path, "keep the place there, and go on from it")


def run(arguments: _Arguments) -> int:
    with suppress(asyncio.CancelledError):
        run_async(_watch(arguments, _saved(arguments.cursor)))
    return 0


async def _watch(arguments: _Arguments, saved: int | None) -> None:
    if task := asyncio.current_task():
        on_stop_signals(task.cancel)
    after = saved if arguments.after is None else arguments.after
    wanted = GetChanges(after, arguments.agent, [TOPICS[name] for name in arguments.only])
    output, is_first = os.dup(sys.stdout.fileno()), True
    async with connected(arguments) as client:
        if arguments.agent and (doubt := await client.doubt_about(arguments.agent)):
            warn(doubt)
        async for page in client.pages_of_changes(wanted):
            if is_first:
                note(("Watching. Ctrl-C stops.", "dim"))
            for change in page.changes:
                (print_json if arguments.json else _print_change)(change)
            if _has_no_reader(output):
                return
            if arguments.cursor and page.cursor != saved:
                write_private(arguments.cursor, f"{page.cursor}\n".encode())
            saved, is_first = page.cursor, False


def _has_no_reader(output: int) -> bool:
    """Then the cursor must stay where it is, or those changes would reach nobody."""
    if sys.platform == "win32":
        return False
    poller = select.poll()
    poller.register(output, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))


def _saved(path: Path | None) -> int | None:
    if path is None or not path.exists():
        return None
    try:
        return int(path.read_text("utf-8-sig"))
    except ValueError:
        raise BadInput(f"{shown(path)} holds no cursor. Name another file, or delete it.") from None


def _print_change(change: Change) -> None:
    state = state_label(change.state) + (f" ({plain_name(change.reason)})" if change.reason else "")
    what = f"{change.says} It is {line(state, 120)}. {change.detail or ''}"
    if change.topic == "question":
        what = f"It asks: {change.detail}"
    say(
        (f"{change.at:%H:%M:%S} ", "dim"),
        (f"{change.topic:8} ", _STYLES[change.topic]),
        f"{short(change.id)} ",
        (line(change.agent, 60), "bold"),
        f" “{line(change.text or plain_name(change.kind), 60)}” {line(what, 400)}",
    )
