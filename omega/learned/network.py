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

    def inputs(self, rows: Scores, columns: slice) -> Scores:
        """What these columns of each row add to the hidden layer."""
        # Row by row, since a product of matrices may round a row differently among others.
        found: Scores = rows[:, None] @ self.hidden[columns]
        return found[:, 0]

    def chances(self, inputs: Scores) -> list[float]:
        """From the sum of the `inputs` of all of one row's columns."""
        found = inputs + self.hidden_bias
        scores = (np.maximum(found, _ZERO, out=found).dot(self.output) + self.output_bias).tolist()
        # For so few numbers, Python is quicker than `softmax`.
        best = max(scores)
        total = sum(odds := [exp(score - best) for score in scores])
        return [each / total for each in odds]


@cache
def load_network(name: str) -> DenseNetwork:
    return DenseNetwork(**load_file(WEIGHTS / f"{name}.safetensors"))
