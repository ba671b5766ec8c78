"""Follows a run's commands into the scripts that they start, for what is thrown away there."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

from omega.claims.wipes import Wipes, wipes_of
from omega.shell import SHELLS, WRAPPERS, ShellProgram, only_looks
from omega.workspace.check_config.commands import CommandSearch
from omega.workspace.checksums import read_text
from omega.workspace.content import decoded
from omega.workspace.languages import SHELL, language_of
from omega.workspace.paths import Unverifiable, relative_name
from signalstream.signals import Action

# As another language spells one: "git clean -fd", or ["git", "clean", "-fd"].
_GIT_CALL = re.compile(r"""["'`]git(?: [^"'`\n]*+|["'](?:[\s,\[]++["'][^"'\n]*+["'])++)""")
_REMOVAL = re.compile(
    r"""\b(?:os\.remove|unlink(?:Sync)?|rmSync|rmtree)\(\\?["']([^"'\n\\]++)"""
    r"""|\bPath\(\\?["']([^"'\n\\]++)\\?["']\)\.unlink\("""
)
_HAS_CODE = re.compile(r"\b(?:python|node|ruby|perl)[^\n;&|]{0,80}(?:<<|\s-[ce]\s)").search
_SCRIPT = re.compile(r"(?:^\./[^/.]+|\.(?:sh|bash|py|[cm]?js|rb))$").search
_RUNS_A_FILE = re.compile(rf"(?:{'|'.join(SHELLS)}|source|\.|python[\d.]*|node|ruby)").fullmatch


def wipes_in(root: Path, actions: Iterable[Action] | None) -> Wipes | None:
    """Scripts are read as they are now. None if there is no record."""
    if actions is None:
        return None
    commands, removed, is_whole = list[str](), list[str](), True
    for action in actions:
        command = action.get("command") if isinstance(action, dict) else None
        command = shlex.join(map(str, command)) if isinstance(command, list) else command
        if isinstance(command, str) and not only_looks(command):
            search = _ScriptSearch(root)
            search.shell(command, ".", 0)
            if _HAS_CODE(command):
                search.code(command, ".")
            commands += search.ran
            removed += search.removed
            is_whole &= search.is_whole or action.get("ok") is False
    wipes = wipes_of(commands)
    wipes.removed, wipes.is_whole = removed, is_whole
    return wipes


class _ScriptSearch(CommandSearch):
    """Enters every script, even one outside the workspace."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.ran: list[str] = []
        self.removed: list[str] = []
        self.is_whole = True

    def code(self, source: str, folder: str) -> None:
        """Of a language other than the shell's."""
        calls = _GIT_CALL.findall(source)
        self.ran += [" ".join(re.findall(r"[^\s\"'`,\[\\]+", call)) for call in calls]
        self._remove(map("".join, _REMOVAL.findall(source)), folder)

    def _remove(self, words: Iterable[str], folder: str) -> None:
        """An earlier call may have moved the shell, so a plain name counts at any depth."""
        for path in (self._path(word, folder) for word in words if not word.startswith("-")):
            with suppress(Unverifiable):
                if (name := relative_name(self.root, path)) not in (".", "*"):
                    self.removed.append(name if name != path or "*" in name else f"**/{name}")

    def _note(self, program: ShellProgram) -> None:
        outputs = (f" > {shlex.quote(file)}" for file in program.written)
        self.ran.append(shlex.join(program.words) + "".join(outputs))
        if len(program.words) == 1 and program.words[0] in SHELLS:  # It runs its input.
            self.is_whole = False

    def command(self, words: Sequence[str], folder: str, depth: int) -> None:
        for word in words[: 1 + bool(words and _RUNS_A_FILE(posixpath.basename(words[0])))]:
            if _SCRIPT(word) and not depth and not self._is_file(self._path(word, folder)):
                self.is_whole = False
        name, *rest = [*dropwhile({*WRAPPERS, "git"}.__contains__, words)] or [""]
        if posixpath.basename(name) in ("rm", "unlink") and "--cached" not in rest:
            self._remove(rest, folder)
        super().command(words, folder, depth)

    def _script(self, word: str, folder: str, depth: int, *, by_shell: bool = False) -> None:
        path = self._path(word, folder)
        if text := read_text(self.root / path):
            if by_shell or language_of(path, text) is SHELL:
                self.shell(decoded(text), folder, depth + 1)
            else:
                self.code(decoded(text), folder)

    def _path(self, word: str, folder: str) -> str:
        return posixpath.normpath(posixpath.join(folder, word))
