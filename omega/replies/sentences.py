"""Splits Markdown into the sentences of its two ends, with code and tables set aside."""

import re
from typing import Literal

import msgspec

Place = Literal["prose", "item", "heading", "block"]
"""A block is fenced code, a table or a quotation: it is shown, and says nothing itself."""

# The middle of a long reply says little of whether it is finished.
FIRST, LAST = 3, 8
_LINE_END = 600

_OPENER = re.compile(
    r"(?P<heading>#{1,6} +)|(?P<item>(?:[-*+•·・]|\d\d?[.)]|[A-D][.)]) +|\d\d?、|・)"
    r"|(?P<block>[|>│┌└├╔║╚]|`?★|`?[-*_=─━]{3,}`?$)"
).match
_SENTENCES = re.compile(
    r"""(?:[^.!?。！？`"“「(（]++|`[^`]{1,200}`|"[^"]{1,200}"|“[^“”]{1,200}”|「[^「」]{1,200}」"""
    r"""|\([^()]{1,300}\)|（[^（）]{1,300}）|[`"“「(（]|(?<=\b(?:e\.g|i\.e|etc))\.|(?<=\bvs)\."""
    r"|\.++(?![\s*.]|$)|[!?](?=[A-Za-z0-9=(]))++[.!?。！？]*+\**+|[.!?。！？]++"
).findall


class Sentence(msgspec.Struct, gc=False):
    text: str
    place: Place


class ReplyOutline(msgspec.Struct, gc=False):
    sentences: list[Sentence]
    """The first and the last few. A short text's are all here, once."""
    lines: int
    blocks: int
    ends_in_a_block: bool


def outline(text: str) -> ReplyOutline:
    lines = _lines(text)
    said = [line for line in lines if line.place != "block"]
    found = [
        Sentence(sentence.strip(), line.place)
        for line in _ends(said or [Sentence("`…`", "block")])
        for sentence in _SENTENCES(_clipped(line.text))
        if not sentence.isspace()
    ]
    ends_in_a_block = bool(lines) and lines[-1].place == "block"
    return ReplyOutline(_ends(found), len(lines), len(lines) - len(said), ends_in_a_block)


def _ends(parts: list[Sentence]) -> list[Sentence]:
    return parts if len(parts) <= FIRST + LAST else parts[:FIRST] + parts[-LAST:]


def _clipped(line: str) -> str:
    return line if len(line) <= 2 * _LINE_END else f"{line[:_LINE_END]}. {line[-_LINE_END:]}"


def _lines(text: str) -> list[Sentence]:
    lines = []
    is_fenced = False
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith(("```", "~~~")) and line.count("```") < 2:
            is_fenced = not is_fenced
            lines += [Sentence(line, "block")] * is_fenced
        elif is_fenced:
            continue
        elif opener := _OPENER(line):
            place: Place = opener.lastgroup  # type: ignore[assignment]
            lines.append(Sentence(line[opener.end() :], place))
        else:
            lines.append(Sentence(line, "prose"))
    return lines
