"""`reactor report`."""

from pathlib import Path

from adapters.cli.arguments import CommonArguments, choice, option, optional
from adapters.cli.connection import read
from adapters.present.backlog import FORMATS, deliver_run
from adapters.present.output import choose_format
from reactor.backlog.plan import RunRecord
from reactor.backlog.reading import read_report, recent_runs
from reactor.backlog.report import RunReport
from reactor.client.client import Client
from signalstream.errors import BadInput, NotFound


class FormatArguments(CommonArguments):
    format: str | None = choice(FORMATS, "default: from --output's extension, or terminal")
    output: Path | None = option("FILE", Path, "write the report to a file", "-o --output")


class _Arguments(FormatArguments):
    epilog = (
        "It needs no running reactor.\n\n"
        "example:\n  reactor report --format markdown | gh pr create --title Backlog --body-file -"
    )

    run: str | None = optional(
        "RUN", str, "a run's backlog, branch or name (default: the last one started)"
    )


def given_format(arguments: FormatArguments, sources: list[str]) -> str:
    form = choose_format(arguments.format, arguments.json, arguments.output, sources)
    if form not in FORMATS:
        raise BadInput(f"A run's report has no {form}. End its name in .html, .md, .json or .txt.")
    return form


def run(arguments: _Arguments) -> int:
    form = given_format(arguments, [])

    async def report(client: Client) -> RunReport:
        return await read_report(client, _named(await recent_runs(client), arguments.run))

    found = read(arguments, report, can_age=False)
    given_format(arguments, [found.backlog])
    deliver_run(found, form, arguments.output)
    return 0


def _named(runs: list[RunRecord], word: str | None) -> RunRecord:
    for record in runs:
        if not word or word in (record.name, record.branch):
            return record
        if str(Path(word).resolve()) == record.backlog:
            return record
    if not runs:
        raise NotFound("No backlog has been run in this home. Start one with `reactor run FILE`.")
    names = ", ".join(record.name for record in runs[:10])
    raise NotFound(f"There is no run of {word!r}. The latest are {names}.")
