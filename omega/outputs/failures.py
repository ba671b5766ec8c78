"""Which failures a check's output names, so that a new one is told from an old one. Pure."""

import re

from omega.outputs.summaries import read_counts

_FAILURE = re.compile(
    r"^[ \t]*(?:(?:--- )?(?:FAIL(?:ED)?|ERROR)(?::[ \t]*|[ \t]+)(?!\()|not ok \d*[ -]*|[●✕×✖✗] )"
    r"(?P<test>\S.*)$"
    r"|^test (?P<cargo>\S+) \.\.\. FAILED"
    r"|^(?P<file>[\w./\\-]+\.\w+)[:(]\d+(?:[:,]\d+)?\)?:? (?P<said>(?:error|[A-Z]+\d+)\b.*)$",
    re.MULTILINE,
)
# A reason or a duration differs between two runs of the same failure.
_AFTER_THE_NAME = re.compile(r"(?: - .*|\s+\(?[\d.]+ ?m?s\)?)$")


def read_failures(output: str) -> set[str]:
    return {
        _AFTER_THE_NAME.sub("", found["test"] or found["cargo"] or "").strip()
        or f"{found['file']}: {found['said']}"
        for found in _FAILURE.finditer(output)
    }


def has_new_failure(before: str, now: str, *, is_whole: bool) -> bool | None:
    """Both are the output of a failed run. None if they cannot be compared.

    Unless `before` is whole, a failure that it does not name may have been cut from it.
    """
    old, failing = read_failures(before), read_failures(now)
    was, counts = read_counts(before), read_counts(now)
    had, has = (each.get("failed", 0) + each.get("errors", 0) for each in (was, counts))
    # If no test could even start, mending that brings old failures to light.
    has_run = bool(was.get("passed") or old & failing)
    if old and failing and (is_whole or 0 < had <= len(old)):
        return False if failing <= old else True if has_run else None
    if had and has:
        return False if has <= had else True if has_run else None
    return False if re.sub(r"\d", "", before) == re.sub(r"\d", "", now) else None
