"""`[health]`: when `reactor health` raises an alarm. The fold does not read these."""

import re
from dataclasses import dataclass
from datetime import timedelta

from reactor.policy.durations import format_duration, parse_duration
from signalstream.errors import BadInput

_UNITS = {"TB": 10**12, "GB": 10**9, "MB": 10**6, "KB": 10**3, "B": 1}


@dataclass(frozen=True, slots=True)
class Thresholds:
    debt_after: timedelta = timedelta(hours=1)
    unserved_after: timedelta = timedelta(minutes=5)
    gone_after: timedelta = timedelta(seconds=10)
    forget_after: timedelta = timedelta(hours=24)
    max_lag: timedelta = timedelta(seconds=5)
    min_free_disk: int = 500 * _UNITS["MB"]

    def as_table(self) -> dict[str, str]:
        values = {name: getattr(self, name) for name in THRESHOLDS}
        return {
            name: format_duration(value) if isinstance(value, timedelta) else _exact_size(value)
            for name, value in values.items()
        }


def readable_size(size: int) -> str:
    unit = next((unit for unit, length in _UNITS.items() if size >= length), "B")
    return f"{size / _UNITS[unit]:.1f}".removesuffix(".0") + f" {unit}"


def _exact_size(size: int) -> str:
    unit = next(unit for unit, length in _UNITS.items() if size % length == 0)
    return f"{size // _UNITS[unit]}{unit}" if size else "0B"


def _size(text: object) -> int:
    pattern = r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?([KMGT]?B)"
    if isinstance(text, str) and (found := re.fullmatch(pattern, text.upper())):
        size = round(float(found[1]) * _UNITS[found[2]])
        if size <= 1000 * _UNITS["TB"]:
            return size
    raise BadInput(f'{text!r} is not a size of up to 1000TB; write it like "500MB" or "2GB"')


def _silence(text: object) -> timedelta:
    if (duration := parse_duration(text)) < timedelta(seconds=2):
        raise BadInput('must be "2s" or more, since signs of life come once a second')
    return duration


def _lag(text: object) -> timedelta:
    if duration := parse_duration(text):
        return duration
    raise BadInput("must be longer than zero")


THRESHOLDS = {
    "debt_after": parse_duration,
    "unserved_after": parse_duration,
    "gone_after": _silence,
    "forget_after": parse_duration,
    "max_lag": _lag,
    "min_free_disk": _size,
}
