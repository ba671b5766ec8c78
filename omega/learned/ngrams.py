"""A linear model over the hashed character n-grams of a text. Its weights hold no text."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Scores = NDArray[np.float32]
Features = tuple[NDArray[np.uint32], NDArray[np.intp]]
Hasher = Callable[[Sequence[str], int], Features]

WEIGHTS = Path(__file__).parent / "weights"
_LONGEST = 6
_SPANS = np.arange(1, _LONGEST + 1)[:, None]
MIX = np.uint32(0x9E3779B1)
_DATA = re.compile(r"`[^`\n]{1,200}+`|https?://[!-~]++|(?<![!-~])[\w.~@-]*+[/\\][\w./\\-]++", re.A)
_NUMBER = re.compile(r"[0-9][0-9.,]*[0-9]|[1-9]")


def plain(text: str) -> str:
    """Lower case, with code, links and paths as `_` and numbers as `0`: they say what, not how."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
    if "`" in text or "/" in text or "\\" in text:
        text = _DATA.sub("_", text)
    return " ".join(_NUMBER.sub("0", text).replace("**", "").lower().split())


def hashed(texts: Sequence[str], bits: int) -> Features:
    """For each length, the bucket of the n-gram at each character; and how many each text has.

    An n-gram that would run past the end of its text gets bucket 0, which has no weight.
    """
    sizes = np.array([len(text) + 4 for text in texts])
    joined = "".join([f"\2 {text} \3" for text in texts]) + "\0" * _LONGEST
    codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
    total = len(codes) - _LONGEST
    grams = np.empty((_LONGEST, total), np.uint32)
    np.multiply(codes[:total], MIX, out=grams[0])
    for length in range(1, _LONGEST):
        np.multiply(grams[length - 1] ^ codes[length : length + total], MIX, out=grams[length])
    grams >>= 32 - bits
    grams *= np.repeat(np.cumsum(sizes), sizes) - np.arange(total) >= _SPANS
    return grams, sizes


class NgramModel(NamedTuple):
    labels: tuple[str, ...]
    table: NDArray[np.int8]
    """A row for each bucket, and a column for each label."""
    scale: Scores
    bias: Scores

    def scores(self, texts: Sequence[str], hasher: Hasher = hashed) -> Scores:
        """A row of log-odds for each text, which must be `plain`. Many at once cost least."""
        grams, sizes = hasher(texts, len(self.table).bit_length() - 1)
        by_character = self.table.take(grams, axis=0).sum(axis=0, dtype=np.int32)
        sums = np.add.reduceat(by_character, np.cumsum(sizes) - sizes)
        scores: Scores = (sums / np.sqrt(sizes)[:, None]).astype(np.float32) * self.scale
        return scores + self.bias


def softmax(scores: Scores) -> Scores:
    """The probabilities of labels that exclude each other."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Scores = odds / odds.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(scores: Scores) -> Scores:
    """The probability of each label by itself."""
    shares: Scores = 1 / (1 + np.exp(-np.clip(scores, -30, 30)))
    return shares


@cache
def load_ngram_model(name: str) -> NgramModel:
    with safe_open(WEIGHTS / f"{name}.safetensors", "numpy") as file:
        labels = tuple(file.metadata()["labels"].split())
        return NgramModel(labels, *map(file.get_tensor, ("table", "scale", "bias")))
