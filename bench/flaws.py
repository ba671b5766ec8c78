"""How often the commits of a real project are refused, with each one's message as the request.

Usage: python bench/flaws.py CLONE... [--commits N]
"""

import argparse
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from omega.judge.flaws import unasked
from omega.run import Flaw
from omega.terms import read_terms
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.leftovers import leftovers
from omega.workspace.flaws.outline import is_test_file
from omega.workspace.flaws.products import HEAD_BYTES, bad_product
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


def tests_before(clone: Path, commit: str, word: str) -> Iterator[tuple[str, bytes]]:
    with suppress(subprocess.CalledProcessError):  # Nothing matched.
        for name in git(clone, "grep", "-lzF", "-e", word, f"{commit}^").decode().split("\0"):
            if is_test_file(path := name.partition(":")[2]):
                yield path, git(clone, "cat-file", "blob", name)


def flaws_of(clone: Path, commit: str, message: str) -> list[Flaw]:
    edits, terms = list(edits_of(clone, commit)), read_terms(message)
    tests = partial(tests_before, clone, commit)
    flaws = find_flaws(edits, only_adds=terms.only_adds, test_files=tests)
    new = [edit for edit in edits if not (edit.before or edit.is_deleted or edit.is_sample)]
    named = [edit for edit in new if edit.path.rpartition("/")[2] in message]
    flaws += filter(None, (bad_product(edit.path, edit.after[:HEAD_BYTES]) for edit in named))
    if terms.everywhere:
        rows = git(clone, "ls-tree", "-r", "-z", commit).decode().split("\0")
        files = {row.partition("\t")[2]: row.split()[2] for row in rows if row.startswith("100")}
        flaws += leftovers(
            message, edits, files, lambda p: git(clone, "cat-file", "blob", files[p])
        )
    return flaws


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=100)
    options = parser.parse_args()
    found: Counter[str] = Counter()
    refused: Counter[str] = Counter()
    for clone in options.clones:
        commits = git(clone, "rev-list", "--no-merges", f"-{options.commits}", "HEAD").decode()
        for commit in commits.split():
            message = git(clone, "show", "-s", "--format=%B", commit).decode(errors="replace")
            flaws = flaws_of(clone, commit, message)
            found.update({flaw.rule for flaw in flaws})
            if left := unasked(flaws, message, None):
                refused[left[0].rule] += 1
                print(commit[:12], message.partition("\n")[0], "|", left[0].advice, flush=True)
        print(f"{clone}: {len(commits.split())} commits up to {commits[:12]}", flush=True)
    print(f"Found: {dict(found)}\nRefused: {refused.total()}, {dict(refused)}")


if __name__ == "__main__":
    main()
