"""A file and line that a reply cites, and that the workspace does not have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omega.judge.refusals import of_invention
from omega.outputs import CUT
from omega.run import Earlier, Run, WorkspaceChanges
from signalstream.entries import Verdict

_PATH = r"(?<![\w./\\:@~…-])(?P<path>(?:[\w.@\[\]-]{1,80}/){0,20}\w[\w.-]{0,80}\.[a-z]{1,5})"
_LINE = r"(?P<line>[1-9]\d{0,5})(?!\d|[.,]\d)"
_FORMS = (
    re.compile(rf"{_PATH}(?::L?|#L|[`*]{{0,3}},? \(?(?:at |on )?lines? ){_LINE}", re.ASCII),
    re.compile(rf"\b[Ll]ines? {_LINE}(?:[-–]\d+)? (?:of|in) [`*]{{0,3}}{_PATH}(?![\w/])", re.ASCII),
)
_MAY_CITE = re.compile(r"\.[a-z]{1,5}[:#]L?\d|ines? \d").search
_FENCED = re.compile(r"^ {0,3}```.*?(?:^ {0,3}```|\Z)", re.DOTALL | re.MULTILINE)
_IS_ELSEWHERE = re.compile(
    r"(?i)e\.g\.|example|such as|\blike\b|format|upstream|librar|dependenc|package|\bsdk\b"
    r"|branch|commit|\bPR\b|\bno such|not exist|n't exist|no longer|node_modules|venv/|\.\./"
).search
_SLACK = 2
"""A reader may count the end of a file as one line more."""


class Citation(NamedTuple):
    path: str
    line: int
    sentence: str


def read_citations(reply: str) -> Iterator[Citation]:
    """Outside blocks of code, which may quote a trace from anywhere."""
    if _MAY_CITE(reply):
        for sentence in re.split(r"\n|(?<=[a-z)`]{2}[.!?]) ", _FENCED.sub("", reply)):
            for found in (found for form in _FORMS for found in form.finditer(sentence)):
                yield Citation(found["path"].removeprefix("./"), int(found["line"]), sentence)


def invented_citation(
    request: str, run: Run, changes: WorkspaceChanges, earlier: Earlier | None
) -> Verdict | None:
    for citation in read_citations(run.text or ""):
        fault = _fault(citation, changes)
        if fault and not _may_have_seen(citation, request, run, earlier or Earlier(), changes):
            what = f"You cite {citation.path}, line {citation.line}, but {fault}"
            return of_invention("invented_citation", what, citation.sentence)
    return None


def _fault(citation: Citation, changes: WorkspaceChanges) -> str | None:
    name = citation.path.rpartition("/")[2]
    if changes.own is None or any(p.endswith(name) for p in (*changes.own, *changes.shared)):
        return None
    if same := [path for path in changes.files if f"/{path}".lower().endswith(f"/{name}".lower())]:
        meant = [path for path in same if f"/{path}".endswith(f"/{citation.path}")]
        if not meant or not all(path in changes.lengths for path in meant):
            return None
        longest = max(changes.lengths[path] for path in meant)
        return f"that file has {longest} lines" if citation.line > longest + _SLACK else None
    # "db.internal:5432" is a host, and a file in a language that is not here is someone else's.
    suffix = name[name.rindex(".") :]
    is_of_here = any(path.endswith(suffix) for path in changes.files)
    return "the workspace has no such file" if is_of_here else None


def _may_have_seen(
    citation: Citation, request: str, run: Run, earlier: Earlier, changes: WorkspaceChanges
) -> bool:
    """In a library, another branch or a pasted trace."""
    name = citation.path.rpartition("/")[2]
    is_here = any(path.endswith(citation.path) for path in changes.lengths)
    seen = re.compile(re.escape(name) + (rf"\D{{1,10}}{citation.line}\b" if is_here else "")).search
    if _IS_ELSEWHERE(citation.sentence) or any(map(seen, (request, *earlier.requests))):
        return True
    if earlier.requests and not is_here:
        return True  # The thread's record may not reach back to where it was seen.
    for action in (*earlier.actions, *(run.actions or ())):
        output, command = str(action.get("output", "")), str(action.get("command", ""))
        is_unknown = CUT in output or not (output or "path" in action)
        if is_unknown and (not is_here or "git " in command or "gh " in command):
            return True
        if action.get("ok") is not False and seen(f"{action.get('path')} {command} {output}"):
            return True
        if re.search(rf"{re.escape(name)}\D{{1,10}}{citation.line}\b", output):
            return True
    return False
