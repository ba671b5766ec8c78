from pathlib import Path

import pytest

from omega.workspace.paths import Glob, anchored_glob


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("tests", "tests/a/b.py", "src/tests/b.py"),
        ("tests/*", "tests/a/b.py", "tests2/a.py"),
        ("tests/**/*.py", "tests/b.py", "tests/a/b.txt"),
        ("src/*.py", "src/.a.py", "src/a/b.py"),
        ("*.lock", "a/b/c.lock", "a/lock"),
        ("./*.md", "a.md", "docs/a.md"),
        ("setup.cfg", "setup.cfg", "a/setup.cfg"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
    ],
)
def test_globs(pattern, matching, other):
    glob = Glob(anchored_glob(Path("/work"), pattern))
    assert glob.matches(matching)
    assert not glob.matches(other)
