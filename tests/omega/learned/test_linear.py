import numpy as np
import pytest

from omega.learned.linear import by_characters
from omega.learned.ngrams import WEIGHTS, hashed, plain, sigmoid, softmax
from omega.learned.word_features import by_words
from training.linear import Dataset, fit_linear_model

TEXTS = [
    "i fixed it",
    "i fixed the test",
    "shall i go on?",
    "shall i fix it?",
    "修正しました",
    "追加しました",
]
VIEWS = by_words, by_characters(slice(None))
TAGS = [{"did"}, {"did"}, {"asks"}, {"asks"}, {"did"}, {"did"}]


def test_plain_text_keeps_the_wording_and_drops_the_data():
    assert (
        plain("**Fixed** `x()` in src/a.py,\n 1,204 tests ｐａｓｓ") == "fixed _ in _, 0 tests pass"
    )


def test_a_texts_ngrams_do_not_depend_on_its_neighbours():
    alone, (size,) = hashed(["fixed"])
    among, sizes = hashed(["shall i?", "fixed", "x"])
    assert np.array_equal(among[:, sizes[0] : sizes[0] + size], alone)


def fitted(texts, tags, exclusive=True):
    data, weights = Dataset(texts, VIEWS), [1] * len(texts)
    return fit_linear_model(data, tags, ["did", "asks"], weights, exclusive=exclusive, rows=50_021)


@pytest.mark.parametrize(("exclusive", "shares"), [(True, softmax), (False, sigmoid)])
def test_a_model_reads_texts_that_it_has_not_seen(exclusive, shares):
    model = fitted(TEXTS, TAGS, exclusive)
    found = shares(model.scores(["i fixed a bug", "shall i push?", "削除しました"], VIEWS))
    assert (found[:, 0] > 0.5).tolist() == [True, False, True]


def test_the_weights_know_nothing_of_a_word_in_one_text():
    model = fitted([*TEXTS, "i fixed zqxjkvw"], [*TAGS, {"did"}])
    assert model.known(["fixed"]) > model.known(["zqxjkvw"]) == model.known(["mmmmmmm"])


def test_the_shipped_weights_are_small():
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 10**7
