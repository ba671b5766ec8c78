"""`reactor sql`."""

from argparse import ArgumentParser, Namespace

import msgspec

from adapters.cli.connection import read
from adapters.cli.options import add_common, unicode_text
from adapters.terminal.output import one_line, paragraph, print_json, say, width
from adapters.terminal.table import MAX_ROWS, natural_width, note_rest, print_table
from reactor.client import operator

_MAX_RECORDS = 20


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = (
        "examples:\n"
        "  reactor sql 'SHOW TABLES'\n"
        "  reactor sql 'SELECT agent, state, count(*) FROM obligations GROUP BY ALL'"
    )
    parser.add_argument("query", type=unicode_text, metavar="QUERY", help="one DuckDB SELECT")
    add_common(parser)


def run(arguments: Namespace) -> int:
    table = read(arguments, lambda reading: operator.table(reading, arguments.query))
    if arguments.json:
        print_json(table.as_objects())
        return 0
    rows = [[_shown(value) for value in row] for row in table.rows[:MAX_ROWS]]
    room = width()
    if rows and room and natural_width(table.columns, rows) > room + 2:
        rows = rows[:_MAX_RECORDS]
        _print_records(table.columns, rows)
    else:
        print_table(table.columns, rows, whole=table.columns)
    note_rest(len(rows), len(table.rows), "--json lists them all.")
    return 0


def _shown(value: object) -> str:
    if value is None:
        return "NULL"
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _print_records(columns: list[str], rows: list[list[str]]) -> None:
    """Rows too wide for the terminal, with a line for each column."""
    names = [one_line(column)[:30] for column in columns]
    size = max(map(len, names)) + 2
    for number, row in enumerate(rows, start=1):
        say((f"row {number}", "bold"))
        for name, value in zip(names, row, strict=True):
            paragraph(value[:1000] + "…" * (len(value) > 1000), lead=f"  {name:{size}}")
