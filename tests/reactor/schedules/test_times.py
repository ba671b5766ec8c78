from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from reactor.schedules.times import last_occurrence, next_occurrence

MINUTE = timedelta(minutes=1)


def coming(line, zone, after, count):
    moment, found = datetime.fromisoformat(after).replace(tzinfo=ZoneInfo(zone)), []
    for _ in range(count):
        moment = next_occurrence(line, zone, moment)
        found.append(moment.astimezone(ZoneInfo(zone)))
    return found


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("0 9 * * 0", "Sun07 Sun14 Sun21 Sun28"),
        ("0 9 * * 7", "Sun07 Sun14 Sun21 Sun28"),
        ("@weekly", "Sun07 Sun14 Sun21 Sun28"),
        ("0 9 * * 1-5", "Thu04 Fri05 Mon08 Tue09"),
        ("0  9 * MAR Monday-FRI", "Thu04 Fri05 Mon08 Tue09"),
        ("0 9 * * sat-sun", "Sat06 Sun07 Sat13 Sun14"),
        ("0 9 * * 5-7", "Fri05 Sat06 Sun07 Fri12"),
        ("0 9 * * */2", "Thu04 Sat06 Sun07 Tue09"),
        ("0 9 10 * fri", "Fri05 Wed10 Fri12 Fri19"),
        ("0 9 */2 * fri", "Fri05 Fri19 Fri09 Fri23"),
        ("0 9 31 * *", "Wed31 Mon31 Sat31 Tue31"),
        ("0 9 29 2 *", "Tue29 Sun29 Fri29 Wed29"),
    ],
)
def test_days_mean_what_they_do_in_cron(line, days):
    found = coming(line, "Asia/Tokyo", "2027-03-04T00:00", 4)
    assert " ".join(f"{moment:%a%d}" for moment in found) == days


@pytest.mark.parametrize(
    ("line", "after", "times"),
    [
        ("0 9 * * *", "2027-03-27T00:00", "27 09:00 CET, 28 09:00 CEST"),
        ("30 2 * * *", "2027-03-27T00:00", "27 02:30 CET, 28 03:00 CEST, 29 02:30 CEST"),
        ("0,30 2,3 * * *", "2027-03-28T00:00", "28 03:00 CEST, 28 03:30 CEST, 29 02:00 CEST"),
        ("30 * * * *", "2027-03-28T01:00", "28 01:30 CET, 28 03:30 CEST"),
        ("30 2 * * *", "2027-10-31T00:00", "31 02:30 CEST, 01 02:30 CET"),
        ("30 * * * *", "2027-10-31T02:00", "31 02:30 CEST, 31 02:30 CET, 31 03:30 CET"),
    ],
)
def test_a_change_of_the_clock_neither_drops_nor_doubles_a_time_of_day(line, after, times):
    found = coming(line, "Europe/Berlin", after, times.count(",") + 1)
    assert ", ".join(f"{moment:%d %H:%M %Z}" for moment in found) == times


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("America/New_York", "2027-03-14T07:00Z"),
        ("America/New_York", "2027-11-07T06:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
        ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ],
)
def test_from_any_moment_near_a_change_it_agrees_with_watching_the_clock(zone, change):
    start = datetime.fromisoformat(change) - 180 * MINUTE
    minutes = [start + n * MINUTE for n in range(360)]
    seen = [m for m in minutes if m.astimezone(ZoneInfo(zone)).minute in (10, 45)]
    for now in minutes[70:-70:7]:
        assert next_occurrence("10,45 * * * *", zone, now) == min(m for m in seen if m > now)
        assert last_occurrence("10,45 * * * *", zone, start, now) == max(
            m for m in seen if m <= now
        )


def test_the_last_occurrence_is_after_the_start_and_found_across_years():
    nine = datetime(2027, 3, 4, 9, tzinfo=UTC)
    assert last_occurrence("0 9 * * *", "UTC", nine - MINUTE / 60, nine) == nine
    assert last_occurrence("0 9 * * *", "UTC", nine + MINUTE / 60, nine + 600 * MINUTE) is None
    later = datetime(2040, 6, 1, tzinfo=UTC)
    assert last_occurrence("* * * 1 *", "UTC", nine, later).isoformat()[:16] == "2040-01-31T23:59"
