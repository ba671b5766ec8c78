"""Inline SVG charts. They take their width from the page and their colours from `tokens.css`."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from adapters.report.markup import Markup, tag

Tone = Literal["good", "bad", "warn", "info", "idle", "fair"]

_PLOT, _TOP, _AXIS, _LEFT = 116, 10, 22, 7.0


class Slice(NamedTuple):
    label: str
    value: int
    tone: Tone


def bar(slices: Sequence[Slice], *, scale: int = 0, height: int = 10) -> Markup:
    """One stacked bar. It fills its width at `scale`, or else at the sum of its slices."""
    whole, left, shapes = scale or sum(s.value for s in slices), 0.0, []
    for piece in (s for s in slices if s.value):
        width = piece.value / whole * 100
        shapes.append(_box(piece, x=f"{left:.2f}%", width=f"{width:.2f}%", height=height))
        left += width
    return _svg(_described(slices), height, shapes)


def columns(
    stacks: Sequence[tuple[str, Sequence[Slice]]], description: str, behind: Sequence[Slice] = ()
) -> Markup:
    """One stacked column for each label, from zero. Each is drawn on its wider one in `behind`."""
    totals = [sum(s.value for s in slices) for _, slices in stacks]
    top = _round_up(max([0, *totals, *(piece.value for piece in behind)]))
    shapes = []
    for value in (0, top // 2, top):
        y = _TOP + _PLOT * (1 - value / top)
        shapes.append(tag("line", x1=f"{_LEFT}%", x2="100%", y1=y, y2=y))
        shapes.append(tag("text", _brief(value), x=f"{_LEFT - 1}%", y=y + 4, text_anchor="end"))
    step, every = (100 - _LEFT) / max(len(stacks), 1), max(-(-len(stacks) // 5), 1)
    for place, (label, slices) in enumerate(stacks):
        middle, width, y = _LEFT + step * (place + 0.5), min(step * 0.76, 10), _TOP + _PLOT + 0.0
        if behind:
            back, width = behind[place], min(step * 0.86, 10)
            height, x = back.value / top * _PLOT, f"{middle - width / 2:.2f}%"
            named = back._replace(label=f"{label}, {back.label}")
            shapes.append(_box(named, x=x, width=f"{width:.2f}%", y=y - height, height=height))
            width *= 0.56
        for piece in (s for s in slices if s.value):
            height = piece.value / top * _PLOT
            y -= height
            named = piece._replace(label=f"{label}, {piece.label}")
            x = f"{middle - width / 2:.2f}%"
            shapes.append(_box(named, x=x, width=f"{width:.2f}%", y=y, height=height))
        if place % every == 0 and middle < 96:
            base = _TOP + _PLOT + 17
            shapes.append(tag("text", label, x=f"{middle:.2f}%", y=base, text_anchor="middle"))
    return _svg(description, _TOP + _PLOT + _AXIS, shapes)


def legend(slices: Iterable[Slice]) -> Markup:
    items = (
        tag("li", tag("i", class_=s.tone), f"{s.label} ", tag("b", f"{s.value:,}"))
        for s in slices
        if s.value
    )
    return tag("ul", items, class_="legend")


def _svg(description: str, height: int, shapes: Iterable[Markup]) -> Markup:
    return tag(
        "svg", shapes, class_="chart", width="100%", height=height, role="img",
        aria_label=description,
    )  # fmt: skip


def _box(piece: Slice, **place: str | float) -> Markup:
    return tag("rect", tag("title", _described([piece])), class_=piece.tone, **place)


def _described(slices: Sequence[Slice]) -> str:
    return ", ".join(f"{s.label}: {s.value:,}" for s in slices if s.value) or "nothing"


def _round_up(value: int) -> int:
    """To a round number whose half is whole."""
    unit: int = 10 ** max(len(str(value)) - 2, 0)
    steps = (2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 60, 80, 100)
    return next(step * unit for step in steps if step * unit >= value)


def _brief(value: int) -> str:
    for size, suffix in ((10**6, "M"), (10**3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return str(value)
