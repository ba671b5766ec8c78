"""`reactor emit`."""

from adapters.cli.arguments import positional
from adapters.cli.connection import connected
from adapters.cli.options import SOURCE_HELP, SourceArguments
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.present.words import counted
from adapters.sources.files import SignalFile, open_sources
from adapters.sources.merging import merged_by_time
from adapters.sources.options import SourceOptions
from adapters.sources.publish import Published, drop_oversized, publish
from adapters.terminal.bad_lines import MAX_BAD_LINES, BadLineWarnings
from adapters.terminal.output import note, print_json, say, warn
from adapters.terminal.progress import ProgressBar


class _Arguments(SourceArguments):
    epilog = (
        "Good lines are kept even if others are refused; the exit code is then 2.\n"
        "Sending a file again is safe, since a repeated signal changes nothing."
    )

    files: list[str] = positional("FILE", str, SOURCE_HELP, nargs="+")


def run(arguments: _Arguments) -> int:
    files = merged_by_time(
        open_sources(arguments.files, SourceOptions.of(arguments)), drop_oversized
    )
    published = Published()
    relax_garbage_collector()
    try:
        run_async(_emit(arguments, files, published))
    except BaseException:
        if published.accepted:
            note(f"Stopped after {counted(published.accepted, 'signal')}. A repeat is safe.")
        raise
    if not published.folded:
        warn("No reactor answered. The signals are in the log, and take effect when one runs.")
    if arguments.json:
        print_json(published)
    else:
        refused = f", rejected {len(published.rejected):,}" if published.rejected else ""
        say(f"Accepted {counted(published.accepted, 'signal')}{refused}.")
    return 2 if published.rejected else 0


async def _emit(arguments: _Arguments, files: list[SignalFile], published: Published) -> None:
    warnings, warned = BadLineWarnings(MAX_BAD_LINES), 0
    async with connected(arguments) as client:
        with ProgressBar() as bar:
            for file in files:
                async for _ in publish(client, file, published):
                    if published.rejected[warned:] and warnings.shown < MAX_BAD_LINES:
                        bar.clear()
                    warnings.add(published.rejected[warned:])
                    warned = len(published.rejected)
                    bar.show(f"Accepted {published.accepted:,}", file.position, file.size)
    warnings.note_left_out()
