"""The shapes of charts. `templates/charts.html` draws them as SVG, as wide as the page allows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from adapters.present.styles import Tone

_PLOT, _TOP, _AXIS, _LEFT = 116, 10, 22, 7.0


class Slice(NamedTuple):
    label: str
    value: int
    tone: Tone


class Box(NamedTuple):
    """Across, it is measured in percent; down, in pixels."""

    title: str
    tone: Tone
    x: float
    width: float
    y: float
    height: float


@dataclass(frozen=True)
class Chart:
    description: str
    height: int
    boxes: list[Box] = field(default_factory=list)
    levels: list[tuple[float, str]] = field(default_factory=list)
    """The lines across, each with its height and its value."""
    labels: list[tuple[float, str]] = field(default_factory=list)
    """Under the columns."""


def bar(slices: Sequence[Slice], *, scale: int = 0, height: int = 10) -> Chart:
    """One stacked bar. It fills its width at `scale`, or else at the sum of its slices."""
    whole, left = scale or sum(s.value for s in slices), 0.0
    chart = Chart(_described(slices), height)
    for piece in (s for s in slices if s.value):
        width = piece.value / whole * 100
        chart.boxes.append(Box(_described([piece]), piece.tone, left, width, 0, height))
        left += width
    return chart


def columns(
    stacks: Sequence[tuple[str, Sequence[Slice]]], description: str, behind: Sequence[Slice] = ()
) -> Chart:
    """One stacked column for each label, from zero. Each is drawn on its wider one in `behind`."""
    totals = [sum(s.value for s in slices) for _, slices in stacks]
    top = _round_up(max([0, *totals, *(piece.value for piece in behind)]))
    chart = Chart(description, _TOP + _PLOT + _AXIS)
    chart.levels.extend((_TOP + _PLOT * (1 - n / top), _brief(n)) for n in (0, top // 2, top))
    step, every = (100 - _LEFT) / max(len(stacks), 1), max(-(-len(stacks) // 5), 1)

    def stack(label: str, slices: Sequence[Slice], middle: float, width: float) -> None:
        y = _TOP + _PLOT + 0.0
        for piece in (s for s in slices if s.value):
            height, title = piece.value / top * _PLOT, f"{label}, {_described([piece])}"
            y -= height
            chart.boxes.append(Box(title, piece.tone, middle - width / 2, width, y, height))

    for place, (label, slices) in enumerate(stacks):
        middle, width = _LEFT + step * (place + 0.5), min(step * (0.86 if behind else 0.76), 10)
        stack(label, behind[place : place + 1], middle, width)
        stack(label, slices, middle, width * (0.56 if behind else 1))
        if place % every == 0 and middle < 96:
            chart.labels.append((middle, label))
    return chart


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
