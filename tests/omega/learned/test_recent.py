import numpy as np
import pytest

from omega.learned.classifier import load_classifier
from omega.learned.network import load_network
from omega.learned.recent import Recent
from omega.replies import features
from omega.replies.model import estimate, of_words, read_replies
from omega.run import Run


def recording():
    batches = []

    def read(texts):
        batches.append(texts)
        return map(len, texts)

    return Recent(read), batches


def test_new_texts_are_read_together_and_once():
    recent, batches = recording()
    assert recent(["a", "bb", "a"]) == [1, 2, 1]
    assert recent(["bb", "ccc"]) == [2, 3]
    assert batches == [["a", "bb"], ["ccc"]]


def test_old_texts_are_forgotten():
    recent, batches = recording()
    for text in ("a", "b" * 3_000_000, "c" * 3_000_000, "a"):
        assert recent([text]) == [len(text)]
    assert len(batches) == 4


def test_a_reply_is_read_the_same_alone_and_in_a_batch():
    texts = ["On it.", "I fixed the parser. Shall I push it?", "修正しました。", "…"]
    for text, (row, _, roles) in zip(texts, read_replies(texts), strict=True):
        ((alone, _, own),) = read_replies._read([text])
        assert (row.tolist(), roles.tolist()) == (alone.tolist(), own.tolist())


def test_a_turn_is_read_as_training_reads_it():
    request, text, run = "Can you fix it?", "I fixed the parser. Shall I push it?", Run("")
    models = {name: load_classifier(name) for name in ("roles", "ends", "requests")}
    (words,), _ = of_words([request], [features.last_words(text)], models)
    network, row = load_network("endings"), np.hstack([words, features.of_record(run)])
    wanted = network.chances(row @ network.hidden)
    found = estimate(request, text, run, False).chances.values()
    assert [*found] == pytest.approx(wanted, abs=1e-5)
