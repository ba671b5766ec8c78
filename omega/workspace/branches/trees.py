"""Git's plumbing on trees and commits. New objects go to a private folder, not the user's."""

import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from omega.workspace.git import AS_REACTOR, GitError, git

Entry = str | None
"""A file's mode and object, as `100644 ab12…`; None for no file."""
Changes = dict[str, tuple[Entry, Entry]]

LINK, SUBMODULE = "120000", "160000"
_SETTINGS = (
    *("core.splitIndex=false", "core.untrackedCache=false", "core.sparseCheckout=false"),
    *("core.ignoreStat=false", "core.trustCtime=true", "core.checkStat=default"),
    *("core.safecrlf=false", "core.bare=false", "core.fsync=none", "submodule.recurse=false"),
    "merge.directoryRenames=false",
)


def as_user(root: Path, *arguments: str, env: Mapping[str, str] = {}, **options: Any) -> list[str]:
    """Runs git with the settings and the identity that the user's environment gives it."""
    chosen = ("GIT_CONFIG", "GIT_AUTHOR", "GIT_COMMITTER")
    given = {name: value for name, value in os.environ.items() if name.startswith(chosen)}
    return git(root, *arguments, env=given | dict(env), **options)


class Trees:
    """Reads the repository in `git_folder` with its settings, and writes only to `objects`."""

    def __init__(self, top: Path, git_folder: Path, objects: Path, drafts: Path) -> None:
        self._top, self._git_folder = top, git_folder
        self._objects, self._drafts = objects, drafts
        self._changes: dict[tuple[str, str], Changes] = {}

    def run(
        self,
        *arguments: str,
        files: Path | None = None,
        index: Path | None = None,
        env: Mapping[str, str] = {},
        **options: Any,
    ) -> list[str]:
        places = {
            "GIT_DIR": self._git_folder,
            "GIT_OBJECT_DIRECTORY": self._objects,
            "GIT_WORK_TREE": files or self._top,
            "GIT_INDEX_FILE": index or self._drafts / "no-index",
        }
        env = {name: str(place) for name, place in places.items()} | dict(env)
        options["settings"] = (*_SETTINGS, *options.get("settings", ()))
        return as_user(files or self._top, *arguments, env=env, **options)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._drafts) as folder:
            yield Path(folder)

    def empty(self) -> str:
        return self.run("mktree")[0]

    def changes(self, old: str, new: str) -> Changes:
        """Both are hashes, so the answer never changes."""
        if old != new and (old, new) not in self._changes:
            self._changes[old, new] = self._read_changes(old, new)
        return dict(self._changes.get((old, new), {}))

    def _read_changes(self, old: str, new: str) -> Changes:
        fields = self.run("diff-tree", "-r", "-z", "--no-renames", old, new)
        found: Changes = {}
        for line, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_object, new_object, _ = line[1:].split()
            found[path] = _entry(old_mode, old_object), _entry(new_mode, new_object)
        return found

    def stage(self, index: Path, entries: Mapping[str, Entry], like: str) -> None:
        """`like` is any object's name, which shows how long they are here."""
        gone = f"0 {'0' * len(like)}"
        ordered = sorted(entries, key=lambda path: entries[path] is not None)
        lines = (f"{entries[path] or gone}\t{path}" for path in ordered)
        self.run("update-index", "-z", "--index-info", index=index, given=lines, end="\0")

    def edited(self, tree: str, entries: Mapping[str, Entry]) -> str:
        if not entries:
            return tree
        with self.draft() as folder:
            self.run("read-tree", tree, index=folder / "index")
            self.stage(folder / "index", entries, tree)
            return self.run("write-tree", index=folder / "index")[0]

    def merged(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The tree, with markers where there are conflicts, and the paths of those."""
        if base == ours or ours == theirs:
            return theirs, []
        if base == theirs:
            return ours, []

        def commit(tree: str, *parents: str) -> str:
            return self.run("commit-tree", "-m", "-", *parents, tree, env=AS_REACTOR)[0]

        root = commit(base)
        sides = commit(ours, "-p", root), commit(theirs, "-p", root)
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        tree, *conflicts = self.run("merge-tree", *options, *sides, may_fail=True) or [""]
        if not tree:
            raise GitError(0, "git could not merge", str(self._top))
        return tree, list(dict.fromkeys(conflicts))

    def carried(self, base: str, onto: str, result: str) -> str:
        """What leads from `base` to `result`, done to `onto`. A conflict takes the whole file."""
        tree, conflicts = self.merged(base, onto, result)
        rest = self.changes(tree, result) if conflicts else {}
        return self.edited(tree, {path: rest[path][1] for path in conflicts if path in rest})

    def tree_of(self, commit: str) -> str:
        return self.run("rev-parse", f"{commit}^{{tree}}")[0]

    def commit(self, tree: str, parents: list[str], message: str, *options: str, **env: str) -> str:
        """Under the user's name or, if git knows none, the reactor's."""
        words = ["commit-tree", *options, *(w for p in parents for w in ("-p", p)), tree]
        try:
            return self.run(*words, given=[message], env=env)[0]
        except GitError:
            return self.run(*words, given=[message], env=AS_REACTOR | env)[0]

    def recommit(self, commit: str, tree: str, parent: str, *options: str) -> str:
        """With the author and the message of `commit`."""
        shown = ("log", "-1", "-z", "--date=raw", "--format=%an%n%ae%n%ad%n%B", commit)
        name, email, date, message = self.run(*shown)[0].split("\n", 3)
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        return self.commit(tree, [parent], message.rstrip("\n"), *options, **author)

    def export(self, entries: Mapping[str, Entry], folder: Path) -> None:
        """Writes the files as a checkout would, with the repository's filters and line ends."""
        if present := {path: entry for path, entry in entries.items() if is_file(entry)}:
            index = self._drafts / secrets.token_hex(8)
            try:
                self.stage(index, present, str(next(iter(present.values()))).split()[1])
                self.run("checkout-index", "-a", "-f", f"--prefix={folder}/", index=index)
            finally:
                index.unlink(missing_ok=True)

    def write_patch(self, old: str, new: str, file: IO[bytes]) -> None:
        self.run("diff-tree", "-p", "--binary", "-M", "--no-ext-diff", old, new, stdout=file)

    def size(self, old: str, new: str) -> dict[str, int]:
        rows = [
            line.split("\t") for line in self.run("diff-tree", "-r", "-M", "--numstat", old, new)
        ]
        added, removed = (sum(int(row[n]) for row in rows if row[n] != "-") for n in (0, 1))
        return {"files": len(rows), "added": added, "removed": removed}

    def copy_objects(self, revisions: list[str], source: Path, target: Path) -> None:
        """Those of the revisions that `source` does not borrow from elsewhere."""
        pack = ("pack-objects", "--revs", "--local", "--stdout", "-q")
        with tempfile.TemporaryFile(dir=self._drafts) as file:
            self.run(*pack, given=revisions, stdout=file, env={"GIT_OBJECT_DIRECTORY": str(source)})
            file.seek(0)
            self.run("unpack-objects", "-q", stdin=file, env={"GIT_OBJECT_DIRECTORY": str(target)})


def is_file(entry: Entry) -> bool:
    return entry is not None and not entry.startswith(SUBMODULE)


def _entry(mode: str, name: str) -> Entry:
    return f"{mode} {name}" if int(mode) else None
