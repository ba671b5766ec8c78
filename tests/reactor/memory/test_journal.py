import json
import re
from datetime import UTC, datetime

from reactor.memory.journal import append_events, file_name
from reactor.memory.shapes import MemoryEvent
from signalstream.redaction import Redactor


def event(step, day=1):
    at = datetime(2026, 3, day, tzinfo=UTC)
    return MemoryEvent(
        step=step, at=at, agent="a", thread="t", obligation="o", task="", outcome="x"
    )


def test_names_are_safe_and_apart_on_any_file_system():
    names = ["a", "A", "../a", "a/b", "a\\b", ".", "..", "con", "a\n", "я", "ю", "я" * 200]
    files = [file_name(name, Redactor()) for name in names]
    assert files[0] == "a.jsonl"
    assert len({file.lower() for file in files} - {"con.jsonl"}) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,64}\.jsonl", file) for file in files)


def test_a_crash_neither_repeats_a_line_nor_leaves_half_of_one(tmp_path):
    append_events(tmp_path, [event(1), event(2)], Redactor())
    file = tmp_path / "a.jsonl"
    file.write_bytes(file.read_bytes()[:-9])
    append_events(tmp_path, [event(1), event(2), event(3)], Redactor())
    append_events(tmp_path, [event(1, day=2)], Redactor())
    assert [json.loads(line)["step"] for line in file.read_text().splitlines()] == [1, 2, 3, 1]
