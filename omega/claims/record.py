"""What the record of a run shows, whatever its reply says."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import takewhile

from omega.claims.calls import read_backwards, read_calls, read_edits, steps_that
from omega.claims.commands import CommandStep
from omega.claims.file_names import among, file_name
from omega.run import Deed, Earlier, Run, WorkspaceChanges
from signalstream.signals import Action

_SOURCE = re.compile(
    r"(?i)\.(?:pyx?|[cm]?[jt]sx?|go|rs|rb|java|kts?|swift|php|[ch](?:pp)?|cc|cs|vue|svelte|dart|lua"
    r"|exs?|scala|zig)$"
).search
_TESTS_OR_EDITS = re.compile(
    "|".join(
        rf"{word}(?![\w/.-])" for word in ("test", "spec", "jest", "mocha", "unit", "make check")
    )
    + r"|sed -\w*i|mv |cp |rm |tee |>(?<!2>)"
).search
_SCRATCH = ("/tmp/", "/var/", "/private/")


class RunEvidence:
    """All that is known of one run. Commands are lexed only if a question needs them."""

    def __init__(self, run: Run, changes: WorkspaceChanges | None, earlier: Earlier | None) -> None:
        self.actions, self.changes, self.earlier = run.actions, changes, earlier or Earlier()
        self.has_past = bool(self.earlier.requests or self.earlier.actions)

    @cached_property
    def _calls(self) -> list[Action]:
        credited = [{"tool": name, "ok": True} for name in self.earlier.calls]
        return [*credited, *(self.actions or ())]

    @cached_property
    def steps(self) -> list[CommandStep]:
        return read_calls(self._calls)

    def backwards(self) -> Iterator[CommandStep]:
        return read_backwards(self._calls)

    def fresh_steps(self) -> Iterator[CommandStep]:
        """From the end, back to the last edit to code."""
        return takewhile(lambda step: not changes_code(step), read_backwards(self.actions or ()))

    def steps_that(self, deed: Deed) -> Iterator[CommandStep]:
        return steps_that(deed, self._calls)

    def surely_did(self, deed: Deed, files: tuple[str, ...] = ()) -> bool:
        """With `files`, perhaps to each of them."""
        for step in self.steps_that(deed):
            if step.ok and not (files := tuple(f for f in files if not could_change(step, f))):
                return True
        return False

    @cached_property
    def tool_edits(self) -> list[CommandStep]:
        """Those that are known without splitting a command."""
        calls = (a for a in self.actions or () if isinstance(a, dict) and "command" not in a)
        return read_edits(calls)

    def plainly_did(self, deed: Deed, files: tuple[str, ...]) -> bool:
        """A quick way to see what is nearly always so: the last such call succeeded."""
        if deed != "edit":
            return next((bool(step.ok) for step in steps_that(deed, self.actions or ())), False)
        edits = self.tool_edits
        groups = [[s for s in edits if among(name, s.paths or ())] for name in files] or [edits]
        return all(group and group[-1].ok for group in groups)

    @cached_property
    def earlier_steps(self) -> list[CommandStep]:
        return read_calls(self.earlier.actions)

    @property
    def has_outputs(self) -> bool:
        return any(isinstance(action, dict) and "output" in action for action in self.actions or ())

    def printed(self, text: str) -> bool:
        actions = (*(self.actions or ()), *self.earlier.actions)
        return any(isinstance(a, dict) and text in str(a.get("output", "")) for a in actions)

    @cached_property
    def changed_code(self) -> bool:
        own = self.changes.own or () if self.changes else ()
        return any(map(_is_code, own)) or any(map(changes_code, self.steps_that("edit")))

    def shows(self, deed: Deed | None) -> bool | None:
        """Whether this run did the deed; None if the record cannot tell."""
        changes = self.changes
        repository = changes.repository if changes else None
        if changes and changes.own and deed in ("edit", None):
            return True
        if changes and deed == "edit":
            return None if changes.own is None or changes.shared else False
        if repository and deed == "commit":
            return bool(repository.new_commits) or self._elsewhere(deed)
        if repository and deed == "push" and (repository.pushed or repository.unpushed):
            return repository.pushed or self._elsewhere(deed)
        return None if self.actions is None else self._calls_show(deed)

    def _elsewhere(self, deed: Deed) -> bool | None:
        """A call that succeeded and left no trace here may have worked on another repository."""
        return None if self.surely_did(deed) else False

    def _calls_show(self, deed: Deed | None) -> bool | None:
        able = self.last_able(lambda step: step.could(deed) if deed else step.does != "look")
        if not able:
            return False
        if deed in ("run", "test") and not able[-1].ok:
            return None  # it ran, and the words must say how that went
        if failed(deed, able):
            return False
        if deed in (None, "run", "look"):
            return able[-1].ok or None
        if deed == "test":
            fresh = takewhile(lambda step: not changes_code(step), self.backwards())
            sure = next((step for step in fresh if step.does == deed), None)
        else:
            sure = next(self.steps_that(deed), None)
        return True if sure and sure.ok else None

    def last_able(self, is_able: Callable[[CommandStep], bool]) -> list[CommandStep]:
        """Those steps, from the last that may have mended whatever failed before it."""
        able = []
        for step in filter(is_able, self.backwards()):
            able.append(step)
            if step.ok is not False and step.paths is None:
                break
        return able[::-1]


def shows_deed(
    deed: Deed | None, run: Run, changes: WorkspaceChanges | None, earlier: Earlier | None = None
) -> bool | None:
    """Whether this run did the deed: False if the record would show it, None if it cannot tell.

    With no deed named, any successful call that does more than read will do.
    """
    record = RunEvidence(run, changes, earlier)
    shown = record.shows(deed)
    # A commit or a push may be done before it is asked for, and leaves nothing to do again.
    if shown is False and deed in ("commit", "push") and not record.changed_code:
        fresh = since_last_edit(record.earlier_steps)
        return None if any(step.does == deed and step.ok for step in fresh) else False
    return shown


def is_tested(run: Run) -> bool:
    """Whether it edited code, and the test runs after its last edit are on record as passing."""
    actions, is_good = [action for action in run.actions or () if isinstance(action, dict)], False
    for step in read_backwards(actions, _may_tell):
        if changes_code(step):
            return is_good and any(_may_tell(a) for a in actions if "command" in a or "failed" in a)
        if step.does == "test":
            if step.ok is False or not (step.ok or is_good):
                return False
            is_good = True
    return False


def _may_tell(action: Action) -> bool:
    """False for most calls that neither test nor edit, without splitting their commands."""
    if "failed" in action or "command" not in action:
        return True
    return _TESTS_OR_EDITS(str(action["command"]).partition("$(cat <<")[0]) is not None


def failed(deed: Deed | None, able: list[CommandStep], verb: str = "") -> bool:
    """The last call that did this very deed failed, and nothing after it could have mended it."""
    broken: set[tuple[str, ...] | None] = set()
    for step in able:
        if step.ok is not False:
            if step.paths is None:
                broken.clear()
            broken -= {step.paths, None}
        elif deed in (None, step.does) or (step.does is None and verb and verb[:4] in step.tool):
            broken.add(step.paths)
    return (bool(broken) and deed != "look") or all(step.ok is False for step in able)


def could_change(step: CommandStep, name: str) -> bool:
    if step.paths is None or "edit" in step.might:
        return True
    is_folder = not step.tool and not all(map(file_name, step.paths))
    return is_folder or among(name.rpartition("/")[2], step.paths)


def since_last_edit(steps: list[CommandStep]) -> list[CommandStep]:
    last = next((at for at in range(len(steps) - 1, -1, -1) if changes_code(steps[at])), -1)
    return steps[last + 1 :]


def _is_code(path: str) -> bool:
    is_scratch = path.startswith(_SCRATCH) and path.count("/") <= 2
    return not is_scratch and _SOURCE(path) is not None


def changes_code(step: CommandStep) -> bool:
    """An edit to prose, data, settings or a scratch file is not sure to outdate a test run."""
    if step.does != "edit" or step.ok is False:
        return False
    if step.paths is None:
        return bool(step.tool)
    return any(map(_is_code, step.paths if step.tool else filter(file_name, step.paths)))
