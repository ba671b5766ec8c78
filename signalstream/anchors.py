"""An anchor is a word without which a pattern cannot match. One native pass finds them all."""

from collections.abc import Callable, Iterable

Search = Callable[[bytes, bool], list[tuple[int, int, int]]]
"""Takes a text, and whether hits may overlap. A hit is an anchor's number, start and end."""


def search_for(anchors: Iterable[str]) -> Search:
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    words = [anchor.encode() for anchor in anchors]
    return BytesAhoCorasick(words, implementation=Implementation.DFA).find_matches_as_indexes
