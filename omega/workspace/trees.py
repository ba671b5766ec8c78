"""Syntax trees, from tree-sitter. A grammar is imported when a file first needs it."""

from __future__ import annotations

import importlib
import itertools
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from omega.workspace.languages import language_of

if TYPE_CHECKING:
    from tree_sitter import Language, Node

SECONDS = 2.0
SECONDS_PER_BYTE = 10e-6
"""Of this thread's CPU, so that a busy machine changes no verdict. Real code takes far less."""

_deadline = ContextVar("deadline", default=math.inf)
_steps = itertools.count()

_ENTRY_POINTS = {
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
    "php": ("php", "language_php"),
}
_CHUNK_BYTES = 4096
_LITERAL = re.compile(r"string|heredoc|nowdoc|regex|char(acter)?_literal")
FUNCTIONS = frozenset(
    {"function_definition", "function_declaration", "function_item", "function_expression"}
    | {"method", "singleton_method", "method_definition", "method_declaration", "arrow_function"}
)


class TooSlow(Exception):
    pass


@contextmanager
def budget(size: int) -> Iterator[None]:
    """Gives up the block, silently, once it has had its time for `size` bytes."""
    token = _deadline.set(time.thread_time() + SECONDS + size * SECONDS_PER_BYTE)
    try:
        yield
    except (TooSlow, RecursionError):
        pass
    finally:
        _deadline.reset(token)


def is_spent() -> bool:
    return time.thread_time() > _deadline.get()


def step() -> None:
    """To be called in every loop whose turns may be slow. Reading the clock is slow too."""
    if not next(_steps) % 61 and is_spent():
        raise TooSlow


@cache
def _grammar(name: str) -> Language:
    from tree_sitter import Language

    package, entry = _ENTRY_POINTS.get(name, (name, "language"))
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), entry)())


@lru_cache(maxsize=8)
def parse(path: str, text: bytes) -> Node | None:
    """None if the language has no grammar here, or if the text is too slow to parse."""
    name = language_of(path, text).grammar
    if name is None:
        return None
    from tree_sitter import Parser

    parser = Parser(_grammar(name))
    with budget(len(text)):
        # Only a parse that asks for its input can be cut short. The second reuses its nodes.
        trial = parser.parse(lambda at, _: b"" if is_spent() else text[at : at + _CHUNK_BYTES])
        if not is_spent():
            return parser.parse(text, trial).root_node
    return None


def walk(root: Node, enter: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """Nodes in the order of the text, without comments."""
    waiting = [root]
    while waiting:
        step()
        node = waiting.pop()
        if not node.type.endswith("comment"):
            yield node
            if node.child_count and enter(node):
                waiting.extend(reversed(node.children))


@cache
def is_literal(kind: str) -> bool:
    return bool(_LITERAL.search(kind))


def source(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def tokens(root: Node, without: Callable[[Node], bool] = lambda _: False) -> list[str]:
    """A string is one token."""
    nodes = walk(root, lambda node: not is_literal(node.type) and not without(node))
    leaves = (n for n in nodes if (not n.child_count or is_literal(n.type)) and not without(n))
    return [text for leaf in leaves if (text := source(leaf)).strip()]


def ancestors(node: Node) -> Iterator[Node]:
    above = node.parent
    while above:
        step()
        yield above
        above = above.parent


def body_of(function: Node) -> Node | None:
    bodies = (child for child in function.children if child.type == "function_body")
    return function.child_by_field_name("body") or next(bodies, None)


def name_of(function: Node) -> str:
    named = function
    while inner := named.child_by_field_name("declarator"):
        named = inner
    return source(function.child_by_field_name("name") if named is function else named)


def decorations(node: Node) -> list[Node]:
    """The decorators and attributes that stand before a definition, outside its node."""
    found = []
    before = node.prev_named_sibling
    while before and before.type.endswith(("decorator", "attribute_item", "comment")):
        found.append(before)
        before = before.prev_named_sibling
    return [item for item in found if not item.type.endswith("comment")]


def header_of(node: Node) -> str:
    """A definition up to its body, with its decorators, on one line."""
    body = body_of(node) or next((c for c in node.children if c.type == "class_body"), None)
    parts = [*decorations(node), *(child for child in node.children if child != body)]
    return " ".join(token for part in parts for token in tokens(part))


def statements(block: Node) -> list[Node]:
    """What a body holds, without the nodes that some grammars wrap around that."""
    found = [child for child in block.named_children if not child.type.endswith("comment")]
    wrappers = ("block", "statement_list", "statements", "body_statement", "block_body")
    return statements(found[0]) if len(found) == 1 and found[0].type in wrappers else found
