"""A network with one hidden layer, which weighs a row of numbers."""

from functools import cache
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from omega.learned.ngrams import WEIGHTS, Scores, softmax


class DenseNetwork(NamedTuple):
    hidden: Scores
    hidden_bias: Scores
    output: Scores
    output_bias: Scores

    def chances(self, rows: Scores) -> Scores:
        found = np.maximum(rows @ self.hidden + self.hidden_bias, 0)
        return softmax(found @ self.output + self.output_bias)


@cache
def load_network(name: str) -> DenseNetwork:
    return DenseNetwork(**load_file(WEIGHTS / f"{name}.safetensors"))
