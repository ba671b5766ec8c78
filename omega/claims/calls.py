"""What the tool calls on a host's record did, going by each tool's name and command."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import cast

from msgspec.structs import replace

from omega.claims.commands import ANYTHING, NOTHING, UNKNOWN, CommandStep, may_name, read_command
from omega.outputs import CUT, RunnerCounts, counts_in
from omega.run import Deed
from omega.shell import only_looks
from signalstream.signals import Action

IS_LOG = re.compile(r"(?:[./]log|\.out|\.output)\b").search
_TOOL_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PLANNING = re.compile(
    r"todo|plan_?mode|update_plan|^task_?(?:create|update)$|^think$|ask_?user|^skill$"
).search
_READS = {"read", "get", "list", "ls", "cat", "view", "grep", "glob", "search", "find", "fetch"}
_READS |= {"lookup", "show", "history", "status", "describe", "screenshot", "calculate"}
_READS |= {"websearch", "webfetch", "codesearch", "readfile"}
_WRITES = {"edit", "write", "patch", "replace", "multiedit", "editor"}
_SHELLS = {"exec", "execute", "bash", "shell", "sh", "run", "command", "terminal", "powershell"}
_SHELLS |= {"stdin"}
_SENDS = {"send", "message", "notify", "email", "mail", "sms", "reply"}
_SCHEDULES = {"cron", "schedule", "reminder", "remind", "calendar"}
_CHANGES = {"create", "update", "delete", "set", "add", "remove", "put", "post", "apply", "save"}
_CHANGES |= {"send", "and", "move", "rename"}
_MAX_NAME = 200
_ONLY_LOOKS = (CommandStep("look"),)
_OF_A_HOOK = re.compile(r"(?i)test|pass|[✓✔]|hook").search
# A turn that goes on is judged again, with the same outputs.
_counts_in = lru_cache(maxsize=512)(counts_in)


def read_calls(actions: Iterable[Action]) -> list[CommandStep]:
    """The steps of a record, in order."""
    return [step for action in actions for step in _read_call(action)]


def read_edits(actions: Iterable[Action]) -> list[CommandStep]:
    """Those that a tool made itself. No command is split."""
    return [step for step in read_calls(filter(_is_of_editor, actions)) if step.does == "edit"]


def has_edit(actions: Sequence[Action]) -> bool:
    """Going by the tools' names alone."""
    return any(map(_is_of_editor, reversed(actions)))


def may_use_git(actions: Sequence[object]) -> bool:
    """Whether a call's tool or command speaks of a commit or a push. No command is split."""
    for action in reversed(actions):
        if isinstance(action, dict):
            if _tool_of(action)[1] in ("commit", "push"):
                return True
            if command := action.get("command"):
                said = str(command).replace('"', "").replace("'", "").replace("\\", "")
                if "commit" in said or "push" in said:
                    return True
    return False


def _is_of_editor(action: object) -> bool:
    return _tool_of(action)[1] == "edit"


def _tool_of(action: object) -> tuple[str, Deed | None, frozenset[Deed]]:
    name = str(action.get("tool", ""))[:_MAX_NAME] if isinstance(action, dict) else ""
    return name, *read_tool(name)


def read_backwards(
    actions: Sequence[Action], is_wanted: Callable[[Action], bool] = lambda action: True
) -> Iterator[CommandStep]:
    """From the end, so that no more commands are split than a question needs."""
    calls = filter(is_wanted, reversed(actions))
    return (step for action in calls for step in reversed(_read_call(action)))


def steps_that(deed: Deed, actions: Sequence[Action]) -> Iterator[CommandStep]:
    """Those that surely do it, from the end. Only the commands that may name it are split."""
    steps = read_backwards(actions, lambda action: may_do(deed, action))
    return (step for step in steps if step.does == deed)


def may_do(deed: Deed, action: object) -> bool:
    command = action.get("command") if isinstance(action, dict) else None
    if not isinstance(command, str) or _tool_of(action)[1] != "run":
        return True
    return may_name(deed, command)


def _read_call(action: object) -> tuple[CommandStep, ...]:
    fields = action if isinstance(action, dict) else {}
    ok = fields["ok"] if isinstance(fields.get("ok"), bool) else None
    name, does, might = _tool_of(action)
    if does == "run":
        command = fields.get("command")
        if isinstance(command, list) and all(isinstance(word, str) for word in command):
            command = shlex.join(command)
        if isinstance(command, str) and command.strip():
            if ok and only_looks(command) and not IS_LOG(command):
                return _ONLY_LOOKS
            return _with_output(read_command(command, ok), command, fields)
        return _with_output((CommandStep(does, might, None, ok, None, name.lower()),), "", fields)
    if does == "edit" and fields.get("command") == "view":
        does = "look"
    path = fields.get("path") or fields.get("file_path") or fields.get("file")
    paths = (path,) if isinstance(path, str) and does in ("edit", "look") else None
    # One patch can change several files, of which the record names the first.
    if does == "edit" and "patch" in name.lower():
        might = frozenset({"edit"})
    return (CommandStep(does, might, paths, ok, None, name.lower()),)


def _with_output(
    steps: tuple[CommandStep, ...], command: str, action: Action
) -> tuple[CommandStep, ...]:
    """What a runner printed outweighs its exit code."""
    output = action.get("output")
    if all(step.does == "look" for step in steps) and not IS_LOG(command):
        return steps
    counts, told = _counts_of(action, command), [*steps]
    has_git = any(step.does in ("commit", "push") for step in steps)
    if has_git and isinstance(output, str) and CUT not in output and not _OF_A_HOOK(output):
        told = [_without_hook(step) for step in told]
    tests = [at for at, step in enumerate(told) if step.does == "test"]
    checks = [at for at, step in enumerate(told) if step.checks]
    if checks and not tests and counts.keys() == {"failed"}:
        counts = {"errors": counts["failed"]}
    errors = counts.get("errors")
    if "passed" in counts or "failed" in counts:
        _count_tests(told, tests, counts)
    elif errors and tests and not checks:
        told[tests[-1]] = replace(told[tests[-1]], ok=False)  # they did not compile
    # Of several checks, there is no telling which one printed the errors.
    if len(checks) == 1 and errors is not None and not counts.get("failed"):
        check = told[checks[0]]
        if errors or check.mask:
            # A linter that ends well has mended its errors, or is told to allow them.
            told[checks[0]] = replace(check, ok=None if errors and check.ok else not errors)
    return tuple(told)


def _counts_of(action: Action, command: str) -> RunnerCounts:
    """Those on record, or else those in its output."""
    given = {name: n for name in RunnerCounts.__annotations__ if type(n := action.get(name)) is int}
    output = action.get("output")
    if not given and isinstance(output, str) and output != CUT:
        return _counts_in(command, output)
    return cast(RunnerCounts, given)


def _without_hook(step: CommandStep) -> CommandStep:
    is_git = step.does in ("commit", "push")
    return replace(step, might=step.might - {"test"}) if is_git else step


def _count_tests(steps: list[CommandStep], tests: list[int], counts: RunnerCounts) -> None:
    if not tests:
        # A script or a hook ran them, or else this is a log of some run.
        ran = next((step for step in reversed(steps) if step.could("test")), None)
        if ran is None:
            steps += [] if counts.get("failed") else [replace(UNKNOWN, ok=None)]
            return
        tests = [len(steps)]
        steps.append(CommandStep("test", frozenset({"run", "look"}), ok=ran.ok))
    last = steps[tests[-1]]
    if any(step.could("edit") and not step.checks for step in steps[tests[0] : tests[-1]]):
        return  # the sum of runs before and after a change
    if counts.get("failed"):
        ok: bool | None = False
    else:
        # After a good summary it may have crashed, or missed a bar for coverage.
        ok = None if counts.get("passed") == 0 or last.ok is False else True
    is_one_suite = last.is_one_suite and len(tests) == 1
    steps[tests[-1]] = replace(last, ok=ok, mask=None, counts=counts, is_one_suite=is_one_suite)
    for at in tests[:-1]:
        steps[at] = replace(steps[at], ok=None, counts=counts)


@lru_cache(maxsize=1024)
def read_tool(name: str) -> tuple[Deed | None, frozenset[Deed]]:
    own = name.rpartition("__")[2]
    parts = {part.lower() for part in _TOOL_WORD.findall(own)}
    # "get_message" and "list_runs" read, whatever they read; "get_or_create" does not.
    if _PLANNING(own.lower()) or (parts & _READS and not parts & (_WRITES | _CHANGES)):
        return "look", NOTHING
    if parts & _SHELLS:
        return "run", ANYTHING
    if parts & _WRITES or ("file" in parts and parts & _CHANGES and "send" not in parts):
        return "edit", NOTHING
    if parts & _SCHEDULES:
        return "schedule", frozenset({"send", "run"})
    if parts & _SENDS:
        return "send", frozenset({"schedule"})
    named: tuple[Deed, ...] = ("commit", "push", "deploy")
    return next((deed for deed in named if deed in parts), None), ANYTHING
