"""The learned model of a message's kind. `training/reader.py` makes its weights."""

import re
from collections.abc import Sequence

import numpy as np

from omega.learned.classifier import Classifier, load_classifier
from omega.learned.linear import by_characters
from omega.learned.ngrams import Scores, plain
from omega.learned.recent import Recent
from omega.learned.word_features import by_words

VIEWS = by_words, by_characters(slice(20), slice(-16, None))

# A long request says what it wants at its start or its end. Between them is what was pasted.
_START, _END = 160, 100
_SLASH_COMMAND = re.compile(r"/([\w:.-]{1,80})(?!\S)").match
_JOINS = re.compile(r"[_:.-]").sub


def chances_of(texts: Sequence[str], model: Classifier | None = None) -> Scores:
    """A row for each text, with its chance of each kind. Only training has a `model` of its own."""
    return model.chances([*map(gist, texts)], VIEWS) if model else np.array(read_kinds(texts))


@Recent
def read_kinds(texts: list[str]) -> Scores:
    return chances_of(texts, load_classifier("requests"))


def gist(text: str) -> str:
    """What the model sees: the text's two ends, and then a mark of how long it is."""
    text = text.strip()
    if command := _SLASH_COMMAND(text):
        # Its name says what is asked for, and would otherwise be taken for a path.
        text = f"§ {_JOINS(' ', command[1])}{text[command.end() :]}"
    size = chr(0x10 + min(len(text[:400].encode(errors="replace")).bit_length(), 9))
    ends = plain(text if len(text) <= 4 * _START else f"{text[: 2 * _START]} {text[-2 * _START :]}")
    ends = ends if len(ends) <= _START + _END else f"{ends[:_START]} {ends[-_END:]}"
    return f"{ends} {size * 3}"
