"""What an obligation went through that its last state no longer shows."""

from collections.abc import Iterable

import msgspec


class PastEvents(msgspec.Struct, gc=False):
    ack: str | None = None
    """The words of its latest ACK that had any."""
    rejections: tuple[str, ...] = ()
    """The error of each rejected reply, mended or not."""


PAST_RULES = frozenset({"acked", "rejected"})


def follow(steps: Iterable[tuple[str, str, str | None, str | None]]) -> dict[str, PastEvents]:
    """Each step is an obligation's id, the rule, the reason it left, and its signal's text."""
    pasts: dict[str, PastEvents] = {}
    for obligation, rule, reason, text in steps:
        if rule == "rejected":
            pasts.setdefault(obligation, PastEvents()).rejections += (reason or "rejected",)
        elif text:
            pasts.setdefault(obligation, PastEvents()).ack = text
    return pasts
