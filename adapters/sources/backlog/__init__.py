"""Reads a backlog: a Markdown checklist, the JSON of `gh issue list`, or Beads' export."""

import re
import sys
from pathlib import Path

import webencodings

from adapters.sources.backlog.checklist import read_checklist
from adapters.sources.backlog.issues import read_issues
from adapters.terminal.output import shown
from reactor.backlog.tasks import Backlog
from signalstream.errors import BadInput

_MAX_BYTES = 64 << 20
_AROUND_JSON = re.compile(r"(?m)^(?:```|#|//).*")
_A_TASK = re.compile(r"(?m)^[^\n\"{]{0,20}\[[ xX]\]")
_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*\{|\[\s*\]\s*\Z)')


def load_backlog(path: str) -> Backlog:
    """`-` is the standard input."""
    name = "stdin" if path == "-" else shown(path)
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}. Name the backlog's file.") from None
    if len(data) > _MAX_BYTES:
        raise BadInput(f"{name} is larger than {_MAX_BYTES >> 20} MB. Export only the open issues.")
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, "strict")[0]
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return read_backlog(name, text)


def read_backlog(name: str, text: str) -> Backlog:
    text = re.sub(r"\r+\n?", "\n", text)
    bare = _AROUND_JSON.sub("", text)
    if _JSON.match(bare) and (bare == text or not _A_TASK.search(text)):
        return read_issues(name, bare)
    return read_checklist(name, text)
