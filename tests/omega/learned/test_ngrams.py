import numpy as np
import pytest

from omega.learned.ngrams import hashed, plain, sigmoid, softmax
from training.fit import fit_ngram_model

TEXTS = [
    "i fixed it",
    "i fixed the test",
    "shall i go on?",
    "shall i fix it?",
    "修正しました",
    "追加しました",
]
TAGS = [{"did"}, {"did"}, {"asks"}, {"asks"}, {"did"}, {"did"}]


def test_plain_text_keeps_the_wording_and_drops_the_data():
    assert (
        plain("**Fixed** `x()` in src/a.py,\n 1,204 tests ｐａｓｓ") == "fixed _ in _, 0 tests pass"
    )


def test_a_texts_ngrams_do_not_depend_on_its_neighbours():
    alone, (size,) = hashed(["fixed"], 17)
    among, sizes = hashed(["shall i?", "fixed", "x"], 17)
    assert np.array_equal(among[:, sizes[0] : sizes[0] + size], alone)


@pytest.mark.parametrize(("exclusive", "shares"), [(True, softmax), (False, sigmoid)])
def test_a_model_reads_texts_that_it_has_not_seen(exclusive, shares):
    model = fit_ngram_model(TEXTS, TAGS, ["did", "asks"], exclusive=exclusive, penalty=0.001)
    found = shares(model.scores(["i fixed a bug", "shall i push?", "削除しました"]))
    assert (found[:, 0] > 0.5).tolist() == [True, False, True]


def test_the_weights_know_nothing_of_a_word_in_one_text():
    texts = [*TEXTS, "i fixed zqxjkvw"]
    model = fit_ngram_model(texts, [*TAGS, {"did"}], ["did", "asks"], exclusive=True)
    grams, _ = hashed(["zqxjkvw"], 17)
    assert not model.table[grams[2:, 2:7]].any()
