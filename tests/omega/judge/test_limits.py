from datetime import UTC, datetime

import pytest

from omega.judge.limits import names_a_limit, wait_named

NOW = datetime(2026, 5, 4, 9, 0, 30, tzinfo=UTC)
HOUR = 3600


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("You exceeded your current quota. Please retry in 20.5s.", 20.5),
        ('RESOURCE_EXHAUSTED "retryDelay": "37s"', 37),
        ("HTTP 429 Too Many Requests. Retry-After: 60", 60),
        ("Rate limit reached for tokens per min. Please try again in 1m12s.", 72),
        ("Rate limit reached. Please try again in 850ms.", 0.85),
        ("You've hit your usage limit. Try again in 2 days 3 hours 5 minutes.", 51 * HOUR + 300),
        ("You've hit your usage limit. Upgrade, or try again at 3:45 PM.", 6.75 * HOUR - 30),
        ("You've hit your usage limit. Try again at May 6th, 2026 9:00 AM.", 48 * HOUR - 30),
        ("You've hit your limit · resets 1pm (Europe/Madrid)", 2 * HOUR - 30),
        ("5-hour limit reached ∙ resets 3am", 18 * HOUR - 30),
        (f"Claude AI usage limit reached|{int(NOW.timestamp()) + 500}", 500),
        ("You've hit your limit · resets 9am", None),
        ("You've hit your limit · resets 99:99 (Nowhere/Land)", None),
        ('API Error: 529 {"type":"overloaded_error"}', None),
        ("exceeded retry limit, last status: 429 Too Many Requests", None),
        ("litellm.RateLimitError: slow down", None),
    ],
)
def test_a_limit_is_known_with_its_wait(said, seconds):
    assert names_a_limit(said)
    assert wait_named(said, NOW) == (seconds and pytest.approx(seconds))


@pytest.mark.parametrize(
    "said",
    [
        'File "rate_limit.py", line 429, in check\nZeroDivisionError: division by zero',
        "The attempt was stopped at its time limit of 30 s.",
        "Request too large for this model on tokens per min. Rate limit reached.",
        "You have reached the context limit.",
        "429 tests failed",
        "Rate limit reached, retrying.\n" + "  at next()\n" * 20 + "TypeError: x is undefined",
    ],
)
def test_another_failure_is_no_limit(said):
    assert not names_a_limit(said)
