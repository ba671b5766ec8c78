"""CSV: a header that names `kind` and `thread`, then one signal to a row."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from adapters.sources.options import SourceOptions
from adapters.sources.records import HALF_WRITTEN, WRONG_ENCODING, RecordReader
from adapters.sources.spelling import FIELDS, NAME_FIELDS, bare, respelled
from reactor.readback.batch import BadLine, Batch
from signalstream.errors import BadInput
from signalstream.run_fields import RUN_FIELDS, in_plain_form, run_fields
from signalstream.signals import MAX_READ_BYTES, SIGNAL_KINDS, Signal
from signalstream.wire import entry_fields, too_large

OTHER_FIELDS = "other_fields"
COLUMNS = [*(name for name in FIELDS.values() if name != "v"), OTHER_FIELDS, *RUN_FIELDS]
FORMULA_STARTS = tuple("=+-@＝＋－＠")
_AS_NUMBER = re.compile(r"\d{1,15}\.0|\d(?:\.\d{1,20})?[Ee]\+\d\d")
_SEPARATORS = re.compile(r"[,;]")

_SAMPLED_LINES = 1000
_KINDS = frozenset(map(bare, SIGNAL_KINDS))
_ALIASES = {"timestamp": "at", "time": "at", "sender": "from", "recipient": "to"}
_BAD_QUOTES = 'a quote is out of place; put the whole cell in quotes, and write each " in it twice'


def to_cells(signal: Signal) -> list[str]:
    fields, run = entry_fields(replace(signal, unknown=None)), run_fields(signal)
    others = {k: v for k, v in (in_plain_form(signal) or {}).items() if k not in run}
    row = fields | run | {OTHER_FIELDS: others or None}
    return [_cell(name, row.get(name)) for name in COLUMNS]


def from_cells(columns: list[str], cells: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, cell in zip(columns, cells, strict=False):
        if cell.strip():
            value = _value(name, cell)
            if fields.setdefault(name, value) != value:
                raise BadInput(f"two columns give `{name[:60]}`, with two values; keep one")
    others = _json(OTHER_FIELDS, fields.pop(OTHER_FIELDS, "{}"))
    if not isinstance(others, dict):
        raise BadInput(f"`{OTHER_FIELDS}` is not a JSON object; write one, or empty the cell")
    return others | fields


def _cell(name: str, value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if _needs_apostrophe(name, value) else value
    return "" if value is None else msgspec.json.encode(value).decode()


def _needs_apostrophe(name: str, text: str) -> bool:
    """Whether a spreadsheet would run the text, or `_value` would take it for something else."""
    text = text.lstrip("'")
    if not text or text[0].isspace() or text.startswith(FORMULA_STARTS):
        return True
    if name == "to" and (text.startswith("[") or _SEPARATORS.search(text)):
        return True
    return name in NAME_FIELDS and bool(text[-1].isspace() or _AS_NUMBER.fullmatch(text))


def _value(name: str, cell: str) -> Any:
    if cell.startswith("'") and _needs_apostrophe(name, cell):
        return cell[1:]
    if name not in NAME_FIELDS:
        return cell
    cell = cell.strip()
    if name == "to" and cell.startswith("["):
        return _json(name, cell)
    if name == "to" and _SEPARATORS.search(cell):
        return [each.strip() for each in _SEPARATORS.split(cell) if each.strip()]
    if not _AS_NUMBER.fullmatch(cell):
        return cell
    number = Decimal(cell)
    if number != int(number) or (number >= 10**11 and "+" in cell):
        raise BadInput(f"`{name}` {cell} has lost digits in a spreadsheet; save the column as text")
    return str(int(number))


def _json(name: str, cell: str) -> Any:
    try:
        return msgspec.json.decode(cell)
    except (msgspec.DecodeError, ValueError):
        raise BadInput(f"`{name}` is not valid JSON; mend the cell, or empty it") from None


@dataclass(frozen=True)
class CsvHeader:
    columns: list[str]
    delimiter: str
    is_spaced: bool


def possible_headers(line: str) -> Iterator[tuple[str, list[str]]]:
    """Each delimiter that people use, with the cells that it makes of the line."""
    text = line.strip("\r\n")
    for delimiter in ",;\t|" if len(text) < 10_000 and "\r" not in text else "":
        yield delimiter, next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])


def read_header(line: bytes) -> CsvHeader | None:
    text = line.decode(errors="replace")
    for delimiter, cells in possible_headers(text):
        columns = _columns(cells)
        if "kind" in columns and "thread" in columns:
            return CsvHeader(columns, delimiter, f"{delimiter} " in text)
    return None


def _columns(cells: list[str]) -> list[str]:
    columns = [FIELDS.get(bare(cell), cell.strip()) for cell in cells]
    while columns and not columns[-1]:
        columns.pop()
    for index, column in enumerate(columns):
        name = _ALIASES.get(bare(column), column)
        columns[index] = column if name in columns else name
    return [column or f"column_{number}" for number, column in enumerate(columns, start=1)]


class CsvReader(RecordReader):
    def __init__(
        self, name: str, options: SourceOptions, lines_before: int, header: CsvHeader
    ) -> None:
        super().__init__(name, options, lines_before)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_READ_BYTES))
        self._header = header
        self._odd_quotes: bool | None = None
        """While a row that is too large is passed over, whether a quote is open."""

    def feed(self, block: bytes) -> Batch:
        if self._odd_quotes is not None:
            block = self._pass_over(block)
        # Only another quote can end a cell that is open, so until then there is nothing to read.
        is_open = b"\n" in self._rest and b'"' not in self._rest.rpartition(b"\n")[2]
        if is_open and b'"' not in block and len(self._rest + block) < MAX_READ_BYTES:
            self._rest += block
            return Batch(self._name)
        *ended, rest = (self._rest + block).split(b"\n")
        lines = [line + b"\n" for line in ended]
        batch, done = Batch(self._name), 0
        while done < len(lines):
            cells, end = self._row(lines, done)
            if end > len(lines) and sum(map(len, lines[done:])) < MAX_READ_BYTES:
                break
            line = self._ended_lines + done + 1
            if end > len(lines) and not self._holds_a_row(lines[done + 1 :]):
                batch.bad.append(BadLine(self._name, line, str(too_large(MAX_READ_BYTES + 1))))
                self._odd_quotes, done = True, len(lines)
                rest = self._pass_over(rest)
                break
            if cells is None:
                batch.bad.append(BadLine(self._name, line, _BAD_QUOTES))
            else:
                self._add_row(batch, line, cells, is_crlf=lines[end - 1].endswith(b"\r\n"))
            done = done + 1 if cells is None else end
        self._ended_lines += done
        self._rest = b"".join(lines[done:]) + rest[:MAX_READ_BYTES]
        return self._imply_times(batch)

    def _holds_a_row(self, lines: list[bytes]) -> bool:
        """Tells a stray quote, with rows under it, from one vast cell."""
        at = self._header.columns.index("kind")
        rows = (self._row([line], 0)[0] or [] for line in lines[:_SAMPLED_LINES])
        return any(bare("".join(row[at : at + 1])[:100]) in _KINDS for row in rows)

    def _pass_over(self, block: bytes) -> bytes:
        """What follows the end of the row, if that is in the block."""
        at = 0
        for part in block.split(b'"'):
            if not self._odd_quotes and b"\n" in part:
                end = at + part.index(b"\n") + 1
                self._ended_lines += block.count(b"\n", 0, end)
                self._odd_quotes = None
                return block[end:]
            self._odd_quotes, at = not self._odd_quotes, at + len(part) + 1
        self._odd_quotes = not self._odd_quotes
        self._ended_lines += block.count(b"\n")
        return b""

    def settle(self) -> Batch:
        batch, lines = Batch(self._name), self._rest.splitlines(keepends=True)
        cells, _ = self._row(lines, 0)
        if cells and len(cells) >= len(self._header.columns):
            self._add_row(batch, self._ended_lines + 1, cells, is_crlf=False)
            for bad in batch.bad:
                bad.reason += "; the row has no line end, so it may be half-written"
            self._ended_lines += self._rest.count(b"\n")
            self._rest = b""
        return self._imply_times(batch)

    def finish(self) -> Batch:
        batch = self.settle()
        rest = self._rest.strip(b" \t\r\n\0\x1a,;|")
        if rest and not rest.startswith(b"```"):
            lost = rest.count(b"\n")
            unclosed = f"a quote is never closed, so this and the next {lost:,} lines are unread"
            reason = f"{unclosed}; close it, or wait for the writer" if lost else HALF_WRITTEN
            batch.bad.append(BadLine(self._name, self._ended_lines + 1, reason))
        return batch

    def _row(self, lines: list[bytes], start: int) -> tuple[list[str] | None, int]:
        """The cells, and the index after the row: beyond the end if a quote is still open."""
        end = start

        def texts() -> Iterator[str]:
            nonlocal end
            while (end := end + 1) <= len(lines):
                yield lines[end - 1].decode(errors="surrogateescape")

        delimiter, is_spaced = self._header.delimiter, self._header.is_spaced
        rows = csv.reader(texts(), delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
        try:
            return next(rows, None), end
        except csv.Error:
            return None, end

    def _add_row(self, batch: Batch, line: int, cells: list[str], is_crlf: bool) -> None:
        columns, whole = self._header.columns, "".join(cells).strip()
        kind = "".join(cells[columns.index("kind") :][:1])
        if whole and not whole.startswith("```") and bare(kind[:100]) != "kind":
            cells = [cell.replace("\r\n", "\n") for cell in cells] if is_crlf else cells
            self._add(batch, line, partial(self._read_cells, cells))

    def _read_cells(self, cells: list[str]) -> Signal:
        columns = self._header.columns
        try:
            "".join(cells).encode()
        except UnicodeError:
            raise BadInput(WRONG_ENCODING) from None
        if "".join(cells[len(columns) :]).strip():
            raise BadInput(
                f"{len(cells)} cells under {len(columns)} columns; "
                f"put quotes around a cell that holds {self._header.delimiter!r}"
            )
        return respelled(from_cells(columns, cells), self._options)
