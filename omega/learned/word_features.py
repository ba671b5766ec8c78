"""Features of words, for short texts whose sense hangs on two words that stand apart."""

import re
import struct
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from omega.learned.ngrams import MIX, Features, within_texts
from omega.learned.pieces import START, PieceCodes

# Chinese, Japanese and Korean go by the character, but for a word in katakana.
_WORD = re.compile(r"[\u30a1-\u30ff]+|[\u3040-\ud7ff]|[^\W_\u3040-\ud7ff]+|[_§¤?]")
_STEM = 5
_REACH = 6
_SPANS = np.array([1, 1, 1, 2, 2, 3, *range(2, _REACH + 1)], np.int32)[:, None]
_pack = struct.Struct("4I").pack


def words(text: str) -> list[str]:
    """Of a `plain` text."""
    return _WORD.findall(text.replace("'", ""))


def _code(word: str, mark: int = 0) -> bytes:
    whole = word.encode("utf-8", "replace")
    stem, ending = word[:_STEM].encode("utf-8", "replace"), word[-3:].encode("utf-8", "replace")
    return _pack(crc32(whole, 1), crc32(stem, 2), crc32(ending, 3), mark)


_EDGES = _code("^", START), _code("$")
WORDS = PieceCodes(words, _code, *_EDGES)
BETWEEN_SPACES = PieceCodes(str.split, _code, *_EDGES)


def by_words(texts: Sequence[str], cut: PieceCodes = WORDS) -> Features:
    """Like `hashed`, of words: each one, its stem and ending, runs of them, and pairs in reach."""
    codes, sizes = cut.of(texts)
    total = len(codes)
    padded = np.zeros((3, total + _REACH), np.uint32)
    padded[:, :total] = codes.T[:3]
    # Row n has the stem that stands n words further on.
    stems = np.ndarray((_REACH, total), np.uint32, padded[1], strides=(4, 4))
    grams = np.empty((len(_SPANS), total), np.uint32)
    np.multiply(padded[:, :total], MIX, out=grams[:3])
    word, first = grams[0], grams[1]
    np.bitwise_xor(word, padded[0, 1 : total + 1], out=grams[3])
    np.multiply(first + stems[1], MIX, out=grams[4])
    np.bitwise_xor(grams[4], stems[2], out=grams[5])
    np.bitwise_xor(first, stems[1:], out=grams[6:])
    grams[3:] *= MIX
    return within_texts(grams, sizes, _SPANS), sizes
