"""`reactor readback`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from adapters.cli.options import add_common, moment
from adapters.cli.process import relax_garbage_collector, run_async
from adapters.formats.files import open_sources
from adapters.formats.options import SOURCE_HELP, add_source_options
from adapters.terminal.output import complain, print_json
from adapters.terminal.progress import ProgressBar
from adapters.terminal.readback import print_readback, warn_of_bad_lines
from reactor.home import Home
from reactor.policy.file import load_policy_file
from reactor.readback.files import Batch, read_back_files
from reactor.readback.report import Readback


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = "Files need no server. With no FILE, it reads the live log."
    parser.add_argument("files", nargs="*", metavar="FILE", help=SOURCE_HELP)
    parser.add_argument(
        "--at", type=moment, metavar="TIME", help="as of when, like 2026-03-17T10:30:00Z"
    )
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help="default: the home's reactor.toml for files, the logged policy for the log",
    )
    parser.add_argument("--summary", action="store_true", help="only the totals")
    add_source_options(parser)
    add_common(parser)


def run(arguments: Namespace) -> int:
    relax_garbage_collector()
    with ProgressBar() as bar:
        readback, is_unreadable = (_of_files if arguments.files else _of_log)(arguments, bar)
    warn_of_bad_lines(readback.rejected)
    if arguments.json:
        print_json(readback)
    elif not is_unreadable:
        print_readback(readback)
    if is_unreadable:
        complain('No line could be read. Each must be one signal: {"kind": …, "thread": …}')
    return 2 if is_unreadable else 0


def _of_files(arguments: Namespace, bar: ProgressBar) -> tuple[Readback, bool]:
    path = arguments.policy or Home().policy_file
    policy = load_policy_file(path, required=bool(arguments.policy)).policy
    files, readable = open_sources(arguments.files, arguments, None), 0

    def batches() -> Iterator[Batch]:
        nonlocal readable
        for file in files:
            for batch in file.batches():
                readable += len(batch.signals)
                bar.show(f"Reading {Path(file.name).name}", file.position, file.size)
                yield batch

    readback = read_back_files(
        batches(),
        as_of=arguments.at or datetime.now(UTC),
        policy=policy,
        summary=arguments.summary,
        progress=partial(bar.show, "Folding"),
    )
    return readback, bool(readback.rejected) and not readable


def _of_log(arguments: Namespace, bar: ProgressBar) -> tuple[Readback, bool]:
    # Imported here, so that a readback of files loads neither nats nor duckdb.
    from adapters.cli.connection import connected
    from reactor.readback.live import read_back_log

    policy = load_policy_file(arguments.policy).policy if arguments.policy else None

    async def fold() -> Readback:
        async with connected(arguments) as client:
            return await read_back_log(
                client,
                as_of=arguments.at,
                policy=policy,
                summary=arguments.summary,
                progress=partial(bar.show, "Folding the log"),
            )

    return run_async(fold()), False
