"""When a cron line comes round in a time zone. Each moment that is given or returned is in UTC."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from reactor.policy.cron import Cron, parse_cron

_MINUTE = timedelta(minutes=1)
_REMEMBERED = 4096


def next_occurrence(line: str, timezone: str, after: datetime) -> datetime:
    return _next(line, timezone, _whole_minute(after))


def last_occurrence(line: str, timezone: str, since: datetime, now: datetime) -> datetime | None:
    """The latest one after `since`, and not after `now`."""
    if next_occurrence(line, timezone, since) > now:
        return None
    return _before(line, timezone, _whole_minute(since), next_occurrence(line, timezone, now))


@lru_cache(_REMEMBERED)
def _before(line: str, timezone: str, start: datetime, occurrence: datetime) -> datetime:
    """A trigger only looks forward. Halving keeps a long outage as cheap as a short one."""
    minutes = range((occurrence - start) // _MINUTE)
    found = bisect_left(
        minutes, occurrence, key=lambda n: _next(line, timezone, start + n * _MINUTE)
    )
    return start + found * _MINUTE


@lru_cache(_REMEMBERED)
def _next(line: str, timezone: str, after: datetime) -> datetime:
    """APScheduler steps through a calendar with no clock changes, whose times are then placed."""
    zone, (cron, trigger) = ZoneInfo(timezone), _trigger(line)
    local = after.astimezone(zone)
    # Before the clock goes back, times that it has already shown are still to come again.
    repeated = local.replace(fold=1).astimezone(UTC) - after
    wall, found = local.replace(tzinfo=UTC) - repeated, []
    while True:
        wall = trigger.get_next_fire_time(None, wall + _MINUTE)
        moments = _moments(wall, zone, every_hour=len(cron.hours) == 24)
        found += [moment for moment in moments if moment > after]
        if moments and moments[0] > after:
            return min(found)


def _moments(wall: datetime, zone: tzinfo, *, every_hour: bool) -> list[datetime]:
    """A time of day comes once, even if the clock skips or repeats it. Hours come as they pass."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first <= second:
        return [first, second] if every_hour else [first]
    if every_hour:
        return []
    while second.astimezone(zone).replace(tzinfo=UTC) < wall:
        second += _MINUTE
    return [second]


@lru_cache(_REMEMBERED)
def _trigger(line: str) -> tuple[Cron, Any]:
    # Slow to import, and most policies have no schedule.
    from apscheduler.triggers.combining import OrTrigger
    from apscheduler.triggers.cron import CronTrigger

    def trigger(**days: frozenset[int]) -> Any:
        fields = {"minute": cron.minutes, "hour": cron.hours, "month": cron.months, **days}
        lists = {name: ",".join(map(str, sorted(values))) for name, values in fields.items()}
        return CronTrigger(**lists, timezone=UTC)

    cron = parse_cron(line)
    # APScheduler counts weekdays from Monday, and wants both the day and the weekday to fit.
    weekdays = frozenset((day - 1) % 7 for day in cron.weekdays)
    if cron.either_day:
        return cron, OrTrigger([trigger(day=cron.days), trigger(day_of_week=weekdays)])
    return cron, trigger(day=cron.days, day_of_week=weekdays)


def _whole_minute(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(second=0, microsecond=0)
