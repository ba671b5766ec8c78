"""Why some work cannot be done in a worktree. Each reason is a clause."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from omega.checks import Check
from omega.programs import find_program
from omega.terms import RequestTerms
from omega.workspace.branches.project import Project
from omega.workspace.check_config.ties import file_naming
from omega.workspace.paths import printable
from omega.workspace.scan import TOOL_CACHES
from omega.workspace.store import Store
from signalstream.signals import Contract

_INSTALLED = "lib/python*/site-packages/*.dist-info/direct_url.json"
_ON_REFS = re.compile(
    r"(?i)\bgit (?:branch|checkout|switch|merge|rebase|cherry-pick|pull|stash|tag|init|remote)\b"
    r"|\b(?:rebase|cherry-pick|squash|amend)\b.{0,40}\b(?:branch|commits?|onto|main|master)\b"
    r"|\b(?:create|make|open|delete|merge|switch to|check out)(?: [\w/-]+){0,3} branch\b"
    r"|\b(?:undo|drop|reset|reword)(?: \w+){0,3} commits?\b"
    r"|\btag (?:it|the (?:commit|release))\b"
)


def in_request(request: str, terms: RequestTerms) -> str | None:
    if terms.orders("push"):
        return "its request orders a push"
    if terms.limits.branch or terms.limits.not_branches or _ON_REFS.search(request):
        return "its request is about the repository's own branches"
    return None


def in_workspace(workspace: Path, contract: Contract, checks: Sequence[Check]) -> str | None:
    if str(workspace) in Store(workspace).ignored or Path.home().is_relative_to(workspace):
        return "the workspace is a home folder, or the reactor's"
    names = [*contract.targets, *contract.protected, *(g for c in checks for g in c.protected)]
    if any({".git", *TOOL_CACHES}.intersection(name.split("/")) for name in names):
        return "the contract names git's own files, or a tool's cache"
    return None


def in_checks(project: Project, checks: Sequence[Check], *, has_setup: bool) -> str | None:
    """What would make a check test the workspace's files, or miss its surroundings."""
    if not checks:
        return None
    root = project.top
    programs = [
        Path(find_program(name, root / project.prefix) or name)
        for name in (check.command[0] for check in checks if not has_setup or _is_shared(check))
    ]
    # An environment's own program may be named in full: it runs on the folder that it is given.
    words = [w for c in checks for w in c.command[_is_in_environment(Path(c.command[0])) :]]
    words += [os.environ.get(name, "") for name in ("PYTHONPATH", "NODE_PATH")]
    climbs = "../" * (len(project.prefix.parts) + 1)
    if any(str(root) in word or climbs in word or _leads_into(root, word) for word in words):
        return "a check names the workspace by its full path, or a path above it"
    for check in checks:
        if name := file_naming(root, check, project.workspace):
            return f"a check's {printable(name)} names the workspace, by its path or a variable"
    environments = {program.parent.parent for program in programs}
    if not has_setup:
        environments |= {place / name for place in (root, project.workspace) for name in _VENVS}
    for record in (found for folder in environments for found in folder.glob(_INSTALLED)):
        text = record.read_text(errors="replace")
        if '"editable"' in text and any(root.as_uri() + end in text for end in '"/'):
            return (
                "a check's Python has the project installed as editable, and would test the "
                "original; a `setup` command can give each worktree an environment of its own"
            )
    return None


_VENVS = (".venv", "venv")


def in_links(top: Path, paths: Collection[str]) -> str | None:
    for path in (path for path in paths if (top / path).is_symlink()):
        target = (top / path).readlink()
        climbs_out = Path(os.path.normpath(Path(path).parent / target)).parts[:1] == ("..",)
        if climbs_out or _leads_into(top, str(target)):
            return f"the link {printable(path)} would lead elsewhere from a worktree"
    return None


def _is_shared(check: Check) -> bool:
    """Its program is the same from every folder."""
    return Path(check.command[0]).is_absolute() or not os.path.dirname(check.command[0])  # noqa: PTH120 (a Path drops "./")


def _is_in_environment(program: Path) -> bool:
    return program.is_absolute() and (program.parent.parent / "pyvenv.cfg").exists()


def _leads_into(root: Path, word: str) -> bool:
    return word.startswith("/") and Path(os.path.realpath(word)).is_relative_to(root)
