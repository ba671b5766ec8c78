"""Writes to stdout and stderr. Controls in any text are shown as escapes, never obeyed."""

import os
import re
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Literal, TextIO

import msgspec

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]
Part = str | tuple[str, Style]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_BEYOND_C0 = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CONTROLS = re.compile(rf"[\x00-\x08\x0b-\x1f{_BEYOND_C0}]")
_JSON_CONTROLS = re.compile(f"[{_BEYOND_C0}]")


def harmless(text: str) -> str:
    """Keeps line breaks and tabs."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return harmless(" ".join(text.split()))


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def has_colour(stream: TextIO | None) -> bool:
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and is_terminal(stream)


def width() -> int | None:
    """None in a pipe, where lines are left whole for the next program."""
    return max(shutil.get_terminal_size().columns, 40) if is_terminal(sys.stdout) else None


def say(*parts: Part) -> None:
    _write_line(sys.stdout, parts)


def note(*parts: Part) -> None:
    """For the person, beside output that a script may be reading."""
    _write_line(sys.stderr, parts)


def warn(text: str) -> None:
    _labelled("warning: ", "yellow", text)


def complain(text: str) -> None:
    _labelled("error: ", "red", text)


def _labelled(label: str, style: Style, text: str) -> None:
    if is_terminal(sys.stderr):
        room = max(os.get_terminal_size(sys.stderr.fileno()).columns or 80, 40)
        wrapper = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False)
        lines = harmless(label + text).split("\n")
        text = "\n".join(map(wrapper.fill, lines)).removeprefix(label)
    note((label, style), text)


def paragraph(text: str, *, lead: str = "", style: Style = "") -> None:
    """Every line after the first is indented, so that quoted text cannot pass for ours."""
    room = max(min(width() or 10_000, 100 if width() else 10_000) - len(lead), 20)
    for given in harmless(text).splitlines() or [""]:
        for line in textwrap.wrap(given, room, break_on_hyphens=False) or [""]:
            say((lead, "dim"), (line, style))
            lead = " " * len(lead)


def print_json(value: object) -> None:
    body = msgspec.json.encode(value)
    if is_terminal(sys.stdout):
        body = msgspec.json.format(body)
    _write(sys.stdout, harmless_json(body), b"\n")


def text_or_json(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def harmless_json(body: bytes) -> bytes:
    if body.isascii() and b"\x7f" not in body:
        return body
    return _JSON_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", body.decode()).encode()


def print_text(document: str) -> None:
    """For a whole document whose maker has made it harmless. It is UTF-8 in any locale."""
    _write(sys.stdout, document.encode(errors="backslashreplace"))


def print_bytes(body: bytes) -> None:
    _write(sys.stdout, body)


def write_log_line(line: str) -> None:
    """For a line whose values were made harmless before it was coloured."""
    # The TUI puts an object of its own there, and a log line would tear its screen.
    if hasattr(sys.stderr, "buffer"):
        _write(sys.stderr, f"{line}\n".encode(errors="backslashreplace"))


def _write_line(stream: TextIO | None, parts: tuple[Part, ...]) -> None:
    coloured, pieces = has_colour(stream), []
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        text = harmless(text)
        pieces.append(
            f"\x1b[{_CODES[style]}m{text}\x1b[0m" if text and style and coloured else text
        )
    encoding = stream.encoding if stream else "utf-8"
    _write(stream, "".join([*pieces, "\n"]).encode(encoding, errors="backslashreplace"))


def _write(stream: TextIO | None, *chunks: bytes) -> None:
    """A reader that has left must not stop a reactor, nor change a command's exit code."""
    if stream is None:
        return
    try:
        for chunk in chunks:
            rest = memoryview(chunk)
            while rest:  # Under PYTHONUNBUFFERED, a write to a pipe may take only a part.
                rest = rest[stream.buffer.write(rest) :]
        stream.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError) and stream is not sys.stderr:
            raise


def shown(path: str | Path) -> str:
    """A name that is not UTF-8 still has to fit into a JSON report."""
    return os.fsencode(path).decode(errors="replace")
