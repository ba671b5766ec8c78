"""An episode: work that was refused at least once, and how it stands now."""

from datetime import datetime
from typing import Literal

import msgspec

from signalstream.entries import Error


class Episode(msgspec.Struct, frozen=True, gc=False):
    obligation: str
    agent: str
    at: datetime
    task: str
    error: Error
    """That of its latest refusal."""
    detail: str
    ending: Literal["mended", "unmended"]
    targets: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()


class Recalled(msgspec.Struct, gc=False):
    episode: Episode
    times: int
    """How many near-duplicates it stands for, itself included."""
    score: float
