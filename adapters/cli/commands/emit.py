"""`reactor emit`."""

from argparse import ArgumentParser, Namespace

from adapters.cli.connection import connected
from adapters.cli.options import add_common
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.formats.files import SignalFile
from adapters.formats.publish import Published, publish
from adapters.terminal.output import note, print_json, say, warn
from adapters.terminal.progress import ProgressBar
from adapters.terminal.readback import MAX_BAD_LINES, warn_of_bad_line
from adapters.terminal.table import note_rest
from adapters.terminal.words import counted


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = (
        "Good lines are kept even if others are refused; the exit code is then 2.\n"
        "Sending a file again is safe, since a repeated signal changes nothing."
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="JSON Lines, or - for stdin")
    add_common(parser)


def run(arguments: Namespace) -> int:
    files, published = [SignalFile(path) for path in arguments.files], Published()
    relax_garbage_collector()
    try:
        run_async(_emit(arguments, files, published))
    except BaseException:
        if published.accepted:
            note(f"Stopped after {counted(published.accepted, 'signal')}. A repeat is safe.")
        raise
    note_rest(MAX_BAD_LINES, len(published.rejected), "--json lists them all.")
    if not published.folded:
        warn("No reactor answered. The signals are in the log, and take effect when one runs.")
    if arguments.json:
        print_json(published)
    else:
        refused = f", rejected {len(published.rejected):,}" if published.rejected else ""
        say(f"Accepted {counted(published.accepted, 'signal')}{refused}.")
    return 2 if published.rejected else 0


async def _emit(arguments: Namespace, files: list[SignalFile], published: Published) -> None:
    warned = 0
    async with connected(arguments) as client:
        with ProgressBar() as bar:
            for file in files:
                async for _ in publish(client, file, published):
                    for bad in published.rejected[warned:MAX_BAD_LINES]:
                        bar.clear()
                        warn_of_bad_line(bad)
                        warned += 1
                    bar.show(f"Accepted {published.accepted:,}", file.position, file.size)
