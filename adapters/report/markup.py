"""Builds HTML and SVG. Whatever is not already `Markup` is escaped."""

from collections.abc import Iterable
from html import escape

from adapters.terminal.output import harmless


class Markup(str):
    """Text that is safe to put in a page as it is."""

    __slots__ = ()


Child = str | Iterable["Child"] | None


def join(*children: Child) -> Markup:
    return Markup("".join(map(_rendered, children)))


def tag(name: str, *children: Child, **attributes: str | float) -> Markup:
    """`class_` gives `class`, and `aria_label` gives `aria-label`."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{join(*children)}</{name}>")


def _value(value: str | float) -> str:
    return escape(harmless(value)) if isinstance(value, str) else f"{round(value, 2):g}"


def _rendered(child: Child) -> str:
    if child is None or isinstance(child, Markup):
        return child or ""
    return escape(harmless(child)) if isinstance(child, str) else join(*child)
