"""A transcript that is one JSON document, with a list of `messages`."""

import re
from bisect import bisect
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from adapters.hosts.lines import is_fresh, stamp_of
from adapters.hosts.records import Damaged, Fields, bad_line, read_fields, with_sound_escapes
from adapters.hosts.unpacking import as_utf8, unpack
from adapters.terminal.output import shown
from reactor.readback.batch import BadLine
from signalstream.anchors import search_for

_Messages = list[tuple[int, bytes]]
_FIRST_MESSAGE = re.compile(rb'\n  "messages": \[\r?\n    (?=\{\r?\n)').search
_NEXT_MESSAGE = re.compile(rb",\r?\n    (?=\{\r?\n)").match
_MESSAGE_END = b"\n    }"


class _Document(msgspec.Struct, rename="camel", gc=False):
    messages: list[msgspec.Raw]
    info: Any = None
    session_id: Any = None
    kind: Any = None


_decode = msgspec.json.Decoder(_Document).decode


def read_document(path: Path, bad: list[BadLine]) -> tuple[Fields, _Messages]:
    """Its head, and its messages with their first lines. If it is cut short, the whole ones."""
    is_settled, text = not is_fresh(stamp_of(path)), path.read_bytes()
    if not text.startswith(b"{") or text[1:2] == b"\0":
        text = as_utf8(unpack(text))
        text = text[text.find(b"{") :]
    messages, lines_taken, text = _take_indented(text)
    try:
        document: _Document | None = _decode(text)
    except (ValueError, RecursionError):
        document = _parsed(text := with_sound_escapes(text))
    if document is None:
        text = text[: text.rfind(_MESSAGE_END)] + _MESSAGE_END
        document = _parsed(text + b"]}")
        # The host may be in the middle of writing it again.
        if is_settled and document is None:
            raise Damaged("not a whole JSON document with a list of messages")
        if is_settled:
            line = lines_taken + text.count(b"\n") + 2
            bad.append(bad_line(shown(path), line, "cut short from here on"))
    if document is None:
        return {}, []
    line = lines_taken + text.count(b"\n", 0, max(text.find(b'"messages"'), 0)) + 1
    for message in map(bytes, document.messages):
        lines = message.count(b"\n")
        messages.append((line + bool(lines), message))
        line += lines + bool(lines)
    head = {"info": document.info, "sessionId": document.session_id, "kind": document.kind}
    return head, messages


def _take_indented(text: bytes) -> tuple[_Messages, int, bytes]:
    """The first messages, the count of their lines, and the document without them.

    As the hosts indent it, each message is found by its last line, and is parsed only once.
    The last whole one is always left.
    """
    if not (first := _FIRST_MESSAGE(text)):
        return [], 0, text
    messages: _Messages = []
    start, is_break = first.end(), np.frombuffer(text, np.uint8) == _MESSAGE_END[0]
    line = first_line = text.count(b"\n", 0, start) + 1
    ends = [end for _, _, end in search_for((_MESSAGE_END.decode(),), are_few=True)(text, False)]
    for end in ends[bisect(ends, start) : -1]:
        if not (following := _NEXT_MESSAGE(text, end)):
            break
        messages.append((line, text[start:end]))
        # `bytes.count` takes several times as long.
        line += int(np.count_nonzero(is_break[start:end])) + 1
        start = following.end()
    return messages, line - first_line, text[: first.end()] + text[start:]


def _parsed(text: bytes) -> _Document | None:
    with suppress(ValueError, RecursionError):
        return _decode(text)
    with suppress(ValueError, RecursionError, Damaged):
        return _decode(msgspec.json.format(msgspec.json.encode(read_fields(text))))
    return None
