"""Which uncommitted edits the git commands on a run's record were told to throw away."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from omega.shell import split_script

_FORCED = {"-f", "--force", "--hard", "--discard-changes"}
_ALL = ["."]


@dataclass(slots=True)
class Wipes:
    """Paths as they were typed. The shell may have moved, so only their last names count."""

    tracked: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Globs for what was deleted by name, from the workspace's top."""
    is_whole: bool = True
    """False if a script ran that can no longer be read."""

    def covers(self, path: str, *, is_tracked: bool) -> bool:
        names = (PurePosixPath(p).name for p in (self.tracked if is_tracked else self.untracked))
        return any(
            name in ("", "..", ":") or any(fnmatchcase(part, name) for part in path.split("/"))
            for name in names
        )


def wipes_of(commands: Iterable[str]) -> Wipes:
    wipes, stashes = Wipes(), list[Wipes]()
    for (verb, *words), written in (call for each in commands for call in _git_calls(each)):
        flags = {word for word in words if word.startswith("-")}
        operands = [word for word in words if word not in flags]
        paths = words[words.index("--") + 1 :] if "--" in flags else []
        only_unstages = flags & {"-S", "--staged"} and not flags & {"-W", "--worktree"}
        if verb in ("checkout", "switch", "reset") and flags & _FORCED:
            wipes.tracked += paths or _ALL
        elif verb in ("checkout", "restore") and not (only_unstages or flags & {"-b", "-B"}):
            wipes.tracked += paths or operands
        elif verb in ("show", "cat-file"):
            wipes.tracked += written
        elif verb == "clean" and not flags & {"-n", "-nd", "--dry-run"}:
            wipes.untracked += operands or _ALL
        elif verb == "stash" and operands[:1] in (["pop"], ["apply"]):
            del stashes[-1:]
        elif verb == "stash" and operands[:1] not in (["list"], ["show"], ["drop"], ["clear"]):
            takes_all = flags & {"-u", "-a", "--include-untracked", "--all"}
            stashes.append(Wipes(paths or _ALL, (paths or _ALL) if takes_all else []))
    for stash in stashes:
        wipes.tracked += stash.tracked
        wipes.untracked += stash.untracked
    return wipes


def _git_calls(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each one's words from its verb on, and the files that its output goes to."""
    for words, written, _ in split_script(command).programs if "git" in command else ():
        names = [PurePosixPath(word).name for word in words]
        if "git" in names and names[0] not in ("echo", "printf"):
            rest = words[names.index("git") + 1 :]
            while rest and rest[0].startswith("-"):
                rest = rest[2 if rest[0] in ("-C", "-c") else 1 :]
            if rest:
                yield rest, written
