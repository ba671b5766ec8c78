"""Tension says how much is wrong; damping says how long to hold back before trying again."""

from datetime import timedelta

_LONGEST_WAIT = timedelta(days=7)
# Past this, a float cannot tell damping from 1.
_MOST_FAILURES = 40


def damping(failures: int) -> float:
    """From 0 towards 1. It never falls as failures grow."""
    return 1 - 0.5 ** min(max(failures, 0), _MOST_FAILURES)


def damped_wait(interval: timedelta, failures: int) -> timedelta:
    """0, 1, 3, 7… intervals, and a week at most."""
    held = damping(failures)
    seconds = interval.total_seconds() * held / (1 - held)
    return timedelta(seconds=min(seconds, _LONGEST_WAIT.total_seconds()))


def tension(*, broken_goals: int = 0, debts: int = 0, failure_streak: int = 0) -> float:
    """From 0 to 1. Each trouble takes its share of the calm that is left.

    The shares are a convention for ranking agents, and predict nothing.
    """
    return round(1 - 0.5**broken_goals * 0.9**debts * 0.8**failure_streak, 3)
