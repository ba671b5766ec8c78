import random

import numpy as np

from reactor.store.keys import KeySet


def test_it_holds_exactly_what_was_added_across_merges():
    chance = random.Random(1)
    keys = [0, 2**64 - 1, *(chance.getrandbits(64) for _ in range(250_000))]
    held = KeySet(np.array(keys[:10], dtype=np.uint64))
    for start in range(10, 240_010, 40_000):
        held.add(keys[start : start + 40_000])
    assert set(held.present(keys)) == set(keys[:240_010])
