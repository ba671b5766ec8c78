"""A convolution over word vectors. They are pretrained, so it can read a word it never met."""

import re
import struct
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from omega.learned.ngrams import WEIGHTS, Features, Scores
from omega.learned.pieces import END, MARKS, START, UNKNOWN, PieceCodes

WINDOW = np.arange(-1, 2)
_SHORTEST_STEM, _LONGEST_WORD = 4, 24
_LOW_BITS = 20
# The matches of more words would not fit in the processor's cache.
_BLOCK = 256
_pack = struct.Struct("I").pack

# Unlike `words`, these keep punctuation, and tell "I'll" from "ill".
tokens = re.compile(
    r"[\u30a1-\u30ff]+|[\u3040-\ud7ff]|[^\W_\u3040-\ud7ff]+(?:'[a-z]{1,2}\b)?|\S"
).findall


def key_of(token: str) -> int:
    return crc32(token.encode("utf-8", "replace"))


class WordIndex:
    """The tokens that have a vector, by their sorted keys. Their rows follow the `MARKS`."""

    def __init__(self, keys: NDArray[np.uint32]) -> None:
        self.keys = keys
        self._sorted = memoryview(keys)  # type: ignore[arg-type]
        # Where the keys begin that have each value of the top bits. It shortens a search.
        tops = np.arange(1 << 32 - _LOW_BITS, dtype=np.uint32) << _LOW_BITS
        self._starts = [*keys.searchsorted(tops).tolist(), len(keys)]
        self._codes = PieceCodes(tokens, self._code, _pack(START), _pack(END))

    def rows(self, texts: Sequence[str]) -> Features:
        """Of `plain` texts, each between a start and an end; and how many each has."""
        codes, sizes = self._codes.of([text if text.strip() else "_" for text in texts])
        return codes[:, 0], sizes

    def _code(self, token: str) -> bytes:
        """A word that is not there stands for its longest start that is."""
        keys, starts, stem = self._sorted, self._starts, token[:_LONGEST_WORD]
        while True:
            top = (key := key_of(stem)) >> _LOW_BITS
            at = bisect_left(keys, key, starts[top], end := starts[top + 1])
            if at < end and keys[at] == key:
                return _pack(at + len(MARKS))
            if len(stem := stem[:-1]) < _SHORTEST_STEM:
                return _pack(UNKNOWN)


@dataclass
class Convolution:
    vocabulary: WordIndex
    vectors: NDArray[np.int8]
    kernel: Scores
    """Whole numbers, so that a text's scores do not depend on those that it is batched with."""
    kernel_bias: Scores
    output: Scores
    output_bias: Scores

    @cached_property
    def _by_place(self) -> Scores:
        return self.kernel.T.reshape(len(WINDOW), -1, len(self.kernel)).copy()

    def scores(self, texts: Sequence[str]) -> Scores:
        """Each filter is slid over three words at a time, and its strongest match counts."""
        rows, sizes = self.vocabulary.rows(texts)
        # A match is a sum over its three words, so each distinct word is multiplied only once.
        distinct, words = _numbered(rows, len(self.vectors))
        before, middle, after = self.vectors.take(distinct, 0).astype(np.float32) @ self._by_place
        strongest = np.empty((len(texts), len(self.kernel)), np.float32)
        order, start = sizes.argsort()[::-1], 0
        lasts, sizes = np.add.accumulate(sizes)[order] - len(WINDOW), sizes[order]
        while start < len(order):
            # Texts of about one length go together, and the shorter repeat their last words.
            longest = int(sizes[start])
            block = slice(start, start := start + 1 + _BLOCK // longest)
            steps = np.arange(len(WINDOW), longest + 1)[:, None]
            places = lasts[block] - np.maximum(sizes[block] - steps, 0)
            matches = before.take(words.take(places), axis=0)
            matches += middle.take(words[1:].take(places), axis=0)
            matches += after.take(words[2:].take(places), axis=0)
            strongest[order[block]] = np.maximum.reduce(matches)
        active = np.maximum(strongest + self.kernel_bias, 0, dtype=np.float64)
        found: Scores = (active @ self.output).astype(np.float32)
        return found + self.output_bias


def _numbered(rows: NDArray[np.uint32], limit: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The distinct rows, and each row's place among them. `np.unique` takes far longer."""
    own, places = rows.astype(np.intp), np.empty(limit, np.intp)
    places[own] = count = np.arange(len(own))
    distinct = own[places.take(own) == count]
    places[distinct] = count[: len(distinct)]
    return distinct, places.take(own)


LAYERS = ("kernel", "kernel_bias", "output", "output_bias")


@cache
def load_convolutions() -> dict[str, Convolution]:
    """They share one table of vectors."""
    tensors = load_file(WEIGHTS / "convolutions.safetensors")
    shared = WordIndex(tensors.pop("keys")), tensors.pop("vectors")
    names = {name.partition(".")[0] for name in tensors}
    return {n: Convolution(*shared, *(tensors[f"{n}.{layer}"] for layer in LAYERS)) for n in names}
