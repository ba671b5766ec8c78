import random

from reactor.store.keys import KeySet, sorted_keys


def test_it_holds_exactly_what_was_added_across_merges():
    chance = random.Random(1)
    keys = [0, 2**64 - 1, *(chance.getrandbits(64) for _ in range(250_000))]
    held = KeySet(sorted_keys(keys[:10]))
    for start in range(10, 240_010, 20_000):
        held.add(sorted_keys(keys[start : start + 20_000]))
    assert set(held.present(sorted_keys(keys))) == set(keys[:240_010])
