"""Reduces a file to what it says: without comments, and without layout that has no meaning."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import starmap, zip_longest
from operator import ne
from typing import TYPE_CHECKING, Any, AnyStr, Literal

from omega.workspace import trees
from omega.workspace.languages import UNKNOWN, Language, language_of
from omega.workspace.trees import budget, step

if TYPE_CHECKING:
    from pygments.lexer import Lexer
    from tree_sitter import Node

MAX_LEXED_BYTES = 1024 * 1024
_MAX_KEY_PARTS = 500

Kind = Literal["code", "string", "comment"]
Piece = tuple[Kind, str]

# Comments that an interpreter or a tool obeys.
_DIRECTIVE = re.compile(
    r"#!|#cloud-config|#SBATCH|//go:|//export |/\*[!+]|<!--(?:\[if|#)|///\s*<(?:reference|amd)"
    r"|(?:#|/[/*]+|--|<!--)\s*(?:type:|noqa|nosec|nolint|NOLINT|pragma:|fmt:|syntax=|\+\w"
    r"|(?:pylint|pyright|mypy|ruff|flake8|isort|rubocop|swiftlint|phpcs|renovate|migrate|lint):"
    r"|shellcheck |hadolint |yamllint |yaml-language-server|(?:-\*- |en)?coding[:=]|name: \w+ :"
    r"|frozen_string_literal|@ts-|@jsx|@flow|@(?:jest|vitest)-environment|@phpstan-|@psalm-"
    r"|[@#]__PURE__|webpack[A-Z]|(?:es|style|markdown|ts)lint[- :]|\w+[- ]ignore\b)"
)
# Files in which comments are compiled or run, or that hold text which their lexer does not see.
_LIVE_COMMENTS = {
    "go": re.compile(r'^import "C"', re.MULTILINE),
    "python": re.compile(r"^# /// \w+$", re.MULTILINE),
    "docker": re.compile(r"<<-?[\"']?\w"),
    "make": re.compile(r"^define ", re.MULTILINE),
}
_PREFORMATTED = re.compile(
    r"<(?:pre|textarea)\b.*?(?:</(?:pre|textarea)>|\Z)|xml:space=.preserve[^<]*", re.I | re.S
)
_WORDS = re.compile(r"\s+|\w+|.", re.DOTALL)
_JOINING = frozenset(
    {"++", "--", "&&", "||", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "->", "=>", ":="}
    | {"::", "**", "//", "..", "<<", "<-", "?.", "??"}
)
_ROUGHLY_BY_LINE = frozenset(
    {"py", "pyi", "pyx", "bzl", "yaml", "yml", "hs", "nim", "fs", "coffee", "pug", "haml", "sass"}
    | {"makefile", "gnumakefile", "mk"}
)


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def without_layout(path: str, text: bytes) -> bytes:
    """A rough reduction, quick enough for every file. Baselines hold its hash: keep it as it is."""
    if path.rpartition("/")[2].rpartition(".")[2].lower() in _ROUGHLY_BY_LINE:
        return b"\n".join(filter(None, map(bytes.rstrip, text.split(b"\n"))))
    return b" ".join(text.split())


@lru_cache(maxsize=8)
def reduce(path: str, text: bytes) -> str | None:
    """What the file says, or None if it is too large or too slow to lex."""
    if len(text) > MAX_LEXED_BYTES:
        return None
    language, source = language_of(path, text), decoded(text)
    if language.gaps == "exact":
        return "\n".join(filter(None, (line.rstrip(" ") for line in source.split("\n"))))
    with budget(len(text)):
        if language.lexer == "yaml":
            return _reduce_yaml(source)
        if language.lexer == "markdown":
            return _reduce_markdown(source)
        return _reduce(language, source)
    return None


def say_the_same(path: str, before: bytes, after: bytes) -> bool | None:
    """None if that cannot be told. Where there is a grammar too, it must agree with the lexer.

    Only a parser knows a line break that ends a statement from one that does not, or JSX text
    from a comment.
    """
    is_markdown = language_of(path, before).lexer == language_of(path, after).lexer == "markdown"
    if is_markdown and _prose(decoded(before)) != _prose(decoded(after)):
        return False  # To render the pages would take far longer.
    shapes = _shape(path, before), _shape(path, after)
    if shapes[0] and shapes[1] and any(starmap(ne, zip_longest(shapes[0], shapes[1]))):
        return False
    old, new = reduce(path, before), reduce(path, after)
    if old is None or new is None:
        return None
    mends_or_breaks = bool(old) and (shapes[0] is None) != (shapes[1] is None)
    return old == new and not mends_or_breaks


def _shape(path: str, text: bytes) -> Iterator[str] | None:
    """The file's syntax tree, node by node; None if it has none, or one with errors."""
    # Python's lexer is exact, and its grammar forgives wrong indentation.
    root = None if language_of(path, text).lexer == "python" else trees.parse(path, text)
    return None if root is None or root.has_error else _nodes(root)


def _nodes(root: "Node") -> Iterator[str]:
    for node in trees.walk(root, lambda node: not trees.is_literal(node.type)):
        if trees.is_literal(node.type):
            yield trees.source(node)
        elif node.child_count or node == root:
            yield node.type
        else:
            yield from trees.source(node).split()


def comments_in(path: str, text: bytes) -> list[str]:
    return [value for kind, value in pieces_of(path, text) if kind == "comment"]


def pieces_of(path: str, text: bytes) -> list[Piece]:
    """The whole text, as code, strings and comments. What cannot be lexed is all code."""
    with budget(len(text)):
        if len(text) <= MAX_LEXED_BYTES:
            return list(_pieces(language_of(path, text), decoded(text)))
    return [("code", decoded(text))]


@cache
def _lexer(name: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    # PHP's lexer would otherwise load the names of all its built-in functions.
    return get_lexer_by_name("html" if name == "markdown" else name, funcnamehighlighting=False)


def _lexed(language: Language, source: str) -> Iterator[Piece]:
    """Runs of tokens of one kind. A lexer may cut a comment into several tokens."""
    from pygments.token import Comment, String
    from pygments.token import is_token_subtype as is_a

    run: list[str] = []
    last: Kind = "code"
    for _, token, value in _lexer(language.lexer).get_tokens_unprocessed(source + "\n"):
        step()  # Some of Pygments' patterns take quadratic time on an unclosed comment.
        kind: Kind = "code"
        if is_a(token, Comment.Preproc) or is_a(token, Comment.PreprocFile):
            kind = "code"
        elif is_a(token, Comment) or (
            is_a(token, String.Doc) and (value[:1] == "/" or last == "comment")
        ):
            kind = "comment"
        elif is_a(token, String) and language.inline_comments:
            kind = "string"
        if run and (kind != last or (kind == "comment" and run[-1].endswith("\n"))):
            yield last, "".join(run)
            run = []
        last = kind
        run.append(value)
    yield last, "".join(run)


def _pieces(language: Language, source: str) -> Iterator[Piece]:
    live = _LIVE_COMMENTS.get(language.lexer)
    all_live = bool(live and live.search(source))
    starts_line = True
    for kind, value in _lexed(language, source):
        misplaced = not (starts_line or language.inline_comments)
        if kind == "comment" and (all_live or misplaced or _DIRECTIVE.match(value.lstrip())):
            kind = "code"
        yield kind, value
        _, broken, rest = value.rpartition("\n")
        starts_line = not rest.strip() and (starts_line or bool(broken))


def _reduce(language: Language, source: str) -> str:
    words = _words(language, _pieces(language, source))
    verbatim = _PREFORMATTED.findall(source) if language.lexer in ("html", "xml") else []
    return "\0".join([*words, *verbatim])


def _words(language: Language, pieces: Iterable[Piece]) -> Iterator[str]:
    """Each word, sign and string, and between them a note of any gap that has meaning."""
    indents: list[str] = []
    gap, last, brackets = "\n", "", 0
    for kind, value in pieces:
        if kind == "comment":
            breaks = "\n" if "\n" in value else ""
            gap += breaks or ("" if language.lexer in ("html", "xml") else " ")
            continue
        for word in [value] if kind == "string" else _WORDS.findall(value):
            if kind == "code" and word.isspace() and word.isascii():
                gap += word
                continue
            if language.lines and "\n" in gap and not brackets:
                indent = gap.rpartition("\n")[2]
                if language.lexer == "make":
                    yield "\n\t" if indent.startswith("\t") else "\n"
                else:
                    yield f"\n{depth_of(indents, indent if language.indented else '')}"
            elif gap and last and _gap_counts(language, last[-1], word[:1]):
                yield " "
            if language.lexer in ("python", "toml") and kind == "code" and word in "([{}])":
                brackets = max(0, brackets + (1 if word in "([{" else -1))
            yield word
            gap, last = "", word


def _gap_counts(language: Language, left: str, right: str) -> bool:
    if language.gaps == "css":
        return left not in "{};,:>(" and right not in "{};,>)!"
    return language.gaps == "words" or left + right in _JOINING


def depth_of(indents: list[AnyStr], indent: AnyStr) -> int:
    """How deep a line is nested; negative if it lines up with no enclosing line.

    Baselines of every version hold hashes that depend on it: keep it as it is.
    """
    outdented = False
    while indents and not indent.startswith(indents[-1]):
        indents.pop()
        outdented = True
    if indents and indents[-1] == indent:
        return len(indents)
    if not indents and indent:
        indents.append(indent[:0])
    indents.append(indent)
    return -len(indents) if outdented else len(indents)


def yaml_events(source: str) -> list[str]:
    """What a YAML parser reads, whatever the tags. Raises ValueError with the place of a fault."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    fields = ("anchor", "tag", "value", "style", "flow_style")
    events = []
    try:
        for event in yaml.parse(source, loader):
            step()
            values = (getattr(event, name, None) or "" for name in fields)
            events.append(repr([type(event).__name__, *values]))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line}: {error.problem}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise ValueError("a character that YAML does not allow") from error
    return events


def load_toml(source: str) -> dict[str, Any]:
    """Raises RecursionError for a key of so many parts that it would take quadratic memory."""
    if any(line.count(".", 0, line.rfind("=")) > _MAX_KEY_PARTS for line in source.split("\n")):
        raise RecursionError
    return tomllib.loads(source)


def _reduce_yaml(source: str) -> str:
    try:
        events = yaml_events(source)
    except ValueError:  # A template, perhaps. With no block of text, `#` can only start a comment.
        has_block = re.search(r"(?m)[|>][-+\d]*$", source)
        return _reduce(UNKNOWN, source if has_block else re.sub(r"(?m)^[ \t]*+#.*", "", source))
    comments = re.findall(r"(?<!\S)#.*", source)
    return "\0".join([*events[1:-1], *(c.strip() for c in comments if _DIRECTIVE.match(c))])


def _reduce_markdown(source: str) -> str:
    """The page that it makes, and its words, of which a page does not show all."""
    from markdown_it import MarkdownIt

    html = language_of("page.html")
    page = _reduce(html, MarkdownIt().enable("table").render(source))
    return page + _prose(source)


def _prose(source: str) -> str:
    return " ".join(re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", source).split())
