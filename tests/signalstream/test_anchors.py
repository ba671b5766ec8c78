"""A search runs only where one of its anchors stands, so a missing anchor is a leak."""

import json
from random import Random

import pytest

from signalstream import redaction, secret_shapes
from signalstream.redaction import MASK, Redactor
from signalstream.secret_names import CUES, FOREIGN_CUES
from signalstream.secret_shapes import finders_for, may_hold_secret, secret_spans
from tests.support.samples_of_patterns import samples

VALUE = "Zq7Lm2Xv9Rt4Kp8Wn3Y"
SEARCHES = secret_shapes._searches()


def assert_none_is_passed_over(texts):
    found = 0
    for text in texts:
        spans = {span for each in SEARCHES if each.find for span in each.find(text)}
        assert set(secret_spans(text)) == spans, text
        found += bool(spans)
    assert found


@pytest.mark.parametrize("pattern", secret_shapes._TOKENS)
def test_every_token_has_an_anchor(pattern):
    assert_none_is_passed_over(samples(pattern, Random(1), 40 + 20 * pattern.count("|")))


@pytest.mark.parametrize(("option", "programs"), secret_shapes._OPTIONS)
def test_every_program_that_takes_a_password_has_an_anchor(option, programs):
    parts = samples(programs, Random(1), 60), samples(option, Random(1), 60)
    assert_none_is_passed_over(map("".join, zip(*parts, strict=True)))


@pytest.mark.parametrize("shapes", secret_shapes._SHAPES.values(), ids=secret_shapes._SHAPES)
def test_every_shape_has_an_anchor(shapes):
    for shape in shapes:
        # These begin after their first letter, which may be a capital.
        lead = {"uth": "a", "ogi": "L", "red": "c", "etC": "g"}.get(shape[:3], "")
        assert_none_is_passed_over(lead + text for text in samples(shape, Random(1), 40))


def test_no_name_is_passed_over_in_prose_or_in_json(monkeypatch):
    random, words = Random(1), [*CUES, *FOREIGN_CUES, *secret_shapes._COMMON_CUES * 8]
    words += ["word", "phrase", "code", "db", "api", "s", "ed", "e", "sig", "sk", "pin", "cookie"]
    texts = []
    for _ in range(700):
        parts = random.choices(words, k=random.randint(1, 3))
        cased = (random.choice([str.lower, str.title, str.upper])(part) for part in parts)
        name = random.choice(["", "", "_", "-", " "]).join(cased)
        document = json.dumps({name: VALUE})
        texts += [f"{name}={VALUE}", document, json.dumps([document])]
    assert_none_is_passed_over(texts[::3])
    masked = [Redactor().text(text) for text in texts]
    for name in ("may_hold_secret", "_may_short_text_hold_secret"):
        monkeypatch.setattr(redaction, name, lambda text: True)
    assert masked == [Redactor().text(text) for text in texts]


@pytest.mark.parametrize(
    "form",
    [
        "apiKeyStaging = @",
        "Secret tokens: @",
        "пАРОЛЬ: @",
        "https://discord.com/api/webhooks/@",
        '{"Cookie": "@"}',
        r'{"\u5bc6\u7801": "@"}',
        "\ud83d password=@",
    ],
    ids=ascii,
)
def test_a_secret_is_masked_with_no_other_suspect_word_beside_it(form):
    assert Redactor().text(form.replace("@", VALUE)) == form.replace("@", MASK)


def test_everyday_words_start_no_search():
    assert not finders_for("3 PASSED, 2 passing — Author: me, 12 tokens, keys, src/auth/a.py ✅")
    assert not may_hold_secret("The key is to pass the token on.")


def test_a_later_setting_does_not_make_a_listed_secret_a_name():
    assert "hunter22x" not in Redactor().text('("secret", "hunter22x;Password=')
