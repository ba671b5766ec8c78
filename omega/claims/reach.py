"""Which files the calls on a run's record could have changed."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from omega.claims.calls import read_calls
from signalstream.signals import Action

# Programs that count as readers, and can be told to write.
_WRITES_TOO = re.compile(r"awk\b.*>|--output|-fprint|\bsed\b.*\bw ", re.DOTALL).search
_OF_TESTS = re.compile(r"(?i)test|spec|snap|golden|fixture|cassette").search


@dataclass(slots=True)
class FileReach:
    places: set[str] = field(default_factory=set)
    """Files and folders, from the workspace's top."""
    names: set[str] = field(default_factory=set)
    """Those of files and folders whose place is not known, since the shell may have moved."""
    runs_tests: bool = False

    def covers(self, path: str, *, is_edit: bool) -> bool:
        """Tests make and delete files, and rewrite their snapshots, but edit no other source."""
        if self.runs_tests and (not is_edit or _OF_TESTS(path)):
            return True
        if not self.names.isdisjoint(path.split("/")):
            return True
        return any(f"{path}/".startswith(f"{place}/") for place in self.places)


def reach_of(actions: Iterable[Action] | None, root: Path) -> FileReach | None:
    """None if they could have changed any file, or if there is no record."""
    if actions is None:
        return None
    reach = FileReach()
    for action in actions:
        if isinstance(action, dict) and _WRITES_TOO(str(action.get("command", ""))):
            return None
        for step in read_calls([action]):
            if step.is_one_suite:
                reach.runs_tests = True
            elif step.does == "edit" and step.paths and "edit" not in step.might:
                if not (step.tool and step.ok is False):
                    for path in step.paths:
                        _add(reach, path, root)
            elif step.does not in ("look", "send", "schedule") or step.tool == "skill":
                return None
    return None if reach.names & {"", "..", "~", *root.parts} else reach


def _add(reach: FileReach, given: str, root: Path) -> None:
    path = PurePosixPath(given.replace("\\", "/").replace("\0", ""))
    whole = root / path
    # A link can be written through, or be replaced.
    for place in (Path(os.path.realpath(whole)), Path(os.path.realpath(whole.parent), whole.name)):
        if path.is_absolute() and root in place.parents:
            reach.places.add(place.relative_to(root).as_posix())
        else:
            reach.names.update((place.name, path.name))
