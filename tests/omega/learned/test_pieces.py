import struct

from hypothesis import given
from hypothesis import strategies as st

from omega.learned import pieces
from omega.learned.convolution import key_of, tokens
from omega.learned.ngrams import plain
from omega.learned.pieces import END, START, PieceCodes

pack = struct.Struct("I").pack
TEXTS = st.lists(st.text("ab1 '_,?\n\téテスを\ud800").map(plain), min_size=1, max_size=5)


def piece_codes():
    return PieceCodes(tokens, lambda token: pack(key_of(token)), pack(START), pack(END))


@given(TEXTS)
def test_a_batch_has_the_tokens_that_each_whole_text_has(texts):
    codes, sizes = piece_codes().of(texts)
    each = [[START, *map(key_of, tokens(text)), END] for text in texts]
    assert codes.ravel().tolist() == [code for own in each for code in own]
    assert sizes.tolist() == [*map(len, each)]


def test_pieces_are_forgotten_without_changing_a_code(monkeypatch):
    texts = ["one, two, three, four", "five six. seven eight", "x" * 100]
    wanted = [each.tolist() for each in piece_codes().of(texts)]
    monkeypatch.setattr(pieces, "_MOST", 3)
    forgetful = piece_codes()
    assert [each.tolist() for each in forgetful.of(texts)] == wanted
    assert len(forgetful) <= 5 and texts[-1] not in forgetful
