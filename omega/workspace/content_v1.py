"""The reduction whose hashes a baseline of version 1 holds. It is a stored format: change none."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from omega.workspace.content import depth_of


class _Syntax(NamedTuple):
    comment: bytes = rb"(?!)"
    string: bytes = rb"(?!)"
    lines: bool = False
    """A line break ends a statement."""
    indented: bool = False
    """Indentation nests statements."""


# No pattern may scan far and then fail at many places: a crafted file would stall the validator.
_QUOTED = rb""""(?:[^"\\\n]|\\.)*+"?|(?<![\w\\])'(?:[^'\\\n]|\\.)*+'"""
_TRIPLE = rb'"""(?:\\.|.)*?(?:"""|\Z)|' + rb"'''(?:\\.|.)*?(?:'''|\Z)|"
_HASH = rb"(?<!\S)#[^\n]*"
_BLOCK = rb"/\*.*?(?:\*/|\Z)"
# Where `a=1` and `a = 1` are different statements.
_WORD_WITH_SIGNS = rb"""|[^\s"']+"""
_PYTHON = _Syntax(rb"#[^\n]*", _TRIPLE + _QUOTED.replace(rb"(?<![\w\\])", b"") + b"?", True, True)
_MAKE = _Syntax(_HASH, rb"(?<=\n)\t(?=[ \t]*[^\s#])|" + _QUOTED, lines=True)
_FAMILIES = {
    "py pyi pyx bzl": _PYTHON,
    "yaml yml": _Syntax(_HASH, _QUOTED + _WORD_WITH_SIGNS, True, True),
    "sh bash zsh": _Syntax(_HASH, _QUOTED + _WORD_WITH_SIGNS, lines=True),
    "hs nim fs coffee pug haml sass": _Syntax(string=_QUOTED, lines=True, indented=True),
    "makefile gnumakefile mk": _MAKE,
    "rb pl r toml tf ex exs jl ps1 cmake conf env dockerfile gitignore": _Syntax(
        _HASH, _TRIPLE + _QUOTED, lines=True
    ),
    "ini cfg": _Syntax(rb"(?<![^\n])[ \t]*[#;][^\n]*", _QUOTED, lines=True),
    "c h cc cpp hpp cs java kt scala swift go rs js jsx mjs cjs ts tsx dart php proto zig scss "
    "jsonc": _Syntax(rb"(?<![:\\])//[^\n]*|" + _BLOCK, _TRIPLE + _QUOTED + rb"|`[^`]*+`"),
    "css": _Syntax(_BLOCK, _QUOTED),
    "sql": _Syntax(rb"--[^\n]*|" + _BLOCK, _QUOTED),
    "lua": _Syntax(rb"--\[\[.*?(?:\]\]|\Z)|--[^\n]*", _QUOTED),
    "html htm xml svg vue md": _Syntax(rb"<!--.*?(?:-->|\Z)"),
    "json jsonl": _Syntax(string=_QUOTED),
    "csv": _Syntax(string=_QUOTED, lines=True),
    "tsv": _Syntax(string=rb"(?<![ \t])[ \t]++(?=\S)", lines=True),
}
_SYNTAX = {suffix: syntax for names, syntax in _FAMILIES.items() for suffix in names.split()}
_PLAIN = _Syntax()
# Comments that an interpreter or a tool obeys.
_DIRECTIVE = re.compile(
    rb"#!/|#\s*(?:type:|noqa|pragma:|pylint:|shellcheck )|//go:|/[/*]\s*(?:@ts-|eslint-)"
)


def _syntax(path: str) -> _Syntax:
    return _SYNTAX.get(path.rpartition("/")[2].rpartition(".")[2].lower(), _PLAIN)


def without_comments(path: str, text: bytes) -> bytes:
    return b"\0".join(_tokens(_syntax(path), text))


@cache
def _lexer(syntax: _Syntax) -> re.Pattern[bytes]:
    parts = b"(?P<comment>%s)|%s|(?P<line>\\n)|[\\w\\x80-\\xff]+|\\S"
    return re.compile(parts % (syntax.comment, syntax.string), re.DOTALL)


def _tokens(syntax: _Syntax, text: bytes) -> Iterator[bytes]:
    indents: list[bytes] = []
    line_start = 0 if syntax.lines else None
    brackets = 0
    for match in _lexer(syntax).finditer(text):
        token = match[0]
        if match.lastgroup == "line":
            line_start = match.end() if syntax.lines and not brackets else None
            continue
        if match.lastgroup == "comment":
            if _DIRECTIVE.match(token):
                yield b" ".join(token.split())
            continue
        if line_start is not None:
            indent = text[line_start : match.start()] if syntax.indented else b""
            yield b"\n%d" % depth_of(indents, indent)
            line_start = None
        if syntax is _PYTHON and token in b"([{}])":
            brackets = max(0, brackets + (1 if token in b"([{" else -1))
        yield token
