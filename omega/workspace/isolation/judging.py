"""Judges a private copy as if it were the workspace: by the same baseline, on the same journal."""

import copy
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from omega.workspace.isolation.copy import PrivateCopy
from omega.workspace.paths import printable, relative_name
from omega.workspace.store import Store
from signalstream.contract import Contract


def stand_in_store(store: Store, private: PrivateCopy, edits: Collection[str]) -> Store:
    """A store that remembers the workspace and scans the copy, so its edits are the open turn's."""
    stand_in = copy.copy(store)
    stand_in.root, stand_in.folder = private.root, private.folder / "store"
    stand_in.own_edits = frozenset(map(printable, edits))
    (stand_in.folder / "turns").mkdir(parents=True, exist_ok=True)
    with store.memory() as real, stand_in.memory() as borrowed:
        store.observe(real)
        borrowed.journal, borrowed.index = real.journal, real.index
    return stand_in


def with_relative_targets(root: Path, contract: Contract) -> Contract:
    """An absolute path in the workspace would lie outside the copy."""
    contains: dict[str, list[str]] = {}
    for name, texts in contract.contains.items():
        contains.setdefault(relative_name(root, name), []).extend(texts)
    lists = {
        field: [relative_name(root, name) for name in getattr(contract, field)]
        for field in ("paths", "creates", "deletes")
    }
    return replace(contract, contains=contains, **lists)


def end_turn(store: Store, turn: str, *, accepted: bool, conflicts: Collection[str]) -> None:
    """Tell the workspace's own journal how it ended. An edit that conflicted was someone else's."""
    disowned = set(map(printable, conflicts))
    with store.memory() as memory:
        store.observe(memory)
        journal = memory.journal
        for change in journal.changes if disowned else ():
            if change.path in disowned:
                change.attempts = tuple(key for key in change.attempts if key != turn)
        if attempt := journal.attempts.get(turn):
            attempt.open = False
            if accepted:
                journal.accept(journal.position, attempt.names, set())
