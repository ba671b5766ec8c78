"""Tells a usage or rate limit from another failure, and reads when it will be over. Pure."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

_TAIL = 1500
# No wait mends these: a person must pay. A mere rate limit speaks of quotas and billing too.
_UNPAID = (
    r"insufficient[_ ](?:quota|credit|balance|fund)|billing_(?:hard_limit|not_active)"
    r"|credit balance (?:is )?too low|(?:hit|reached|exceeded) (?:your|the) spend(?:ing)? cap"
    r"|\b402\W{1,3}payment required"
)
_LIMIT = partial(
    re.search,
    r"rate[ _-]?limit(?:ed\b|[ _]?error|(?:\w*:)?[ _](?:has been |was )?(?:reached|exceeded|hit))"
    r"|\b429\W{1,4}(?:rate|quota)|rate[ -]?limit\W{1,4}(?:429|(?:please )?(?:retry|try again))"
    r"|too many requests|resource[ _](?:has been )?exhausted|throttlingexception"
    r"|exceeded your (?:current )?quota|quota (?:has been )?(?:exceeded|exhausted)"
    r"|(?:hit|reached|exceeded) your [\w '’-]{0,30}limits?\b|usage[ _]limit"
    r"|(?:hour|daily|weekly|monthly|session|spend(?:ing)?) (?:limit|cap) (?:reached|exceeded)"
    r"|out of (?:\w+ )?(?:credits|usage)|exhausted your (?:capacity|daily quota)"
    r"|overloaded_error|\b(?:is|are) (?:currently |temporarily )?(?:overloaded|at capacity)"
    r"|experiencing high (?:demand|load)|service[ _]?(?:temporarily )?unavailable"
    r"|\b(?:error|status|code|http)\W{1,4}(?:\w+\W{1,3})?(?:429|503|529)\b"
    rf"|\berror: (?:rate_limit|quota)\b|{_UNPAID}",
    flags=re.IGNORECASE,
)
# Most failures have none of these anchors, and then no pattern is compiled.
_ANCHORS = (
    *("limit", "quota", "cap", "credit", "usage", "billing", "insufficient", "too many"),
    *("exhausted", "throttling", "overloaded", "experiencing", "unavailable"),
    *("402", "429", "503", "529"),
)
# The machine's own limits, and the agent's, are met again after any wait.
_OF_ANOTHER_KIND = partial(
    re.search,
    r"\b(?:dis[kc]|storage|inode|memory|cpu|gpu|heap|stack|time|iteration|recursion|step|turn"
    r"|depth|output|file|size|context)s?[ _](?:usage )?(?:limit|quota|budget|cap)\b"
    r"|errno 122|edquot|out of memory|\boom\b",
    flags=re.IGNORECASE,
)
# A failed test or a bug is the cause, whatever its message quotes.
_A_FAULT = partial(
    re.search,
    r"(?:^|\. )\s*(?:FAIL(?:ED)?:? +\(?(?:\S*[./_]|Test|failures)|--- FAIL|not ok\b|E {3}|[✕✗●] )"
    r"|\b(?:Assertion|Type|Key|Index|Attribute|Name|Syntax|Reference|ZeroDivision)Error\b"
    r"|(?i:\bassert|\bexpected:? (?:\w+ ){0,3}\d{3}\b|\b\d+ (?:tests? )?(?:failed|failing)\b(?!:))",
)
_CODE = partial(re.match, r"\s+(?:at |File \"|raise |if |return |except )")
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
    re.search,
    r"(?:limit reached\||(?:resets?_?at|ratelimit-reset)\W{1,8})(\d{10})(?:\d{3})?\b",
    flags=re.IGNORECASE,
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
    if not any(map(failure[-_TAIL:].lower().__contains__, _ANCHORS)):
        return False
    lines = failure[-_TAIL:].strip().splitlines()[-12:]
    for line in reversed(lines):
        if _CODE(line):
            continue
        if is_another_cause(line):
            return False
        if _LIMIT(line):
            return not _TOO_LARGE("\n".join(lines))
    return False


def is_another_cause(line: str) -> bool:
    return bool(_A_FAULT(line) or _OF_ANOTHER_KIND(line))


def ends_in_a_limit(reply: str) -> bool:
    """Of what a failed run printed for a reply. An agent's own sentence on limits is none."""
    last = reply[-_TAIL:].strip().rpartition("\n")[2]
    if not (found := names_a_limit(last) and _LIMIT(last)):
        return False
    lead = re.split(r"[:\]{]", last[: found.start()])[-1]
    return len(lead.split()) <= 3 and not re.search(
        r"\b(?:I|[Ww]e|\w+ed|returns|now)\b(?<!Selected)", lead
    )


def wants_payment(failure: str) -> bool:
    return bool(re.search(_UNPAID, failure[-_TAIL:], re.IGNORECASE))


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
