"""`reactor export`."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from xxhash import xxh3_128_intdigest

from adapters.cli.arguments import choice, optional, repeated, switch
from adapters.cli.options import SOURCE_HELP, SourceArguments
from adapters.cli.output_file import output_to
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.present.words import counted
from adapters.sources.export import EXPORT_FORMATS, export_header, export_lines
from adapters.sources.files import STDIN, SignalFile, open_sources
from adapters.sources.options import SourceOptions
from adapters.terminal.bad_lines import BadLineWarnings
from adapters.terminal.output import print_json, say, shown
from reactor.policy.file import load_local_policy
from signalstream.errors import BadInput
from signalstream.masked_values import MaskedValues
from signalstream.signals import Signal

_encode = msgspec.json.Encoder(order="sorted").encode


class _Arguments(SourceArguments):
    epilog = "Signals alone, with credentials masked: no verdicts, claims or policy."

    file: str | None = optional("FILE", str, "where to write (default: stdout)")
    sources: list[str] = repeated(
        "PATH", str, f"in place of the live log: {SOURCE_HELP}; can repeat", "--from"
    )
    format: str | None = choice(EXPORT_FORMATS, "default: csv for a FILE.csv, and else jsonl")
    force: bool = switch("replace FILE if it exists")


def run(arguments: _Arguments) -> int:
    target = None if arguments.file in (None, STDIN) else Path(arguments.file)
    is_csv = target is not None and ".csv" in [suffix.lower() for suffix in target.suffixes[-2:]]
    layout = arguments.format or ("csv" if is_csv else "jsonl")
    redactor = load_local_policy().redactor
    if target:
        _check_target(target, arguments)
    sources = open_sources(arguments.sources or [], SourceOptions.of(arguments))
    warnings, exported = BadLineWarnings(), 0
    relax_garbage_collector()
    earlier = MaskedValues()

    def masked(signal: Signal) -> Signal:
        found: set[str] = set()
        result = redactor.knowing(earlier.find(signal.thread, signal)).signal(signal, found)
        if found:
            earlier.add(signal.thread, found, redactor)
        return result

    with output_to(target) as write:

        def take(signals: Sequence[Signal]) -> None:
            nonlocal exported
            exported += len(signals)
            write(export_lines(layout, [masked(signal) for signal in signals]))

        write(export_header(layout))
        if sources:
            _from_sources(sources, take, warnings)
        else:
            run_async(_from_log(arguments, take))
    if target and arguments.json:
        print_json({"file": shown(target), "format": layout, "signals": exported})
    elif target:
        say(f"Exported {counted(exported, 'signal')} to {shown(target)}.")
    return 2 if warnings.shown else 0


def _check_target(target: Path, arguments: _Arguments) -> None:
    for source in arguments.sources or ():
        if source != STDIN and target.resolve().is_relative_to(Path(source).resolve()):
            raise BadInput(
                f"{shown(target)} is part of the source {shown(source)}, and a source is never "
                "written. Name a file elsewhere."
            )
    if target.is_file() and target.stat().st_size and not arguments.force:
        raise BadInput(
            f"{shown(target)} exists. To replace it, add --force; to read it, use --from."
        )


def _from_sources(
    sources: list[SignalFile], take: Callable[[list[Signal]], None], warnings: BadLineWarnings
) -> None:
    """Drops exact repeats only: which side of a conflict counts is for the fold to say."""
    seen: set[int] = set()
    for source in sources:
        for batch in source.batches():
            warnings.add(batch.bad)
            fresh = []
            for signal in batch.signals:
                content = _encode(msgspec.structs.replace(signal, implied_at=None))
                if (digest := xxh3_128_intdigest(content)) not in seen:
                    seen.add(digest)
                    fresh.append(signal)
            take(fresh)


async def _from_log(arguments: _Arguments, take: Callable[[list[Signal]], None]) -> None:
    # Imported here, so that an export of files loads no NATS client.
    from adapters.cli.connection import connected
    from reactor.client.bulk import logged_facts

    async with connected(arguments) as client:
        async for signals in logged_facts(client):
            take(signals)
