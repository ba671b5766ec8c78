import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.policy.file import load_policy_file
from signalstream.errors import BadInput
from signalstream.redaction import MASK, Redactor
from signalstream.signals import Signal

# Built from parts, so that no scanner takes this file for a leak.
BODY = "Zq7" * 13
TOKENS = [
    *(start + BODY for start in ("sk-", "sk-ant-api03-", "sk-proj-", "sk_live_", "xai-", "hf_")),
    *(start + BODY for start in ("ghp_", "github_pat_", "glpat-", "xoxb-12-", "AIza", "ya29.")),
    "AKIA" + "Z7" * 8,
    "SU" + "Z7" * 28,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"123456789:AA{BODY}",
    f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----",
]
SETTINGS = [
    "password={}",
    "DB_PASSWORD = '{}'",
    "Password: {}",
    "the password is {}",
    "пароль: {}",
    "export OPENAI_API_KEY={}",
    'say "client_secret": "{}" there',
    "run --token {} now",
    "Authorization: Basic {}",
    "postgres://app:{}@db/orders",
    "https://example.com/?access_token={}&page=2",
]
PROSE = [
    "Fix the parser",
    "The password is wrong, and the token: expired.",
    "max_tokens=4096 at https://example.com:8443/a@b",
    "the bearer of responsibilities",
    "task-management-for-the-whole-team, sk-learn-is-a-library-of-models",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    '{"status": "ok", "tokens": 12, "password": null}',
]


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
def test_a_token_is_masked_in_prose_and_in_json(token):
    mask = Redactor().text
    assert mask(f"Use ({token}), é.") == f"Use ({MASK}), é."
    assert json.loads(mask(json.dumps({"a": f"x\n{token}"}))) == {"a": f"x\n{MASK}"}


@pytest.mark.parametrize("form", SETTINGS)
def test_a_named_secret_loses_only_its_value(form):
    assert Redactor().text(form.format("hunter22")) == form.format(MASK)


def test_a_bearer_token_and_a_key_that_was_cut_short():
    assert Redactor().text(f"-H 'bearer {BODY}'") == f"-H 'bearer {MASK}'"
    assert Redactor().text(TOKENS[-1][:60]) == MASK


@pytest.mark.parametrize("text", PROSE)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().text(text) == text


def test_json_stays_valid_whatever_a_pattern_spans():
    mask = Redactor([r"\d{16}", r'"customer": "\w+"', r"ACME.*"]).text
    reply = 'Here:\n```json\n{"card": 4111111111111111, "customer": "zed",\n"n": "ACME-1"}\n```'
    masked = mask(reply)
    assert json.loads(masked.split("```")[1][5:])["card"] == MASK
    assert not any(secret in masked for secret in ("4111", "zed", "ACME"))


PIECES = st.sampled_from([*TOKENS[:2], *"\"'\\\n :=@é[]1", "password", "://", "ACME-1", MASK, "ab"])
TEXTS = st.lists(PIECES, max_size=10).map("".join)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_masking_is_idempotent_and_keeps_json_valid(key, text):
    for mask in (Redactor().text, Redactor([r"ACME-\S+", "red"]).text):
        assert mask(mask(text)) == mask(text)
        document = mask(json.dumps({key: [text], "password": text or "x"}))
        assert json.loads(document)["password"] == MASK
        assert mask(document) == document


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["sk-", "eyJaaaaaaaa-", "://a:", "token ", "token:", "```", "a"])
def test_long_repeats_finish(unit):
    assert Redactor([r"(a+)+b"]).text(unit * 30_000 + " password=x").endswith(MASK)


def test_a_signal_keeps_its_identity():
    secret = TOKENS[0]
    names = {"id": secret, "kind": "answered", "thread": secret}
    actions = [{"tool": "exec", "ok": False, "env": {"api_key": "x"}}]
    signal = Signal(**names, text=secret, reason=secret, actions=actions, unknown={"a": [secret]})
    assert Redactor().signal(signal) == Signal(
        **names,
        text=MASK,
        reason=MASK,
        actions=[{"tool": "exec", "ok": False, "env": {"api_key": MASK}}],
        unknown={"$masked": True, "a": [MASK]},
    )


def test_patterns_come_from_the_policy_file_and_are_not_logged(tmp_path):
    path = tmp_path / "reactor.toml"
    path.write_text("[redact]\npatterns = ['pin (?P<secret>\\d+)']\n")
    file = load_policy_file(path)
    assert file.redactor.text("é pin 1234.") == f"é pin {MASK}."
    assert "pin" not in repr(file.policy)


@pytest.mark.parametrize("value", ["['hush(']", "['x*']", "'hush'"])
def test_a_bad_pattern_is_refused_with_its_line_and_not_repeated(tmp_path, value):
    path = tmp_path / "reactor.toml"
    path.write_text(f"[policy]\n[redact]\npatterns = {value}\n")
    with pytest.raises(BadInput, match=r"reactor\.toml:3: redact\.patterns") as refusal:
        load_policy_file(path)
    assert "hush" not in str(refusal.value)


def test_joining_redactors_again_and_again_adds_no_spellings():
    redactor = Redactor(values=["back\\slash"])
    for _ in range(5):
        redactor |= Redactor()
    assert redactor._values == {"back\\slash", "back\\\\slash"}
    assert redactor.text("Use back\\slash now") == f"Use {MASK} now"
