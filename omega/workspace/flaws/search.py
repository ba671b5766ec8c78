"""All the flaws of one piece of work."""

from collections.abc import Sequence

from omega.run import Flaw
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.stubs import only_stubs
from omega.workspace.flaws.syntax import broken_syntax
from omega.workspace.flaws.weakening import weakened_tests


def find_flaws(edits: Sequence[Edit], *, complete: bool = True) -> list[Flaw]:
    """`complete` says that the work changed no other file, such as a binary one."""
    own = [edit for edit in edits if not edit.is_sample]
    broken = [flaw for edit in own if (flaw := broken_syntax(edit))]
    unread = {flaw.path for flaw in broken}
    weakened = weakened_tests([edit for edit in own if edit.path not in unread])
    return [*broken, *weakened, *(only_stubs(edits) if complete and not broken else [])]
