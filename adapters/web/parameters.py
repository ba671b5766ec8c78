"""Reads a query string, and names what is wrong with it."""

from collections.abc import Mapping, Sequence
from typing import get_args

from reactor.obligation import Kind, State
from signalstream.errors import BadInput
from signalstream.wire import suggestion

KINDS: tuple[str, ...] = get_args(Kind)
STATES: tuple[str, ...] = ("open", "all", *get_args(State))


def choice(given: Mapping[str, str], name: str, choices: Sequence[str]) -> str | None:
    value = given.get(name) or None
    if value is not None and value not in choices:
        raise BadInput(f"`{name}` cannot be {value[:60]!r}; {suggestion(value, choices)}")
    return value


def number(given: Mapping[str, str], name: str, default: int, low: int, high: int) -> int:
    value = given.get(name) or str(default)
    if not (value.isascii() and value.isdigit() and len(value) < 20 and low <= int(value) <= high):
        raise BadInput(f"`{name}` must be a whole number from {low:,} to {high:,}.")
    return int(value)
