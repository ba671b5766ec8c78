"""Notes a verdict in the workspace's memory, so that later work gets the right credit and blame."""

from collections.abc import Sequence

from omega.run import Flaw
from omega.workspace.inspection import Inspection, Inspector
from omega.workspace.paths import is_under
from omega.workspace.refused import settle
from omega.workspace.repository import head_of


def record_refusal(work: Inspector, seen: Inspection, flaws: Sequence[Flaw]) -> None:
    """`flaws` are those that nobody asked for."""
    if not (work.store.is_in_place and (seen.changes or seen.leftovers)):
        return
    damaged = {item.path for item in seen.damage}
    damaged.update(item.path for items in seen.altered_checks.values() for item in items)
    faulty = damaged | {flaw.path for flaw in flaws}
    edits = {
        change.path: (change.before, change.after)
        for change in seen.changes or ()
        if (change.credited or change.path in faulty) and change.path not in seen.undone
    }
    head = head_of(work.store.root)
    with work.store.memory() as memory:
        settle(memory, work.names, head, edits, flaws, damaged)


def record_acceptance(work: Inspector, seen: Inspection) -> None:
    if not (seen.changes or seen.leftovers):
        return
    places = [finding.before.real or finding.name for finding in seen.findings]
    used = {
        change.path
        for change in seen.changes or ()
        if any(is_under(change.path, place) for place in places) or (change.credited and not places)
    }
    with work.store.memory() as memory:
        if memory.journal.id == work.baseline.journal:
            memory.journal.accept(work.baseline.position, work.names, used)
        if memory.refused and work.store.is_in_place:
            settle(memory, work.names, head_of(work.store.root), None)
