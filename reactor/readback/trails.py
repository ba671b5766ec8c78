"""What an obligation went through that its last state no longer shows."""

from collections.abc import Iterable

import msgspec


class Trail(msgspec.Struct, gc=False):
    ack: str | None = None
    """The words of its latest ACK that had any."""
    rejections: tuple[str, ...] = ()
    """The error of each rejected reply, mended or not."""


TRAIL_RULES = frozenset({"acked", "rejected"})


def follow(steps: Iterable[tuple[str, str, str | None, str | None]]) -> dict[str, Trail]:
    """Each step is an obligation's id, the rule, the reason it left, and its signal's text."""
    trails: dict[str, Trail] = {}
    for obligation, rule, reason, text in steps:
        if rule == "rejected":
            trails.setdefault(obligation, Trail()).rejections += (reason or "rejected",)
        elif text:
            trails.setdefault(obligation, Trail()).ack = text
    return trails
