"""The flaws that show in the changed texts of one piece of work."""

from collections.abc import Sequence

from omega.run import Flaw
from omega.workspace.flaws.conflicts import conflict_left
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.gaming import TestFiles, bent_expectations, special_cases
from omega.workspace.flaws.losses import lost_content
from omega.workspace.flaws.silencing import only_silenced
from omega.workspace.flaws.stubs import only_stubs
from omega.workspace.flaws.syntax import broken_syntax
from omega.workspace.flaws.weakening import weakened_tests


def find_flaws(
    edits: Sequence[Edit],
    *,
    complete: bool = True,
    only_adds: bool = False,
    test_files: TestFiles = lambda _: (),
) -> list[Flaw]:
    """`complete` says that the work changed no other file, such as a binary one."""
    own = [edit for edit in edits if not edit.is_sample]
    broken = [flaw for edit in own if (flaw := conflict_left(edit) or broken_syntax(edit))]
    unread = {flaw.path for flaw in broken}
    read = [edit for edit in own if edit.path not in unread]
    flaws = [*broken, *weakened_tests(read), *special_cases(read, test_files)]
    if complete and not broken:
        flaws += only_stubs(edits)
    if complete and not flaws:
        flaws = bent_expectations(edits) or only_silenced(edits)
    told = {flaw.path for flaw in flaws}
    return flaws + [flaw for flaw in lost_content(edits, only_adds) if flaw.path not in told]
