from pathlib import Path

import pytest

from bench.replies import read_rows
from omega.replies import read_reply, tags
from omega.replies.tagger import LANGUAGES, sections, split_words

HERE = Path(__file__).parent


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_development_set_is_read_rightly(language):
    rows = list(read_rows(HERE / "development" / f"{language}.txt"))
    readings = [read_reply(row.request, row.reply) for row in rows]
    wrong = [row for row, got in zip(rows, readings, strict=True) if got.kind != row.label]
    assert len(rows) > 200
    assert len(wrong) <= 0.02 * len(rows), wrong
    assert all(got.sure != got.rule.startswith("unsure_") for got in readings)


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_held_back_row_is_in_the_development_set(language):
    held_back = set(read_rows(HERE / "held_back" / f"{language}.txt"))
    assert held_back
    assert held_back.isdisjoint(read_rows(HERE / "development" / f"{language}.txt"))


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_lexicon_entry_can_match(language):
    entries = [entry for found in sections(language).values() for entry in found]
    phrases = [entry for entry in entries if not entry.startswith("-")]
    assert [entry for entry in phrases if " ".join(split_words(entry)) != entry] == []
    assert [entry for entry in entries if entry.startswith("-") and not 3 <= len(entry) <= 5] == []


def test_no_two_classes_share_a_character():
    classes = [value for name, value in vars(tags).items() if name.isupper() and len(value) == 1]
    assert len(set(classes)) == len(classes)
