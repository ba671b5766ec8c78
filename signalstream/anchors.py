"""An anchor is a word without which a pattern cannot match. One native pass finds them all."""

from collections.abc import Callable
from functools import cache

Search = Callable[[bytes, bool], list[tuple[int, int, int]]]
"""Takes a text, and whether hits may overlap. A hit is an anchor's number, start and end."""


@cache
def search_for(anchors: tuple[str, ...], *, are_few: bool = False) -> Search:
    """A few are found many times as quickly, but their hits cannot overlap."""
    from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

    words = [anchor.encode() for anchor in anchors]
    kind = MatchKind.LeftmostFirst if are_few else MatchKind.Standard
    return BytesAhoCorasick(words, kind, Implementation.DFA).find_matches_as_indexes
