"""Tells a usage or rate limit from another failure, and reads when it will be over. Pure."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

_TAIL = 1500
_LIMIT = partial(
    re.search,
    r"rate[ _-]?limit(?:ed\b|[ _]?error|(?:\w*:)? (?:has been |was )?(?:reached|exceeded|hit))"
    r"|too many requests|resource[ _]exhausted|exceeded your (?:current )?quota|quota exceeded"
    r"|(?:hit|reached|exceeded) (?:your|the) [\w -]{0,30}limits?\b(?! of)|usage limit"
    r"|(?:hour|daily|weekly|session) limit reached|overloaded_error"
    r"|\b(?:error|status|code|http)\W{1,4}(?:\w+\W{1,3})?(?:429|529)\b",
    flags=re.IGNORECASE,
)
# No wait would help: the request itself is larger than the limit.
_TOO_LARGE = partial(
    re.search, r"request too large|(?:context|token|size|memory) limit", flags=re.I
)
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|[dhms])[a-z]*"
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = partial(
    re.search,
    rf"(?:retry(?:ing)?|try again|resets?|wait|available)\W{{0,3}}(?:in|after|for|delay)\W{{1,4}}"
    rf"((?:{_AMOUNT}(?:,? ?(?:and )?))+|\d{{1,9}}\b)",
    flags=re.IGNORECASE,
)
_EPOCH = partial(
    re.search, r"(?:limit reached\||resets?_?at\W{1,4})(\d{10})\b", flags=re.IGNORECASE
)
_MOMENT = partial(
    re.search,
    r"(?:resets?|try again|retry|regain access)(?: (?:at|on|after))? "
    r"((?:[\w ,:+-]{0,40}?\d(?::\d\d)* ?[ap]m|[\w ,:+-]{0,40}?\d:\d\d[\d:+Z-]*)(?: UTC)?)"
    r"(?: \(([\w/+-]{1,40})\))?",
    flags=re.IGNORECASE,
)


def names_a_limit(failure: str) -> bool:
    """Only its end counts: a limit that was met and outlasted may stand before the real cause."""
    last = "\n".join(failure[-_TAIL:].strip().splitlines()[-12:])
    return bool(_LIMIT(last)) and not _TOO_LARGE(last)


def wait_named(text: str, now: datetime) -> float | None:
    """In seconds. A time with no zone is in that of `now`."""
    text = text[-4 * _TAIL :]
    if found := _EPOCH(text):
        seconds = int(found[1]) - now.timestamp()
    elif found := _SPAN(text):
        amounts = re.findall(_AMOUNT, found[1].lower()) or [(found[1], "s")]
        seconds = sum(float(count) * _SECONDS[unit] for count, unit in amounts)
    elif found := _MOMENT(text):
        seconds = _until(found[1], found[2], now)
    else:
        return None
    return min(seconds, 1e9) if seconds > 0 else None


def _until(moment: str, zone: str | None, now: datetime) -> float:
    from dateutil import parser, tz  # Slow to import.

    with suppress(ValueError, OverflowError):
        local = now.astimezone((zone and tz.gettz(zone)) or now.tzinfo)
        named = parser.parse(moment, default=local.replace(minute=0, second=0, microsecond=0))
        # An hour that has passed is tomorrow's, unless it has only just passed.
        if timedelta(minutes=10) < local - named < timedelta(days=1):
            named += timedelta(days=1)
        return named.timestamp() - now.timestamp()
    return 0
