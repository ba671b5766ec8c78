"""How often the commits of a real project are taken for flawed work.

Usage: python bench/flaws.py CLONE [--commits N]
"""

import argparse
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.search import find_flaws


def git(clone: Path, *arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", clone, *arguments], check=True, capture_output=True)
    return done.stdout


def edits_of(clone: Path, commit: str) -> Iterator[Edit]:
    fields = git(clone, "diff-tree", "-r", "-z", "--no-commit-id", commit).decode().split("\0")[:-1]
    for status, path in zip(fields[::2], fields[1::2], strict=True):
        *modes, old, new, kind = status.lstrip(":").split()
        if "160000" not in modes:
            before = b"" if kind == "A" else git(clone, "cat-file", "blob", old)
            after = b"" if kind == "D" else git(clone, "cat-file", "blob", new)
            if b"\0" not in before + after:
                yield Edit(path, before, after, kind == "D")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=500)
    options = parser.parse_args()
    commits = (
        git(options.clone, "rev-list", "--no-merges", f"-{options.commits}", "HEAD")
        .decode()
        .split()
    )
    flagged: Counter[str] = Counter()
    for commit in commits:
        flaws = find_flaws(list(edits_of(options.clone, commit)), complete=True)
        flagged.update({flaw.kind for flaw in flaws})
        if flaws:
            print(
                git(options.clone, "show", "-s", "--format=%h %s", commit).decode().strip(),
                flaws[0],
            )
    print(f"Of {len(commits)} commits up to {commits[0][:12]}: {dict(flagged)}")


if __name__ == "__main__":
    main()
