"""A network with one hidden layer, which weighs a row of numbers."""

from functools import cache
from math import exp
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from omega.learned.ngrams import WEIGHTS, Scores

_ZERO = np.zeros((), np.float32)


class DenseNetwork(NamedTuple):
    hidden: Scores
    hidden_bias: Scores
    output: Scores
    output_bias: Scores

    def chances(self, row: Scores) -> list[float]:
        found = row.dot(self.hidden)
        found += self.hidden_bias
        scores = (np.maximum(found, _ZERO, out=found).dot(self.output) + self.output_bias).tolist()
        # For so few numbers, Python is quicker than `softmax`.
        best = max(scores)
        total = sum(odds := [exp(score - best) for score in scores])
        return [each / total for each in odds]


@cache
def load_network(name: str) -> DenseNetwork:
    return DenseNetwork(**load_file(WEIGHTS / f"{name}.safetensors"))
