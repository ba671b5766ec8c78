"""`reactor sql`."""

import sys
from pathlib import Path

import msgspec

from adapters.cli.arguments import CommonArguments, choice, option, optional, switch
from adapters.cli.connection import read
from adapters.cli.options import unicode_text
from adapters.cli.output_file import output_to
from adapters.sources.export import table_as_csv
from adapters.terminal.output import (
    harmless_json,
    is_terminal,
    note,
    one_line,
    paragraph,
    print_json,
    say,
    shown,
    text_or_json,
    width,
)
from adapters.terminal.table import MAX_ROWS, natural_width, note_rest, print_table
from reactor.protocol import Table
from reactor.reads import GetParquet, GetTable
from reactor.sql import HEALTH
from signalstream.errors import BadInput
from signalstream.wire import suggestion

_FILE_FORMATS = ("json", "csv", "parquet")
_MAX_RECORDS = 20


class _Arguments(CommonArguments):
    epilog = (
        "examples:\n"
        "  reactor sql debts\n"
        "  reactor sql 'SELECT agent, state, count(*) FROM obligations GROUP BY ALL'\n"
        "  reactor sql 'FROM obligations' --output obligations.parquet"
    )

    query: str | None = optional(
        "QUERY",
        unicode_text,
        "one DuckDB SELECT, or a health query's name; without it, the names are listed",
    )
    format: str | None = choice(("table", *_FILE_FORMATS), "default: FILE's suffix, or table")
    output: Path | None = option("FILE", Path, "write there, and not to stdout", "-o --output")
    force: bool = switch("replace FILE if it exists")


def run(arguments: _Arguments) -> int:
    layout, target = _layout(arguments), arguments.output
    if arguments.query is None:
        return _list_names(layout, target)
    query = arguments.query.strip()
    if query.isidentifier() and query not in HEALTH:
        raise BadInput(
            f"No query is called {query!r}; {suggestion(query, list(HEALTH))}\n"
            "To read any other view, run: reactor sql 'FROM VIEW'"
        )
    if layout == "parquet":
        body = read(arguments, lambda client: client.read(GetParquet(query)))
    else:
        table = read(arguments, lambda client: client.read(GetTable(query)))
        if layout == "csv":
            body = table_as_csv(table, for_spreadsheet=bool(target))
        elif target:
            body = harmless_json(msgspec.json.encode(table.as_objects())) + b"\n"
        else:
            _print(table) if layout == "table" else print_json(table.as_objects())
            return 0
    with output_to(target) as write:
        write(body)
    if target:
        note(f"Wrote {shown(target)}.")
    return 0


def _layout(arguments: _Arguments) -> str:
    target, layout = arguments.output, arguments.format
    if arguments.json and layout not in (None, "json"):
        raise BadInput(f"--json and --format {layout} disagree. Give one of them.")
    layout = "json" if arguments.json else layout
    if target is None:
        if layout == "parquet" and is_terminal(sys.stdout):
            raise BadInput("Parquet is not for a terminal. Add --output FILE.")
        return layout or "table"
    layout = layout or Path(target.name.lower().removesuffix(".gz")).suffix[1:]
    if layout not in _FILE_FORMATS:
        raise BadInput(f"Say what to write to {shown(target)}: --format json, csv or parquet.")
    if target.is_dir():
        raise BadInput(f"{shown(target)} is a folder. Name a file in it.")
    if target.is_file() and target.stat().st_size and not arguments.force:
        raise BadInput(f"{shown(target)} exists. To replace it, add --force.")
    return str(layout)


def _list_names(layout: str, target: Path | None) -> int:
    if target or layout not in ("table", "json"):
        raise BadInput("Give a query to write, or a name that `reactor sql` lists.")
    if layout == "json":
        print_json(list(HEALTH.values()))
        return 0
    size = max(map(len, HEALTH)) + 2
    for query in HEALTH.values():
        paragraph(query.description, lead=f"{query.name:{size}}")
    note(("Run one: reactor sql NAME. For all views: reactor sql 'SHOW TABLES'", "dim"))
    return 0


def _print(table: Table) -> None:
    rows = [
        ["NULL" if value is None else text_or_json(value) for value in row]
        for row in table.rows[:MAX_ROWS]
    ]
    room = width()
    if rows and room and natural_width(table.columns, rows) > room + 2:
        rows = rows[:_MAX_RECORDS]
        _print_records(table.columns, rows)
    else:
        print_table(table.columns, rows, whole=table.columns)
    note_rest(len(rows), len(table.rows), "--json lists them all.")


def _print_records(columns: list[str], rows: list[list[str]]) -> None:
    """Rows too wide for the terminal, with a line for each column."""
    names = [one_line(column)[:30] for column in columns]
    size = max(map(len, names)) + 2
    for number, row in enumerate(rows, start=1):
        say((f"row {number}", "bold"))
        for name, value in zip(names, row, strict=True):
            paragraph(value[:1000] + "…" * (len(value) > 1000), lead=f"  {name:{size}}")
