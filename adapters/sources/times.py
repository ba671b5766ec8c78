"""Times as people and programs write them. Where two readings exist, a flag must choose."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal

from adapters.sources.options import SourceOptions
from signalstream.errors import BadInput

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# From 1980 to 2200: so narrow that no number fits two units, and 202603171030 fits none.
_EPOCH_SECONDS = (315_532_800, 7_258_118_400)
_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d{1,12})?")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)")
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})[-/. ] ?(\d{1,2}|[a-z]{3,9})[-/., ] ?(\d{1,4})"
    r"(?:(?:t|,? )(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<hours>\d{1,2}):?(?P<minutes>[0-5]\d)?)?"
)
_EXAMPLE = "write it like 2026-03-17T10:30:00Z"


def read_time(field: str, value: object, options: SourceOptions) -> datetime:
    text = " ".join(str(value).lower().split())
    try:
        if _NUMBER.fullmatch(text):
            return _from_epoch(Decimal(text.replace(",", ".")))
        if written := _WRITTEN.fullmatch(_COMPACT.sub(r"\1-\2-\3t\4:\5:\6", text)):
            return _from_written(written, options).astimezone(UTC)
        problem = f"is not a time; {_EXAMPLE}"
    except (ValueError, OverflowError):
        order = f" in the date order {options.date_order}" if options.date_order else ""
        problem = f"is not a real time{order}; {_EXAMPLE}"
    except BadInput as error:
        problem = str(error)
    raise BadInput(f"`{field}` {str(value)[:60]!r} {problem}")


def _from_epoch(number: Decimal) -> datetime:
    for per_second in (1, 10**3, 10**6, 10**9):
        if _EPOCH_SECONDS[0] <= number / per_second < _EPOCH_SECONDS[1]:
            return _EPOCH + timedelta(microseconds=round(number * 10**6 / per_second))
    raise BadInput(f"is not epoch seconds or milliseconds between 1980 and 2200; {_EXAMPLE}")


def _from_written(written: re.Match[str], options: SourceOptions) -> datetime:
    dates = _dates(written[1], written[2], written[3], options.date_order)
    zone, hour = _zone(written) or options.timezone, int(written["hour"] or 0)
    if written["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if written["half"] == "pm" else 0)
    clock = (hour, int(written["minute"] or 0), int(written["second"] or 0))
    microsecond = round(Decimal(f"0.{written['part'] or 0}") * 10**6)
    moment, *others = (
        datetime(*date, *clock, tzinfo=zone or UTC) + timedelta(microseconds=microsecond)
        for date in dates
    )
    doubts = {}
    if others:
        readings = " or ".join(f"{each.day} {each:%B}" for each in (moment, *others))
        doubts[f"could be {readings}"] = "--date-order dmy or mdy"
    if zone is None:
        doubts["has no time zone"] = "--timezone UTC, or the zone it was written in"
    if doubts:
        raise BadInput(f"{' and '.join(doubts)}; give {', and '.join(doubts.values())}")
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise BadInput(f"falls in a change of the clocks in {zone}; write it with its offset")
    return moment


def _dates(first: str, second: str, third: str, order: str | None) -> list[tuple[int, int, int]]:
    """Each (year, month, day) that the three parts could mean."""
    if first.isdigit() and len(first) == 4:
        return [(int(first), _month(second), int(third))]
    year = int(third) + (2000 if len(third) == 2 else 0)
    if len(third) not in (2, 4):
        raise ValueError(third)
    if first.isalpha():
        return [(year, _month(first), int(second))]
    if second.isalpha():
        return [(year, _month(second), int(first))]
    by_order = {"dmy": (year, int(second), int(first)), "mdy": (year, int(first), int(second))}
    if order:
        return [by_order[order]]
    if len(third) == 2:
        raise BadInput("has a year of two digits, in no known place; give --date-order dmy or mdy")
    return [date for date in dict.fromkeys(by_order.values()) if date[1] <= 12]


def _month(word: str) -> int:
    return int(word) if word.isdigit() else _MONTHS.index(word[:3]) + 1


def _zone(written: re.Match[str]) -> tzinfo | None:
    if not written["sign"]:
        return UTC if written["utc"] else None
    offset = timedelta(hours=int(written["hours"]), minutes=int(written["minutes"] or 0))
    return timezone(-offset if written["sign"] == "-" else offset)
