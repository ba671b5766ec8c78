import errno
import os
import shutil
import subprocess

import pytest

from omega.checks import Check
from omega.workspace.isolation import copy as copying
from omega.workspace.isolation.copy_rules import why_not_copied
from omega.workspace.isolation.tree import Tree
from omega.workspace.store import Store
from signalstream.signals import Contract


@pytest.fixture
def store(tmp_path):
    (tmp_path / "work").mkdir()
    sh(tmp_path / "work", "mkdir -p src/deep; echo 1 | tee a b src/c src/deep/d; ln -s a link")
    store = Store(tmp_path / "work")
    store.prepare()
    return store


@pytest.fixture
def copy(store):
    private = copying.PrivateCopy(store, "one")
    private.open("obligation")
    return private


def sh(folder, script):
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)


def states(root):
    return Tree(root).states()


EDITS = [
    "echo 2 > a; rm b; mkdir -p new/empty; echo 3 > new/e",
    "rm -r src",
    "rm -r src; echo 2 > src",
    "rm a; mkdir a; echo 2 > a/in",
    "rm -r src; ln -s a src",
    "chmod +x a; ln -sf b link",
    "echo 2 > \"$(printf 'caf\\351')\"",
]


@pytest.mark.parametrize("script", EDITS)
def test_every_kind_of_edit_travels_both_ways(store, copy, script):
    other = copying.PrivateCopy(store, "two")
    other.open("another")
    sh(store.root, "mkdir src/__pycache__; touch src/__pycache__/c.pyc")
    sh(copy.root, script)
    assert copy.apply() == other.take_in() == []
    copy.finish()
    assert states(store.root) == states(copy.root) == states(other.root)


@pytest.mark.parametrize(
    ("ours", "theirs", "path"),
    [
        ("echo 2 > a", "echo 3 > a", "a"),
        ("rm a", "echo 3 > a", "a"),
        ("echo 2 > a", "rm a", "a"),
        ("echo 2 > new", "echo 3 > new", "new"),
        ("rm -r src", "echo 3 > src/deep/new", "src/deep/new"),
        ("echo 2 > src/new", "rm -r src", "src/new"),
        ("echo 2 > src/new", "mv src old; ln -s old src", "src/new"),
    ],
)
def test_a_conflict_applies_nothing_and_a_retry_takes_the_newer(store, copy, ours, theirs, path):
    sh(copy.root, f"echo 2 > b; {ours}")
    sh(store.root, theirs)
    newer = states(store.root)
    assert path in copy.apply() and path in copy.take_in()
    assert states(store.root) == newer
    assert path in copy.open("obligation")
    assert ours.startswith("rm") or (copy.unapplied / path).read_text() == "2\n"
    assert copy.apply() == []
    assert states(store.root).get(path) == newer.get(path)
    assert (store.root / "b").read_text() == "2\n"


def failing_at(monkeypatch, source, last, error):
    put = copying.put

    def put_until_last(origin, root, path, state):
        if (origin, path) == (source, last):
            raise error
        put(origin, root, path, state)

    monkeypatch.setattr(copying, "put", put_until_last)


@pytest.mark.parametrize("script", EDITS[:5])
def test_a_full_disk_midway_leaves_the_workspace_as_it_was(store, copy, monkeypatch, script):
    before = states(store.root)
    sh(copy.root, f"{script}; echo 2 > z")
    failing_at(monkeypatch, copy.root, "z", OSError(errno.ENOSPC, "No space left"))
    with pytest.raises(OSError, match="No space"):
        copy.apply()
    assert states(store.root) == before


def test_a_crash_midway_is_undone_except_for_later_edits(store, copy, monkeypatch):
    sh(copy.root, "echo 2 | tee a b z")
    failing_at(monkeypatch, copy.root, "z", SystemExit())
    monkeypatch.setattr(copy, "roll_back", lambda: None)
    with pytest.raises(SystemExit):
        copy.apply()
    assert (store.root / "a").read_text() == "2\n"
    sh(store.root, "echo 3 > b")
    [found] = copying.copies_in(store)
    assert found.is_half_applied
    found.roll_back()
    assert [(store.root / name).read_text() for name in "ab"] == ["1\n", "3\n"]


def test_a_lost_copy_is_not_taken_for_deletions(store, copy):
    before = states(store.root)
    shutil.rmtree(copy.root)
    copy.open("obligation")
    assert (copy.apply(), states(store.root)) == ([], before)


EDITABLE = (
    "p=.venv/lib/python3.11/site-packages/x-1.dist-info; mkdir -p $p; echo "
    '\'{"dir_info": {"editable": true}, "url": "file://\'$PWD\'"}\' > $p/direct_url.json'
)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("ln -s ../a src/up; ln -s /usr/bin bin", None),
        ("ln -s ../elsewhere out", "link"),
        ("ln -s $PWD/a back", "link"),
        ("mkdir ../.git", "part of a repository"),
        (EDITABLE, "editable"),
    ],
)
def test_what_a_copy_would_get_wrong_is_known_beforehand(store, script, why):
    sh(store.root, script)
    found = why_not_copied(store, Contract(checks=["tests"]), [Check([os.devnull])])
    assert why in found if why else found is None
