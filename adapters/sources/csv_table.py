"""A query's rows as CSV in which no cell is a formula."""

import csv
import io

import msgspec

from adapters.sources.csv_cells import FORMULA_STARTS
from reactor.protocol import Table


def table_as_csv(table: Table, *, for_spreadsheet: bool) -> bytes:
    """A byte-order mark tells a spreadsheet that the text is UTF-8, and would trouble a pipe."""
    text = io.StringIO()
    csv.writer(text).writerows([*map(_cell, row)] for row in (table.columns, *table.rows))
    return text.getvalue().encode("utf-8-sig" if for_spreadsheet else "utf-8")


def _cell(value: object) -> str:
    if isinstance(value, str):
        return f"'{value}" if value[:1].isspace() or value.startswith(FORMULA_STARTS) else value
    return "" if value is None else msgspec.json.encode(value).decode()
