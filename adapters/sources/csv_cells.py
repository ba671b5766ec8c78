"""A signal's fields as a spreadsheet's cells, and back."""

import re
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from adapters.sources.spelling import FIELDS, NAME_FIELDS
from signalstream.errors import BadInput
from signalstream.run_fields import RUN_FIELDS, in_plain_form, run_fields
from signalstream.signal import Signal
from signalstream.wire import entry_fields

OTHER_FIELDS = "other_fields"
COLUMNS = [*(name for name in FIELDS.values() if name != "v"), OTHER_FIELDS, *RUN_FIELDS]
FORMULA_STARTS = tuple("=+-@＝＋－＠")
_AS_NUMBER = re.compile(r"\d{1,15}\.0|\d(?:\.\d{1,20})?[Ee]\+\d\d")
_SEPARATORS = re.compile(r"[,;]")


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
