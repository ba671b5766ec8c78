"""Each signal is given once, whatever the writer does and whenever the follower restarts."""

import gzip
import os
import time

import msgspec
import pytest

from adapters.sources.follow import sources
from adapters.sources.follow.position import FollowPosition
from adapters.sources.follow.sources import FileSource
from adapters.sources.options import SourceOptions
from tests.support.sources import FORMATS, HISTORY, SAVINGS, as_csv, as_lines, clean

each_format = pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)


class Watch:
    def __init__(self, path, restarts):
        self.path, self.restarts, self.signals, self.bad = path, restarts, [], []
        self.source = FileSource(path, SourceOptions(), FollowPosition(began=time.time() - 1))

    def look(self):
        batches = self.source.look()
        self.bad += [bad for batch in batches for bad in batch.bad]
        self.signals += (found := [signal for batch in batches for signal in batch.signals])
        if self.restarts:
            saved = msgspec.json.encode(self.source.position())
            position = msgspec.json.decode(saved, type=FollowPosition)
            self.source = FileSource(self.path, SourceOptions(), position)
        return [signal.thread for signal in found]


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def watch(request):
    return lambda path: Watch(path, request.param)


@pytest.fixture
def large(monkeypatch):
    """As for a large log, where only the position keeps a line from being sent twice."""
    monkeypatch.setattr("adapters.sources.follow.tail._SMALL", 0)


def rows(*threads):
    return [{"kind": "stale", "thread": thread} for thread in threads]


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


@pytest.mark.slow
@each_format
@pytest.mark.parametrize("saving", ["plain", "utf_16", "gzip", "title"])
def test_a_file_written_in_pieces_is_waited_for(watch, large, tmp_path, write, saving):
    data, watching = SAVINGS[saving](write(HISTORY)), watch(path := tmp_path / "s.log")
    for start in range(0, len(data), step := len(data) // 11):
        append(path, data[start : start + step])
        watching.look()
    assert (watching.signals, watching.bad) == (clean(), [])


@pytest.mark.slow
@each_format
@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize("rotation", ["rename", "copy", "compress"])
def test_rotation_loses_nothing(watch, large, tmp_path, write, rotation, in_folder):
    (path := tmp_path / "s.log").write_text(write(rows("a")))
    watching = watch(tmp_path if in_folder else path)
    assert watching.look() == ["a"]
    append(path, write(rows("b")))
    if rotation == "rename":
        path.rename(tmp_path / "s.log.2")
    elif rotation == "copy":
        (tmp_path / "s.log.2").write_bytes(path.read_bytes())
    else:
        (tmp_path / "s.log.2.gz").write_bytes(gzip.compress(path.read_bytes()))
    (tmp_path / "s.log.1").write_text(write(rows("c")))
    path.write_text(write(rows("d", "e", "f")))
    assert (watching.look(), watching.look(), watching.bad) == (list("bcdef"), [], [])


@pytest.mark.slow
@each_format
def test_a_snapshot_gives_each_entry_once(watch, tmp_path, write):
    watching, bad = watch(path := tmp_path / "latest.json"), {"kind": "nope", "thread": "x"}
    for threads in ("a", "ab", "cab", "bc", "bd", "ad"):
        text = write([*rows(*threads), bad])
        for content in ("", text[: len(text) // 2], text):
            path.write_text(content)
            watching.look()
    assert [signal.thread for signal in watching.signals] == list("abcd")
    assert len(watching.bad) == 1
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_line_is_reported_once_at_its_line(watch, large, tmp_path):
    watching = watch(path := tmp_path / "s.jsonl")
    for text in (as_lines(rows("a")).strip(), "\noops\n", as_lines(rows("b")), "oops\n"):
        append(path, text)
        watching.look()
    assert ([bad.line for bad in watching.bad], len(watching.signals)) == ([2, 4], 2)


def test_neighbours_of_a_file_are_left_alone(watch, tmp_path):
    watching = watch(path := tmp_path / "s.csv")
    path.write_text("kind,thread\n")
    (tmp_path / "s-other.csv").write_text(as_csv(rows("other")))
    (tmp_path / "s.csv.1").write_text(as_csv(rows("old"), ";"))
    os.utime(tmp_path / "s.csv.1", (0, 0))
    assert (watching.look(), watching.look()) == ([], [])


def test_a_last_row_with_no_line_end_is_taken_after_a_silence(watch, large, tmp_path, monkeypatch):
    watching = watch(path := tmp_path / "s.csv")
    path.write_text("kind,thread\nstale,a")
    assert watching.look() == []
    monkeypatch.setattr(sources, "SETTLE_SECONDS", -1)
    assert (watching.look(), watching.look()) == (["a"], [])
    append(path, "\nstale,b\nsta")
    assert (watching.look(), watching.look()) == (["b"], [])
    assert ["half-written" in bad.reason for bad in watching.bad] == [True]


def test_a_backlog_comes_in_rounds(watch, large, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_ROUND", 100)
    threads = [f"t{number}" for number in range(5000)]
    (tmp_path / "s.jsonl").write_text(as_lines(rows(*threads)))
    watching = watch(tmp_path)
    assert 0 < len(watching.look()) < len(threads)
    while watching.look():
        pass
    assert [signal.thread for signal in watching.signals] == threads
