"""The tones and looks that text can have, and how a terminal shows each."""

from typing import Literal

from adapters.terminal.output import Style

Tone = Literal["good", "bad", "warn", "info", "idle", "fair"]
Look = Literal["", "strong", "muted", "code", "quote", "cause", "state", "figure"]
"""A `quote` is someone's words, a `cause` says what is wrong, and `code` is to be copied.

In a table, a `state` shows its tone, and a `figure` is never wrapped.
"""

STYLES: dict[Tone | Look, Style] = {
    "good": "green",
    "bad": "red",
    "warn": "yellow",
    "info": "cyan",
    "strong": "bold",
    "muted": "dim",
    "cause": "yellow",
}
