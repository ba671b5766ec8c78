"""The files on this machine that can hold the text too, and cannot be made again from the log."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import platformdirs
import zstandard

from omega.workspace.branches.branch import branches_in, load
from omega.workspace.branches.project import projects_folder, remove
from omega.workspace.store import try_lock
from reactor.erasure.order import Order, stand_in
from reactor.erasure.words import map_texts, without_words
from reactor.home import Home
from reactor.span_store import open_spans
from signalstream.masked_values import key_of, without_hashes
from signalstream.private_file import write_private
from signalstream.signals import FORGOTTEN

_HOOKS_WORDS = ("request", "earlier", "follow_ups", "inherited", "standing", "reply")
_OUTPUTS_FACTS = ("timestamp", "level", "event", "agent", "obligation", "state", "evidence")
_BRANCHES_WORDS = ("subject", "reply", "verdict")
_IDS = re.compile(rb'"id":"(\w+)"').findall
_Edit = Callable[[bytes], bytes | None]
"""Gives a file's new content, or None to delete it."""


def state_folder() -> Path:
    return platformdirs.user_state_path("signal-reactor")


@dataclass
class Copies:
    home: Home
    order: Order
    obligations: Collection[str] = ()
    """Those that lose all of their text."""
    commits: Collection[str] = ()
    has_erased: Callable[[str], bool] = field(default=lambda _: False)
    ended_threads: Collection[str] = ()
    """These lose their hashes of masked values. Any other needs them to mask a repeat."""

    def erase(self, *, for_real: bool) -> list[str]:
        """Returns the files that hold some of the text."""
        found = []
        for file, edit in chain(self._candidates(), self._hashes()):
            with suppress(FileNotFoundError, IsADirectoryError):
                old = file.read_bytes()
                if (new := edit(old)) != old:
                    found.append(file)
                    if for_real:
                        file.unlink() if new is None else write_private(file, new)
        found += [f for f in self.home.path.glob("spans-*.sqlite") if self._in_spans(f, for_real)]
        for cache in self._caches(found):
            found.append(cache)
            if for_real:
                remove(cache)
        return list(dict.fromkeys(map(str, found)))

    def branches(self, obligations: Collection[str]) -> list[str]:
        """Those that git has of this work. They are the user's to delete."""
        named = set(obligations)
        files = (f for f in projects_folder().glob("*/work/*") if f.name in named)
        kept = (b for b in map(load, files) if b and b.commit and b.stage != "landed")
        return [f"{branch.name} in {branch.workspace}" for branch in kept]

    def _caches(self, edited: list[Path]) -> Iterator[Path]:
        """What the next attempt makes again. A worktree is given while it is held."""
        state = state_folder()
        projects = {file.parents[1] for file in edited if file.is_relative_to(state / "branches")}
        yield from filter(self._has_match_in_texts, state.glob("workspaces/*/texts-1"))
        for worktree in sorted(state.glob("branches/*/worktrees/*/")):
            project, texts = worktree.parents[1], worktree / "texts"
            if project not in projects and not (texts.exists() and self._has_match_in_texts(texts)):
                continue
            if lock := try_lock(worktree.with_suffix(".lock")):
                try:
                    # Otherwise it has the only copy of what a killed attempt wrote.
                    if all(branch.worktree != worktree.name for branch in branches_in(project)):
                        yield worktree
                finally:
                    lock.release()

    def left(self) -> list[str]:
        """The files that match the pattern, and are the user's to edit."""
        home, edit = self.home, self._in_text
        files = (home.policy_file, home.path / "approved.json", *home.path.glob("services/*.json"))
        return [str(f) for f in files if f.is_file() and edit(data := f.read_bytes()) != data]

    def _candidates(self) -> Iterator[tuple[Path, _Edit]]:
        home, state = self.home.path, state_folder()
        if self.order.pattern:
            logs = ("attempts/*/*.log", "services/*.log*", "memory/**/*.md")
            yield from _each(home, logs, self._in_text)
            yield from _each(home, ("memory/**/*.jsonl", "corrections.jsonl"), self._in_lines)
            yield from _each(state, ("hooks/*", "branches/*/work/*"), self._in_lines)
            texts = ("saved/*", "workspaces/*/uncommitted/*", "branches/*/diffs/*")
            yield from _each(state, texts, self._in_text)
            caches = ("workspaces/*/check-results", "workspaces/*/memory-1")
            yield from _each(state, caches, self._drop_if_matched)
            yield from _each(state, ("readbacks/*",), self._drop_if_in_lines)
            return
        yield from _each(state, ("readbacks/*",), self._drop_if_named)
        yield self.home.corrections_file, partial(_edit_lines, self._bare_correction)
        yield from _each(home, ("services/*.log*",), partial(_edit_lines, self._bare_output))
        yield from _each(state, ("hooks/*",), partial(_edit_lines, self._bare_hook))
        for file in home.glob("attempts/*/*.log"):
            if file.parent.name in self.obligations:
                yield file, _drop
        for file in state.glob("branches/*/work/*"):
            if file.name in self.obligations:
                yield file, partial(_edit_lines, self._bare_branch)
        for file in state.glob("branches/*/diffs/*.patch"):
            if file.stem in self.commits:
                # It stays as a file: a review reads it, and its branch is pruned by its age.
                yield file, lambda _: f"{FORGOTTEN}\n".encode()

    def _hashes(self) -> Iterator[tuple[Path, _Edit]]:
        """A hash confirms a guess at the value that was masked."""
        own, before = self.home.masked_values_file, self.order.ended_before
        files = [*filter(Path.exists, [own]), *sorted(state_folder().glob("masked-values/*"))]
        keys = set(map(key_of, chain(self.ended_threads, self._ended_traces()))) if files else ()
        for file in files:
            is_old = False
            with suppress(FileNotFoundError):
                is_old = bool(before and file != own and file.stat().st_mtime < before.timestamp())
            edit = partial(without_hashes, keys=keys, text=self.order.pattern or "")
            yield file, _drop if is_old else edit

    def _ended_traces(self) -> Iterator[str]:
        """A span's values are known under its trace too."""
        for file in self.home.path.glob("spans-*.sqlite") if self.ended_threads else ():
            with open_spans(file) as store:
                yield from (s.trace for s in store.texts() if s.thread in self.ended_threads)

    def _in_spans(self, file: Path, for_real: bool) -> bool:
        """The spans stay, so that one which is sent again is known for a repeat."""
        order, changed = self.order, list[tuple[str, str, bytes | None]]()
        before = order.ended_before.timestamp() if order.ended_before else 0
        with open_spans(file) as store:
            for span in store.texts():
                # An old one that is of no work yet is from an agent that was killed.
                is_old = span.obligation is None and span.arrived < before
                if order.pattern:
                    if (words := self._in_lines(span.words)) != span.words:
                        changed.append((span.trace, span.id, words))
                elif is_old or span.obligation in self.obligations or span.thread == order.thread:
                    changed.append((span.trace, span.id, None))
            for each in changed if for_real else ():
                store.reword(*each)
        return bool(changed)

    def _in_text(self, data: bytes) -> bytes:
        text = self.order.without_matches(data.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def _in_lines(self, data: bytes) -> bytes:
        return _edit_lines(
            partial(map_texts, change=self.order.without_matches), data, self._in_text
        )

    def _drop_if_matched(self, data: bytes) -> bytes | None:
        return data if self._in_text(data) == data else None

    def _drop_if_in_lines(self, data: bytes) -> bytes | None:
        return data if self._in_lines(data) == data else None

    def _drop_if_named(self, data: bytes) -> bytes | None:
        """Work has the same id in a readback of files as in the log, which may not have it yet."""
        is_of_thread = self.order.thread and self.order.thread.encode() in data
        is_named = any(each.decode() in self.obligations for each in _IDS(data))
        return None if is_of_thread or is_named else data

    def _has_match_in_texts(self, file: Path) -> bool:
        if not self.order.pattern:
            return False
        with suppress(sqlite3.Error, zstandard.ZstdError), closing(sqlite3.connect(file)) as texts:
            rows = texts.execute("select packed from texts")
            return any(self._drop_if_matched(zstandard.decompress(p)) is None for (p,) in rows)
        return True

    def _bare_correction(self, line: dict[str, Any]) -> dict[str, Any]:
        order = self.order
        is_old = order.ended_before and line["at"] < f"{order.ended_before:%Y-%m-%dT%H:%M:%S}"
        is_named = line["obligation"] in self.obligations or line["thread"] == order.thread
        return line | {"reason": stand_in(line["reason"])} if is_old or is_named else line

    def _bare_output(self, line: dict[str, Any]) -> dict[str, Any]:
        """A duty loop says why each attempt ended, and may quote the agent."""
        if line["obligation"] not in self.obligations:
            return line
        return {k: v if k in _OUTPUTS_FACTS else map_texts(v, stand_in) for k, v in line.items()}

    def _bare_hook(self, task: dict[str, Any]) -> dict[str, Any]:
        before = self.order.ended_before
        is_old = before and task.get("let_stop") and datetime.fromisoformat(task["began"]) < before

        def erase(text: str) -> str:
            return stand_in(text) if is_old or self.has_erased(text) else text

        return task | {key: map_texts(task[key], erase) for key in _HOOKS_WORDS if key in task}

    def _bare_branch(self, branch: dict[str, Any]) -> dict[str, Any]:
        if branch["home"] != os.path.realpath(self.home.path):
            return branch
        if branch.get("commit"):
            self.commits = {*self.commits, branch["commit"]}
        words = {key: branch[key] for key in _BRANCHES_WORDS if branch.get(key)}
        return branch | without_words(words, (), [], is_signal=False)


def _each(folder: Path, globs: tuple[str, ...], edit: _Edit) -> Iterator[tuple[Path, _Edit]]:
    return ((file, edit) for glob in globs for file in sorted(folder.glob(glob)))


def _drop(_: bytes) -> None:
    return None


def _edit_lines(
    change: Callable[[Any], Any], data: bytes, otherwise: Callable[[bytes], bytes] = bytes
) -> bytes:
    """Of JSON lines. One that stays the same keeps its bytes."""
    lines = []
    for line in data.split(b"\n"):
        try:
            new = change(old := json.loads(line))
            lines.append(line if new == old else json.dumps(new).encode())
        except (ValueError, KeyError, TypeError):
            lines.append(otherwise(line))
    return b"\n".join(lines)
