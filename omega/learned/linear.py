"""A linear model over the hashed features of a text. Its weights hold no text."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from omega.learned.ngrams import MIX, WEIGHTS, Features, Scores, hashed
from omega.learned.word_features import WORDS

TENSORS = ("table", "marks", "scale", "bias")
View = Callable[[Sequence[str]], Features]
"""One way of looking at `plain` texts, or several in turn. Each counts alike, whatever it finds."""


def by_characters(*parts: slice) -> View:
    """The same n-gram is another feature in another part of the text."""
    salts = np.array([2 * ((p.start or 0) + (p.stop or 0)) % 2**16 + 1 for p in parts], np.uint32)
    salts *= MIX

    def view(texts: Sequence[str]) -> Features:
        keys, sizes = hashed([text[part] for part in parts for text in texts])
        keys *= salts.repeat(len(texts)).repeat(sizes)
        return keys, sizes

    return view


class LinearModel(NamedTuple):
    labels: tuple[str, ...]
    table: NDArray[np.int8]
    """A column for each label. A feature's row is its key, modulo their number."""
    marks: NDArray[np.uint8]
    """The top of the key that owns each row, so that an unknown feature gets no weight."""
    scale: Scores
    bias: Scores

    def scores(self, texts: Sequence[str], views: Sequence[View]) -> Scores:
        """A row of log-odds for each text. Many at once cost least."""
        keys, each = zip(*[view(texts) for view in views], strict=True)
        sizes = np.concatenate(each)
        by_place = [np.add.reduce(self.table.take(self._rows(k), 0), 0, np.int16) for k in keys]
        sums = _by_text(np.concatenate(by_place, dtype=np.int32), sizes) / np.sqrt(sizes)[:, None]
        total = np.add.reduce(sums.reshape(-1, len(texts), len(self.labels)))
        found: Scores = total.astype(np.float32) * self.scale + self.bias
        return found

    def known(self, texts: Sequence[str]) -> Scores:
        """The share of each text's words that it has weights for."""
        codes, sizes = WORDS.of(texts)
        keys = codes[:, 0] * MIX
        found = _by_text(self.marks.take(keys % len(self.table)) == keys >> 24, sizes)
        return ((found - 1) / (sizes - 1)).astype(np.float32)  # Less the start and the end.

    def _rows(self, keys: NDArray[np.uint32]) -> NDArray[np.uint32]:
        count = np.array(len(self.table), np.uint32)
        rows = keys - keys // count * count  # numpy's % is far slower.
        rows *= self.marks.take(rows) == keys >> 24
        return rows


def _by_text(values: NDArray[Any], sizes: NDArray[np.intp]) -> NDArray[np.int32]:
    return np.add.reduceat(values, np.add.accumulate(sizes) - sizes, 0, np.int32)


@cache
def load_linear_model(name: str) -> LinearModel:
    with safe_open(WEIGHTS / f"{name}.safetensors", "numpy") as file:
        labels = tuple(file.metadata()["labels"].split())
        return LinearModel(labels, *map(file.get_tensor, TENSORS))
