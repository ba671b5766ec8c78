"""The web port's SQL. Values are written into the text, so that a panel can show what it ran."""

import re
from datetime import datetime
from importlib.resources import files

from signalstream.errors import BadInput

Value = str | int | datetime | None


def statement(name: str, **values: Value) -> str:
    """`sql/NAME.sql`, with each `$value` filled in. What is filled in is not scanned again."""
    text = files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")
    return re.sub(r"\$([a-z_]+)", lambda found: literal(values[found[1]]), text).strip()


def literal(value: Value) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, datetime):
        return f"TIMESTAMPTZ '{value.isoformat(sep=' ')}'"
    if len(value) > 2000:
        raise BadInput("A filter is over 2,000 characters long. Shorten it.")
    # DuckDB's parser rewrites Unicode spaces and stops at NUL, so only plain text is quoted.
    if not value.isprintable():
        return f"decode(unhex('{value.encode(errors='replace').hex()}'))"
    return "'" + value.replace("'", "''") + "'"
