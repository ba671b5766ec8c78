import json

import msgspec
import pytest

from adapters.hosts.decoding import records
from adapters.hosts.documents import read_document

MESSAGES = [{"n": n, "text": "x" * 30_000, "parts": [{"a": [n]}] * (n % 3)} for n in range(12)]


def read(tmp_path, text):
    (file := tmp_path / "chat.json").write_bytes(text.encode())
    head, texts = read_document(file, bad := [])
    return head, list(records(msgspec.json.Decoder(dict), file, texts, bad)), bad


def first_lines(text):
    return [number for number, line in enumerate(text.splitlines()) if '"n":' in line]


@pytest.mark.parametrize("indent", [2, 4, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_message_comes_with_its_first_line_however_it_is_indented(tmp_path, indent, newline):
    document = {"sessionId": "s", "messages": MESSAGES, "others": [{"a": 1}] * 3, "kind": "main"}
    text = json.dumps(document, indent=indent).replace("\n", newline)
    head, messages, bad = read(tmp_path, text)
    assert messages == list(zip(first_lines(text), MESSAGES, strict=True))
    assert (head["sessionId"], head["kind"], bad) == ("s", "main", [])


@pytest.mark.parametrize("short", [0, 3])
def test_a_formatter_may_have_put_a_short_message_on_one_line(tmp_path, short):
    given = [*MESSAGES[:short], "SHORT", *MESSAGES[short:]]
    text = json.dumps({"messages": given}, indent=2).replace('"SHORT"', '{ "n": -1 }')
    _, messages, bad = read(tmp_path, text)
    given[short] = {"n": -1}
    assert ([message for _, message in messages], bad) == (given, [])


@pytest.mark.parametrize("broken", [0, 5, 11])
def test_a_string_whose_escapes_were_broken_is_mended_in_any_message(tmp_path, broken):
    given = [each | {"text": "KEY"} if each["n"] == broken else each for each in MESSAGES]
    text = json.dumps({"messages": given}, indent=2).replace("KEY", r"a\n\REDACTED" + '" b')
    _, messages, bad = read(tmp_path, text)
    assert [line for line, _ in messages] == first_lines(text) and not bad
    assert messages[broken][1]["text"] == 'a\n\\REDACTED" b'


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r"\\\X", r"\\X"), (r'\\"', r"\""), (r"\"\X", r'"\X'), (r"\u12 \u00e9", r"\u12 é")],
)
def test_mending_keeps_the_escapes_that_are_sound(tmp_path, written, meant):
    text = json.dumps({"messages": [{"n": 0, "text": "KEY"}] * 2}, indent=2)
    _, messages, bad = read(tmp_path, text.replace("KEY", written))
    assert ([message["text"] for _, message in messages], bad) == ([meant] * 2, [])


def test_what_is_no_message_is_reported_at_its_line_and_the_rest_is_read(tmp_path):
    text = json.dumps({"messages": [*MESSAGES[:4], [7], *MESSAGES[4:]]}, indent=2)
    _, messages, (bad,) = read(tmp_path, text)
    assert messages == list(zip(first_lines(text), MESSAGES, strict=True))
    assert bad.line == text.splitlines().index("    [") + 1
