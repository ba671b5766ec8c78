"""Loads the store's SQL. In a file, `-- name: x` starts the statement called x."""

import re
from importlib.resources import files


def script(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


def _named(text: str) -> dict[str, str]:
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


SQL = _named(script("read")) | _named(script("write")) | _named(script("memory"))
