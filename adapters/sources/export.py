"""Signals and query results as files, in which no cell is a formula."""

import csv
import io
from collections.abc import Iterable, Sequence

import msgspec

from adapters.sources.cloudevents import to_event
from adapters.sources.csv_signals import COLUMNS, FORMULA_STARTS, to_cells
from adapters.terminal.output import harmless_json
from reactor.protocol import Table
from signalstream.signals import Signal
from signalstream.wire import entry_fields

EXPORT_FORMATS = ("jsonl", "csv", "cloudevents")


def export_header(layout: str) -> bytes:
    """The byte-order mark tells a spreadsheet that the text is UTF-8."""
    return f"\ufeff{','.join(COLUMNS)}\n".encode() if layout == "csv" else b""


def export_lines(layout: str, signals: Sequence[Signal]) -> bytes:
    if layout == "csv":
        return _csv(map(to_cells, signals))
    rows = map(entry_fields, signals)
    values = map(to_event, rows) if layout == "cloudevents" else rows
    return harmless_json(msgspec.json.Encoder().encode_lines(values))


def _csv(rows: Iterable[list[str]]) -> bytes:
    """Every cell is quoted, so that a spreadsheet which splits at semicolons finds no formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()


def table_as_csv(table: Table, *, for_spreadsheet: bool) -> bytes:
    """A byte-order mark tells a spreadsheet that the text is UTF-8, and would trouble a pipe."""
    text = io.StringIO()
    csv.writer(text).writerows([*map(_cell, row)] for row in (table.columns, *table.rows))
    return text.getvalue().encode("utf-8-sig" if for_spreadsheet else "utf-8")


def _cell(value: object) -> str:
    if isinstance(value, str):
        return f"'{value}" if value[:1].isspace() or value.startswith(FORMULA_STARTS) else value
    return "" if value is None else msgspec.json.encode(value).decode()
