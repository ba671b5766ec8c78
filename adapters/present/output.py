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


def choose_format(named: str | None, path: Path | None) -> str:
    if named or path is None:
        return named or "terminal"
    if path.suffix.lower() not in _BY_SUFFIX:
        raise BadInput(
            f"The name {path} does not tell the format. "
            "End it in .html, .md, .csv, .json or .txt, or give --format."
        )
    return _BY_SUFFIX[path.suffix.lower()]


def check_destination(path: Path, sources: Sequence[str | Path]) -> None:
    """Before the work, so that a slip costs no time and never overwrites what is being read."""
    for source in (Path(source) for source in sources if source != "-"):
        is_same = path.exists() and source.exists() and path.samefile(source)
        if is_same or path.resolve().is_relative_to(source.resolve()):
            raise BadInput(
                f"--output {path} would write into {source}, which is being read. "
                "Choose a place outside it."
            )
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"Cannot write {path}. Name a file in a folder that exists.")


def deliver(digest: Digest, form: str, path: Path | None, *, everything: bool) -> None:
    if path is None and form == "terminal":
        print_document(document_for(digest, form, everything))
    elif path is None and form == "json":
        print_json(as_json(digest))
    elif path is None:
        print_text(drawn(digest, form, everything))
    else:
        # Without the mark, Excel reads a CSV in the system's legacy encoding.
        write_report(path, "\ufeff" * (form == "csv") + drawn(digest, form, everything))


def write_report(path: Path, text: str) -> None:
    try:
        path.write_bytes(text.encode())
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    note(f"Wrote {path}")


def document_for(digest: Digest, form: str, everything: bool = False) -> Document:
    room = ROOMS[form]
    whole = Room(rejected=None if room.rejected else 0, is_a_page=room.is_a_page)
    return readback_document(digest, whole if everything else room)


def drawn(digest: Digest, form: str, everything: bool = False) -> str:
    if form == "json":
        return json_text(as_json(digest))
    if form == "csv":
        return as_csv(digest)
    return draw(document_for(digest, form, everything), form)


def json_text(value: object) -> str:
    return harmless_json(msgspec.json.encode(value)).decode() + "\n"


def draw(document: Document, form: str) -> str:
    if form == "html":
        from adapters.present.html import as_html  # Jinja is slow to import.

        return as_html(document)
    return as_markdown(document) if form == "markdown" else as_text(document)
