"""When a private copy can stand for its workspace, and how it is judged as that."""

import copy
import os
import shutil
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from omega.checks import Check
from omega.workspace.isolation.commits import is_mid_merge, is_sparse
from omega.workspace.isolation.copy import PrivateCopy
from omega.workspace.isolation.tree import GIT, entries
from omega.workspace.paths import printable, relative_name
from omega.workspace.scan import TOOL_CACHES
from omega.workspace.store import Store
from signalstream.signals import Contract

MAX_FILES = 200_000
MAX_BYTES = 2 * 1024**3
_INSTALLED = "lib/python*/site-packages/*.dist-info/direct_url.json"


def why_not_copied(store: Store, contract: Contract, checks: Sequence[Check]) -> str | None:
    if str(store.root) in store.ignored:
        return "it is a reactor's home"
    names = [*contract.paths, *contract.creates, *contract.deletes, *contract.contains]
    names += [*contract.protected, *(glob for check in checks for glob in check.protected)]
    if any(TOOL_CACHES.intersection(name.split("/")) for name in names):
        return "the contract names a tool's cache"
    if any(GIT in name.split("/") for name in names):
        return "the contract names git's own files"
    return _tie_of_checks(store.root, checks) or _obstacle_in_files(store)


def _tie_of_checks(root: Path, checks: Sequence[Check]) -> str | None:
    """What would make a check in the copy test the workspace's files, or miss its surroundings."""
    if not checks:
        return None
    words = [word for check in checks for word in check.command]
    words += [os.environ.get(name, "") for name in ("PYTHONPATH", "NODE_PATH")]
    if any(str(root) in word or "../" in word or _leads_into(root, word) for word in words):
        return "a check names it by its full path, or a path above it"
    if not (root / ".git").exists() and any((above / ".git").exists() for above in root.parents):
        return "it has checks, and is only part of a repository"
    programs = filter(None, (shutil.which(check.command[0]) for check in checks))
    environments = {root / ".venv", root / "venv", *(Path(p).parent.parent for p in programs)}
    for record in (found for folder in environments for found in folder.glob(_INSTALLED)):
        text = record.read_text(errors="replace")
        if '"editable"' in text and any(root.as_uri() + end in text for end in '"/'):
            return "a check's Python has it installed as editable"
    return None


def _leads_into(root: Path, word: str) -> bool:
    return word.startswith("/") and Path(os.path.realpath(word)).is_relative_to(root)


def _obstacle_in_files(store: Store) -> str | None:
    size, most = 0, min(MAX_BYTES, shutil.disk_usage(store.folder).free // 2)
    for count, (path, status) in enumerate(entries(store.root, store.ignored)):
        size += status.st_size
        if count >= MAX_FILES or size > most:
            return "it is too large"
        if Path(path).name == GIT:
            if is_mid_merge(folder := (store.root / path).parent) or is_sparse(folder):
                return f"{printable(path)} is sparse, or in the middle of a merge"
        elif stat.S_ISLNK(status.st_mode):
            target = (store.root / path).readlink()
            climbs_out = Path(os.path.normpath(Path(path).parent / target)).parts[:1] == ("..",)
            if climbs_out or _leads_into(store.root, str(target)):
                return f"the link {printable(path)} would lead elsewhere from a copy"
        elif not os.access(store.root / path, os.R_OK):
            return f"{printable(path)} cannot be read"
    return None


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
