from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from omega.tension import damped_wait, damping, tension

counts = st.integers(0, 60) | st.integers(0, 10**6)


@given(counts, counts, st.timedeltas(timedelta(0), timedelta(seconds=10**8)))
def test_damping_never_falls_as_failures_grow(failures, more, interval):
    assert 0 <= damping(failures) <= damping(failures + more) < 1
    assert damped_wait(interval, failures) <= damped_wait(interval, failures + more)


def test_the_wait_grows_by_intervals_up_to_a_week():
    waits = [damped_wait(timedelta(days=1), failures).days for failures in range(5)]
    assert waits == [0, 1, 3, 7, 7]


@given(st.fixed_dictionaries(dict.fromkeys(["broken_goals", "debts", "failure_streak"], counts)))
def test_more_trouble_never_lowers_tension(troubles):
    for name, count in troubles.items():
        assert 0 <= tension(**troubles) <= tension(**troubles | {name: count + 1}) <= 1
        assert tension(**{name: 1}) > tension() == 0
