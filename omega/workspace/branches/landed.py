"""How the latest landings left each file, which tells their changes from the user's."""

import json
from collections.abc import Collection

from omega.workspace.branches.project import Project, write
from omega.workspace.branches.trees import Changes, Entry

_REMEMBERED_FILES = 20_000


def landed_files(project: Project, *, unmixed: bool = False) -> dict[str, Entry]:
    """`unmixed` leaves out those that hold uncommitted edits of the user's too."""
    rows = _read(project).items()
    return {path: entry for path, (entry, is_mixed) in rows if not (unmixed and is_mixed)}


def note_landing(project: Project, changes: Changes, uncommitted: Collection[str]) -> None:
    rows = _read(project)
    for path, (old, new) in changes.items():
        entry, was_mixed = rows.pop(path, ("", True))
        rows[path] = new, path in uncommitted and (was_mixed or entry != old)
    write(project.folder / "landed", json.dumps(list(rows.items())[-_REMEMBERED_FILES:]).encode())


def _read(project: Project) -> dict[str, tuple[Entry, bool]]:
    try:
        return dict(json.loads((project.folder / "landed").read_bytes()))
    except FileNotFoundError:
        return {}
