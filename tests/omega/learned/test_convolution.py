import numpy as np
import pytest

from omega.learned.convolution import UNKNOWN, WordIndex, key_of, load_convolutions, tokens
from omega.replies.features import ROLES


def test_tokens_keep_what_tells_a_promise_from_a_question():
    assert tokens("i'll fix it, ok? テストを追加") == [
        *("i'll", "fix", "it", ",", "ok", "?"),
        *("テスト", "を", "追", "加"),
    ]


def test_a_word_with_no_vector_stands_for_its_longest_start_that_has_one():
    vocabulary = WordIndex(np.array(sorted(map(key_of, ["re", "redo", "redone"])), np.uint32))
    rows, _ = vocabulary.rows(["redo redone redoing redoness repair"])
    _, redo, redone, redoing, redoness, repair, _ = rows
    assert (redoing, redoness, repair) == (redo, redone, UNKNOWN)
    assert len({redo, redone, UNKNOWN}) == 3


@pytest.mark.parametrize("text", ["", " ", "\ud800", "x" * 100_000])
def test_any_text_has_scores_which_its_neighbours_do_not_change(text):
    model = load_convolutions()["roles"]
    alone = model.scores([text])
    assert alone.shape == (1, len(ROLES)) and np.isfinite(alone).all()
    assert np.array_equal(model.scores(["shall i go on?", text, "done"])[1:2], alone)
