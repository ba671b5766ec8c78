"""Features of words, for short texts whose sense hangs on two words that stand apart."""

import re
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from omega.learned.ngrams import MIX, Features

# Chinese, Japanese and Korean go by the character, but for a word in katakana.
_WORD = re.compile(r"[\u30a1-\u30ff]+|[\u3040-\ud7ff]|[^\W_\u3040-\ud7ff]+|[_§¤?]")
_STEM = 5
_REACH = 6


def words(text: str) -> list[str]:
    """Of a `plain` text."""
    return _WORD.findall(text.replace("'", ""))


@lru_cache(maxsize=8192)
def _codes(word: str) -> tuple[int, int, int]:
    whole, stem, ending = (
        part.encode(errors="replace") for part in (word, word[:_STEM], word[-3:])
    )
    return crc32(whole, 1), crc32(stem, 2), crc32(ending, 3)


def hashed_words(texts: Sequence[str], bits: int) -> Features:
    """Like `hashed`, of words between spaces: each one, runs of them, and pairs within reach."""
    split = [f"^ {text} $".split() for text in texts]
    sizes = np.array([len(each) for each in split])
    codes = [_codes(word) for each in split for word in each]
    total = len(codes)
    whole, stem, ending = np.array(codes + [(0, 0, 0)] * _REACH, np.uint32).T
    word, first = whole[:total], stem[:total] * MIX
    pair = (first + stem[1 : total + 1]) * MIX
    rows = [word, stem[:total], ending[:total], word * MIX ^ whole[1 : total + 1], pair]
    rows += [pair ^ stem[2 : total + 2], *(first ^ stem[n : total + n] for n in range(1, _REACH))]
    spans = np.array([1, 1, 1, 2, 2, 3, *range(2, _REACH + 1)])[:, None]
    grams = np.array(rows) * MIX >> 32 - bits
    grams *= np.repeat(np.cumsum(sizes), sizes) - np.arange(total) >= spans
    return grams, sizes
