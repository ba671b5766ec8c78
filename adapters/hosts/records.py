"""Reads a host's JSON records, taking no field or type for granted. Pure."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import msgspec

from reactor.readback.batch import BadLine
from signalstream.redaction import ends_of

Fields = dict[str, Any]
Scalar = str | float | bool | None
_decode = msgspec.json.Decoder().decode
_from_iso = datetime.fromisoformat
# JSON may take six bytes for a character, and a signal must still have room for its actions.
MAX_TEXT = 32_000
_ESCAPED = rb'(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
_BROKEN_LINE = rb'(\n *+"\w++": ")(?!(?:[^"\\\n]++|\\%b)*+",?\r?\n)(.*)(",?\r?)(?=\n)' % _ESCAPED
_UNESCAPED = rb'["\\](?:(?<=")(?<!\\")|(?<=\\)(?!%b))' % _ESCAPED


def fields_of(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Fields]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def string(fields: Fields, *names: str) -> str:
    for name in names:
        if (value := fields.get(name)) and isinstance(value, str):
            return value
    return ""


def text_of(content: object) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = []
    for block in content:
        if isinstance(block, dict) and block.get("type") == "text":
            texts.append(string(block, "text"))
    return "\n".join(texts)


class Damaged(Exception):
    """One row or file cannot be read; the rest can."""


def read_fields(raw: bytes | msgspec.Raw) -> Fields:
    try:
        fields = _decode(raw)
    except (ValueError, RecursionError):
        try:
            # JavaScript leaves half of a surrogate pair where it cuts a string short.
            loose = json.loads(bytes(raw).decode(errors="replace"), parse_constant=lambda _: None)
            fields = _decode(json.dumps(loose, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            raise Damaged("not valid JSON") from None
    if not isinstance(fields, dict):
        raise Damaged("not a JSON object")
    return fields


def with_sound_escapes(indented: bytes) -> bytes:
    """Tools that mask secrets in a copy break its escapes. But each string has a line to itself."""
    return re.sub(_BROKEN_LINE, _mended, indented)


def _mended(line: re.Match[bytes]) -> bytes:
    # No JSON holds a zero, so one can stand for a backslash that is sound.
    text = re.sub(_UNESCAPED, lambda odd: b"\\" + odd[0], line[2].replace(b"\\\\", b"\0"))
    return line[1] + text.replace(b"\0", b"\\\\") + line[3]


def first_string(text: bytes, name: str) -> str | None:
    """The first field of that name, in JSON that may be cut short."""
    found = re.search(rb'"%b": ?"(?:[^"\\]|\\.)*+"' % name.encode(), text)
    return string(read_fields(b"{%b}" % found[0]), name) if found else None


def read_time(value: Any) -> datetime:
    try:
        if type(value) is not str:
            return datetime.fromtimestamp(value / 1000, UTC)
        moment = _from_iso(value)
        if moment.tzinfo is UTC:
            return moment
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        raise Damaged("no readable timestamp") from None


def bad_line(file: str, line: int | None, cause: object) -> BadLine:
    return BadLine(file, line, f"{cause}; skipped. Restore it from a backup, or check access to it")


def clip(text: str, limit: int = MAX_TEXT) -> str:
    """Keeps both ends, since that is where a message says what it wants or has found."""
    if len(text) <= limit:
        return text
    half = (limit - 3) // 2
    return " … ".join(ends_of(text, half, half))
