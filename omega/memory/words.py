"""Turns a text in any script into the features that recall compares."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_STEM = 5
_MOST = 64
# Thai, Lao, Burmese, Khmer, kana and Han leave no space between words; Hangul joins its endings on.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
)
_FILLERS = """
    a an and are as at be by can do for from i in is it me my of on or our please that the this
    to we what which with you your al con de del el en es favor la las lo los para por que se un
    una y в во для до же за и из к как на не но о от по пожалуйста с у что это
"""
_IS_FILLER = frozenset(_FILLERS.split()).__contains__


def features(text: str) -> frozenset[str]:
    """Word stems, or pairs of characters where words are not spaced. Numbers are left out."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    found: set[str] = set()
    for chunk in folded.split():
        found.update(_of_chunk(chunk[:200]))
        if len(found) >= _MOST:
            break
    return frozenset(found)


@lru_cache(maxsize=8192)
def _of_chunk(chunk: str) -> tuple[str, ...]:
    # Not `\w`, which would cut Hindi and Thai words at each vowel sign.
    letters = "".join(c if unicodedata.category(c)[0] in "LM" else " " for c in chunk)
    return tuple(feature for word in letters.split() for feature in _of_word(word))


def _of_word(word: str) -> Iterator[str]:
    for index, part in enumerate(_UNSPACED.split(word)):
        if index % 2:
            yield from (part[start : start + 2] for start in range(max(len(part) - 1, 1)))
        elif part and not _IS_FILLER(part):
            yield part[:_STEM]
