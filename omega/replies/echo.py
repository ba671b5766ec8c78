"""Tells a reply that only repeats what the agent was sent."""

import re
from collections.abc import Iterable

_UNITS = re.compile(r"[぀-ヿ一-鿿]|[^\W぀-ヿ一-鿿]+").findall
_ASCII_UNITS = re.compile(r"\w+", re.ASCII).findall
_LEAD = 3
_LEAST_PART = 6
_LONGEST = 200_000


def _units(text: str) -> list[str]:
    """Words, or characters in a script that has no spaces."""
    return (_ASCII_UNITS if text.isascii() else _UNITS)(text[:_LONGEST].lower())


def repeats(reply: str, messages: Iterable[str]) -> bool:
    """The reply is a message, after a few words at most, or whole sentences of one."""
    said: list[str] | None = None
    for message in messages:
        if len(reply) > len(message) + 40:
            continue
        ending = _units(reply[-40:])[-2:]
        lowered = message[:_LONGEST].lower()
        if not ending or not all(unit in lowered for unit in ending):
            continue
        said = _units(reply) if said is None else said
        sent = _units(message)
        lead = len(said) - len(sent)
        if said == sent or (0 < lead <= _LEAD < len(sent) + 1 and said[lead:] == sent):
            return True
        if len(said) >= _LEAST_PART and f" {' '.join(said)} " in f" {' '.join(sent)} ":
            return True
    return False
