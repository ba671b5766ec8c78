"""An obligation's detail: what is owed, what would close it, and each step with its receipt."""

import msgspec
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from adapters.terminal.explanation import head_details, step_details
from adapters.terminal.obligations import STATE_STYLES, standing, state_style
from adapters.terminal.output import harmless, one_line
from adapters.terminal.words import short
from reactor.explain import Explanation, Step
from reactor.obligation import Obligation

_MAX_STEPS, _MAX_RELATED, _MAX_TEXT = 50, 20, 1200


def story(explanation: Explanation) -> RenderableType:
    obligation, steps = explanation.obligation, explanation.steps
    parts: list[RenderableType] = [_head(obligation), _heading("What would close it now")]
    parts.append(_pairs([("-", way) for way in explanation.closes_when]))
    parts.append(_heading("Timeline (UTC)"))
    if earlier := len(steps[:-_MAX_STEPS]):
        rest = f"reactor explain {short(obligation.id)} --json"
        parts.append(Text(f"… {earlier:,} earlier steps: {rest}", "dim"))
    parts.append(_timeline(steps[-_MAX_STEPS:]))
    if related := explanation.related[:_MAX_RELATED]:
        lines = [(short(o.id), f"{o.kind} for {o.agent}, {standing(o)}") for o in related]
        parts += [_heading("Related"), _pairs([*lines])]
    return Group(*parts)


def _heading(text: str) -> Text:
    return Text(f"\n{text}", "bold")


def _head(obligation: Obligation) -> RenderableType:
    state = (standing(obligation)[:_MAX_TEXT], state_style(obligation))
    title = Text.assemble((obligation.id, "bold"), f"  {obligation.kind}, ", state)
    return Group(title, _pairs(head_details(obligation)))


def _timeline(steps: list[Step]) -> Table:
    grid = _grid()
    for before, step in zip([None, *steps], steps, strict=False):
        if before and before.at.date() != step.at.date():
            grid.add_row(Text(f"{step.at:%b %d}"), Text())
        title = Text.assemble((step.rule, "bold"))
        if before is None or (step.kind, step.state) != (before.kind, before.state):
            title.append(f" → {step.kind}, {step.state}", STATE_STYLES[step.state])
        details = _pairs(list(step_details(step, before is None or before.entry != step.entry)))
        grid.add_row(Text(f"{step.at:%H:%M:%S}"), Group(title, Text(step.says), details))
    return grid


def _pairs(pairs: list[tuple[str, object]]) -> RenderableType:
    """Values stay in their own column, so that quoted text cannot pass for ours."""
    grid = _grid()
    for label, value in pairs:
        if value:
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            cut = f" […] {len(text) - _MAX_TEXT:,} more characters" if text[_MAX_TEXT:] else ""
            shown = Text.assemble(harmless(text[:_MAX_TEXT]), (cut, "dim"))
            grid.add_row(Text(one_line(label)[:20]), shown)
    return grid if grid.row_count else Group()


def _grid() -> Table:
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    return grid
