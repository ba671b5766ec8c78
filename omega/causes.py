"""The causal validator. It reads only the order of recorded steps, and none of the fold's rules.

Every link must lead to an earlier step, so links that pass cannot form a cycle.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Node(NamedTuple):
    """An obligation. `opened`, `ended` and `released` are places in the one order of steps."""

    id: str
    work: str
    """The same for an obligation and its reopenings."""
    parent: str | None
    is_reopening: bool
    is_completed: bool
    by_delegate: bool
    after: Sequence[str]
    opened: int
    ended: int | None
    released: int | None


def causal_faults(nodes: Sequence[Node]) -> Iterator[str]:
    by_id = {node.id: node for node in nodes}
    reopenings, children = defaultdict(list), defaultdict(list)
    for node in nodes:
        if node.is_reopening:
            reopenings[node.work].append(node)
        elif node.parent:
            children[node.parent].append(node)
    for node in nodes:
        if node.is_reopening:
            earlier = by_id.get(node.parent or "")
            if earlier is None or not _precedes(earlier.ended, node.opened):
                yield f"{node.id} reopens {node.parent}, which had not ended."
        if not node.is_completed:
            continue
        if node.by_delegate and not _any_completed(children[node.id], node.ended):
            yield f"{node.id} completed before the work that it delegated."
        for name in () if _precedes(node.released, node.ended) else node.after:
            cause = by_id.get(name)
            if cause is None or not _any_completed([cause, *reopenings[cause.work]], node.ended):
                yield f"{node.id} completed before its dependency {name}."


def _any_completed(nodes: Sequence[Node], before: int | None) -> bool:
    return any(node.is_completed and _precedes(node.ended, before) for node in nodes)


def _precedes(step: int | None, other: int | None) -> bool:
    return step is not None and other is not None and step < other
