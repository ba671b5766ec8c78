"""Durations as people write them: 90s, 5m, 1h30m, 7d."""

import re
from datetime import timedelta

from signalstream.errors import BadInput

_UNITS = {
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}
_PART = r"([0-9]{1,8}(?:\.[0-9]+)?) ?(ms|[dhms]) ?"
LONGEST = timedelta(days=36_500)


def parse_duration(text: object) -> timedelta:
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        raise BadInput(
            f'{text!r} is not a duration; write it with a unit, like "90s", "5m" or "1h"'
        )
    duration = sum((float(n) * _UNITS[unit] for n, unit in re.findall(_PART, text)), timedelta())
    if duration > LONGEST:
        raise BadInput(f"{text!r} is too long; the limit is {LONGEST.days}d")
    return duration - duration % _UNITS["ms"]


def positive_duration(text: object) -> timedelta:
    if duration := parse_duration(text):
        return duration
    raise BadInput("must be longer than zero")


def format_duration(duration: timedelta) -> str:
    parts = []
    for unit, length in _UNITS.items():
        count, duration = divmod(duration, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def doubled(duration: timedelta, times: int) -> timedelta:
    return timedelta(
        seconds=min(duration.total_seconds() * 2 ** min(times, 64), LONGEST.total_seconds())
    )
