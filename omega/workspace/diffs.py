"""The lines that a piece of work changed in one file, from the texts that were kept of it."""

import re
from difflib import unified_diff

from omega.run import FileDiff
from omega.workspace.comparison import Texts
from omega.workspace.marks import Mark
from omega.workspace.paths import printable

_HUNK = re.compile(r"@@ \S+ \+(\d+)").match


def diff_of(path: str, before: Mark | None, after: Mark | None, texts: Texts) -> FileDiff:
    name = printable(path)
    head = f"--- {f'a/{name}' if before else '/dev/null'}\n"
    head += f"+++ {f'b/{name}' if after else '/dev/null'}\n"
    old, new = texts.of(before), texts.of(after)
    if old is None or new is None:
        hashes = " to ".join(mark.content if mark else "nothing" for mark in (before, after))
        return FileDiff(name, f"{head}Not shown, as it is binary, large or secret: {hashes}\n")
    lines = _lines(new)
    hunks = list(unified_diff(_lines(old), lines, lineterm=""))[2:]
    changed, number = set(), 0
    for line in hunks:
        if hunk := _HUNK(line):
            number = int(hunk[1])
            continue
        if line[0] != " " and line[1:].strip():
            # A removed line is pointed to by the one that now stands in its place.
            changed.add(min(number, len(lines)))
        number += line[0] != "-"
    text = head + "".join(f"{line}\n" for line in hunks)
    return FileDiff(name, text, len(lines) or None, tuple(sorted(changed)) if lines else ())


def _lines(text: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in text.splitlines()]
