"""A text in plain form, its hashed character n-grams, and scores as probabilities."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
Features = tuple[NDArray[np.uint32], NDArray[np.intp]]

WEIGHTS = Path(__file__).parent / "weights"
_LONGEST = 6
_SPANS = np.arange(1, _LONGEST + 1, dtype=np.int32)[:, None]
MIX = np.array(0x9E3779B1, np.uint32)
_DATA = re.compile(r"`[^`\n]{1,200}+`|https?://[!-~]++|(?<![!-~])[\w.~@-]*+[/\\][\w./\\-]++", re.A)
_NUMBER = re.compile(r"[0-9](?:[0-9.,]*[0-9])?")


def plain(text: str) -> str:
    """Lower case, with code, links and paths as `_` and numbers as `0`: they say what, not how."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
    if "`" in text or "/" in text or "\\" in text:
        text = _DATA.sub("_", text)
    return " ".join(_NUMBER.sub("0", text).replace("**", "").lower().split())


def hashed(texts: Sequence[str]) -> Features:
    """For each length, the key of the n-gram at each character; and how many each text has."""
    sizes = np.array([len(text) + 4 for text in texts])
    joined = "\2 " + " \3\2 ".join(texts) + " \3" + "\0" * _LONGEST
    codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
    total = len(codes) - _LONGEST
    grams = np.empty((_LONGEST, total), np.uint32)
    shorter = np.multiply(codes[:total], MIX, grams[0])
    for length in range(1, _LONGEST):
        shorter = np.multiply(shorter ^ codes[length : length + total], MIX, grams[length])
    return within_texts(grams, sizes, _SPANS), sizes


def within_texts(
    grams: NDArray[np.uint32], sizes: NDArray[np.intp], spans: NDArray[np.int32]
) -> NDArray[np.uint32]:
    """Those that run past the end of their text get the key 0, which has no weight."""
    ends = np.add.accumulate(sizes, dtype=np.int32).repeat(sizes)
    grams *= ends - np.arange(len(ends), dtype=np.int32) >= spans
    return grams


def softmax(scores: Scores) -> Scores:
    """The probabilities of labels that exclude each other."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Scores = odds / odds.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(scores: Scores) -> Scores:
    """The probability of each label by itself."""
    shares: Scores = 1 / (1 + np.exp(-np.clip(scores, -30, 30)))
    return shares
