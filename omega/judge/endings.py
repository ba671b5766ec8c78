"""The reactor's own words: the lines that end an attempt, and the fixed lines of a prompt."""

import re
from typing import NamedTuple

from signalstream.entries import Ending
from signalstream.signals import MAX_NAME_LENGTH

BLOCKED = "REACTOR BLOCKED: {reason}"
DELEGATED = "REACTOR DELEGATED to {agent}: {reason}"
SUPPRESSED = "REACTOR SUPPRESSED: {reason}"

PROMPT_START = "[Signal Reactor] You are "
PROMPT_ORDER = "Do the work now, then reply. It closes only if all of this holds:"
WAYS_OUT = (
    "If you cannot do it, reply with just one of these lines instead:",
    BLOCKED.format(reason="<what you are waiting for>"),
    DELEGATED.format(agent="<agent>", reason="<why it is theirs>"),
    SUPPRESSED.format(reason="<why it should not be done>"),
    "Each is recorded, and a suppression is reviewed.",
)

_MAX_REASON = 2000
_LINE = re.compile(
    rf"REACTOR (?:(BLOCKED|SUPPRESSED):|DELEGATED to (.{{1,{MAX_NAME_LENGTH}}}?):(?= |$))(.*)"
)


class Declared(NamedTuple):
    ending: Ending
    reason: str
    to: str | None = None


def declared_ending(reply: str) -> Declared | None:
    """How the agent ended its attempt without answering: by its first or its last line."""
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


def without_prompt(reply: str) -> str:
    """Some programs print their input before their answer."""
    start, end = reply.find(PROMPT_START), reply.rfind(WAYS_OUT[-1])
    return reply[:start] + reply[end + len(WAYS_OUT[-1]) :] if 0 <= start < end else reply


def quotes_prompt(reply: str) -> bool:
    marks = (PROMPT_START, PROMPT_ORDER, *WAYS_OUT)
    return any(line.strip().startswith(marks) for line in reply.splitlines())
