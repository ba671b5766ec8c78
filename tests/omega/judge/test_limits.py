from datetime import UTC, datetime
from random import Random

import pytest

from omega.judge import limits
from omega.judge.limits import ends_in_a_limit, names_a_limit, wait_named, wants_payment
from omega.judge.notices import find_notice
from tests.support.samples_of_patterns import samples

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
        ("The command exited with 1. 429 rate limit; try again in 2s", 2),
        ("rate limit: retry after 30 seconds", 30),
        ('{"error": {"code": "rate_limit_exceeded"}}', None),
        ("Your workspace is out of credits. Add credits to continue.", None),
        ("You're out of extra usage · resets 10am", HOUR - 30),
        ("Selected model is at capacity. Please try a different model.", None),
        ("unexpected status 503 Service Unavailable", None),
        ("API Error: 503 upstream connect error", None),
        ("Attempt 3 failed: 429 Too Many Requests", None),
        ("Quota exceeded. Check your plan and billing details.", None),
        ("openai.RateLimitError: slow down\n    at request (core.js:3:9)", None),
        (f'Rate limit exceeded "X-RateLimit-Reset":"{int(NOW.timestamp()) + 90}000"', 90),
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
        "OSError: [Errno 122] Disk quota exceeded",
        "Agent stopped: reached the maximum iteration limit",
        "You have reached your step limit.",
        "Memory limit exceeded",
        "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 2 GB",
        "The command exited with 1. FAILED test_api.py::test_burst - status 429; retry after 9",
        "E   HTTPError: 429 Too Many Requests",
        "HTTP 429 Too Many Requests\n=== 1 failed, 3 passed in 0.2s ===",
        "AssertionError: quota exceeded",
        "Error: expected status 429, got 200",
        "Rate limit reached, retrying.\nKeyError: 'name'",
        "Traceback:\n    if error.status == 429:\nValueError: no body",
        "Rate limit reached, retrying.\n" + "  at next()\n" * 20 + "TypeError: x is undefined",
    ],
)
def test_another_failure_is_no_limit(said):
    assert not names_a_limit(said)
    assert not ends_in_a_limit(said)
    assert getattr(find_notice("Fix it.", said), "kind", None) != "host_limit"


@pytest.mark.parametrize(
    ("printed", "is_a_limit"),
    [
        ("Reading a.py.\nYou've hit your limit · resets 3pm", True),
        ("429 rate limit; try again in 2s", True),
        ("ERROR: Selected model is at capacity.", True),
        ('API Error: 529 {"type":"error","error":{"type":"overloaded_error"}}', True),
        ("Credit balance is too low", True),
        ("I handled too many requests in api.py.", False),
        ("The endpoint answers every client with HTTP 429 after ten calls.", False),
        ("Rate limit reached.\nThat is the new message.", False),
    ],
)
def test_a_failed_run_may_print_the_notice_as_its_reply(printed, is_a_limit):
    assert ends_in_a_limit(printed) == is_a_limit


@pytest.mark.parametrize(
    "said", ["Credit balance is too low", "You hit your spend cap set in your workspace."]
)
def test_an_empty_account_is_a_limit_that_no_wait_mends(said):
    assert names_a_limit(said)
    assert wants_payment(said)
    assert not wants_payment("You exceeded your current quota. Check your billing details.")


def test_every_wording_of_a_limit_has_an_anchor():
    found = [s for s in samples(limits._LIMIT.args[0], Random(1), 2000) if limits._LIMIT(s)]
    assert len(found) > 1000
    assert [s for s in found if not any(word in s.lower() for word in limits._ANCHORS)] == []
