"""How an agent ends an attempt without answering: one marked line, first or last in its reply."""

import re
from typing import NamedTuple

from signalstream.entries import Ending
from signalstream.limits import MAX_NAME_LENGTH

BLOCKED = "REACTOR BLOCKED: {reason}"
DELEGATED = "REACTOR DELEGATED to {agent}: {reason}"
SUPPRESSED = "REACTOR SUPPRESSED: {reason}"

_MAX_REASON = 2000
_LINE = re.compile(
    rf"REACTOR (?:(BLOCKED|SUPPRESSED):|DELEGATED to (.{{1,{MAX_NAME_LENGTH}}}?):(?= |$))(.*)"
)


class Declared(NamedTuple):
    ending: Ending
    reason: str
    to: str | None = None


def declared_ending(reply: str) -> Declared | None:
    if "REACTOR " not in reply:
        return None
    lines = reply.strip().splitlines()
    for line in (lines[-1], lines[0]):
        # Models like to set such a line in bold or as code.
        if match := _LINE.fullmatch(line.strip().strip("*`")):
            word, to, reason = match.groups()
            reason = reason.strip(" *`")[:_MAX_REASON] or "no reason given"
            if re.fullmatch("<[^<>]*>", reason) or to == "<agent>":
                continue  # the prompt's own example, copied
            if to:
                return Declared("delegated", reason, to)
            return Declared("blocked" if word == "BLOCKED" else "suppressed", reason)
    return None
