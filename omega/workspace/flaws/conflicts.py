"""The markers of a merge conflict, left in a file."""

import re

from omega.run import Flaw
from omega.workspace import trees
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.outline import is_test_file

_MARKER = re.compile(rb"^(?:([<>|])\1{6}(?: .*)?|(={7}))$", re.MULTILINE)
_FENCED = re.compile(rb"^ {0,3}(```|~~~).*?^ {0,3}\1", re.MULTILINE | re.DOTALL)


def _markers(path: str, text: bytes) -> bytes:
    """The first character of each, but for those that are quoted as an example."""
    if not _MARKER.search(text) or path.endswith((".diff", ".patch", ".snap")):
        return b""
    root = trees.parse(path, text)
    if root and (not root.has_error or (is_test_file(path) and b"conflict" in text.lower())):
        return b""
    return b"".join(found[0][:1] for found in _MARKER.finditer(_FENCED.sub(b"", text)))


def has_conflict(path: str, text: bytes) -> bool:
    return bool(re.search(rb"<\|?=+>", _markers(path, text)))


def conflict_left(edit: Edit) -> Flaw | None:
    """A row of `=` also underlines a heading, so it counts only where it parted two sides."""
    if not (now := _markers(edit.path, edit.after)):
        return None
    was = _markers(edit.path, edit.before)
    if has_conflict(edit.path, edit.before):
        underlines = was.count(b"=") - was.count(b"<")
        is_left = now != was and (now.strip(b"=") or now.count(b"=") > underlines)
    else:
        is_left = now.count(b"<") + now.count(b">") > was.count(b"<") + was.count(b">")
        is_left = is_left and (b"=" in now or b"<<<<<<< HEAD" in edit.after)
    return of_conflict(edit.path) if is_left else None


def of_conflict(path: str) -> Flaw:
    advice = f"{path} still holds markers of a merge conflict. Resolve it, and remove them all."
    return Flaw("broken_syntax", "conflict_markers", path, advice)
