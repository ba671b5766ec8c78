"""What a reply amounts to."""

from typing import Literal

import msgspec

Kind = Literal[
    "answer",
    "done",
    "no_change",
    "empty",
    "ack",
    "question",
    "declined",
    "unfinished",
    "echo",
    "unsure",
]


class Reading(msgspec.Struct, frozen=True, eq=False):
    kind: Kind
    rule: str
    """The stable name of the rule that decided; it starts with `unsure_` unless `sure`."""
    sure: bool = True
    """False when a second judge would be worth asking."""
    quote: str = ""
    """The sentence that decided a refusal."""
