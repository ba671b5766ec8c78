"""Picks a report's format, and sends it to stdout or to a file."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from adapters.present.blocks import Document
from adapters.present.data import as_csv, as_json
from adapters.present.markdown import as_markdown
from adapters.present.readback import ROOMS, Room, readback_document
from adapters.present.terminal import as_text, print_document
from adapters.terminal.output import harmless_json, note, print_json, print_text
from reactor.readback.digest import Digest
from signalstream.errors import BadInput

FORMATS = ("terminal", "json", "markdown", "csv", "html")
_BY_SUFFIX = {
    ".txt": "terminal",
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".csv": "csv",
    ".html": "html",
    ".htm": "html",
}


def choose_format(
    named: str | None, is_json: bool, path: Path | None, sources: Sequence[str | Path | None]
) -> str:
    """Before the work, so that a slip costs no time and never overwrites what is being read."""
    if is_json and named not in (None, "json"):
        raise BadInput(f"--json and --format {named} disagree. Give one of them.")
    named = "json" if is_json else named
    if path is None:
        return named or "terminal"
    for source in (Path(source) for source in sources if source and source != "-"):
        is_same = path.exists() and source.exists() and path.samefile(source)
        if is_same or path.resolve().is_relative_to(source.resolve()):
            raise BadInput(
                f"--output {path} would write into {source}, which is being read. "
                "Choose a place outside it."
            )
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"Cannot write {path}. Name a file in a folder that exists.")
    if not (form := named or _BY_SUFFIX.get(path.suffix.lower())):
        raise BadInput(
            f"The name {path} does not tell the format. "
            "End it in .html, .md, .csv, .json or .txt, or give --format."
        )
    return form


def deliver(report: object, form: str, path: Path | None = None) -> None:
    """`report` is a document or, for JSON and CSV, the data."""
    if path:
        # Without the mark, Excel reads a CSV in the system's legacy encoding.
        text = "\ufeff" * (form == "csv") + draw(report, form)
        try:
            path.write_bytes(text.encode())
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}. Name another file.") from None
        note(f"Wrote {path}")
    elif form == "json":
        print_json(report)
    elif form == "terminal" and isinstance(report, Document):
        print_document(report)
    else:
        print_text(draw(report, form))


def readback_as(digest: Digest, form: str, everything: bool = False) -> object:
    if form not in ROOMS:
        return as_json(digest) if form == "json" else as_csv(digest)
    room = ROOMS[form]
    whole = Room(rejected=None if room.rejected else 0, is_a_page=room.is_a_page)
    return readback_document(digest, whole if everything else room)


def draw(report: object, form: str) -> str:
    if form == "json":
        return harmless_json(msgspec.json.encode(report)).decode() + "\n"
    if not isinstance(report, Document):
        return str(report)
    if form == "html":
        from adapters.present.html import as_html  # Jinja is slow to import.

        return as_html(report)
    return as_markdown(report) if form == "markdown" else as_text(report)
