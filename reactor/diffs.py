"""What each attempt at an obligation changed, and where that work is now."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omega.streams.events import fields
from omega.workspace.branches.branch import Kept, find_branch, kept_in
from reactor.explain import Explanation
from signalstream.errors import NotFound

_DO_NOT_COUNT = ("released", "runner_paused", "limited")


@dataclass(frozen=True)
class Attempted:
    number: int
    receipt: dict[str, Any]
    """Empty if it got no verdict, or one that rests on words alone."""
    branch: Kept | None
    is_live: bool = False
    """`branch` is as this machine knows it now, and not as it was logged."""
    is_forgotten: bool = False

    def patch(self, most: int = -1) -> bytes:
        """All that the work had changed by then, or its first bytes. Raises NotFound."""
        if self.branch is None:
            why = self.receipt.get("in_place")
            how = f"ran in place, because {why}" if why else "left no verdict from a branch"
            raise NotFound(
                f"Attempt {self.number} {how}, so no diff of it was kept. "
                "For edits that were made in the workspace itself, run `git diff` there."
            )
        if self.is_forgotten and self.branch.commit:
            raise NotFound(
                "This work's text was erased, and its diff with it. Git may still have the "
                f"commit {self.branch.commit[:12]} in {self.branch.repository}."
            )
        return self.branch.patch(most)


def attempts_of(story: Explanation) -> list[Attempted]:
    found: list[Attempted] = []
    for step in story.steps:
        entry = step.entry or {}
        if step.rule == "claimed":
            found.append(Attempted(len(found) + 1, {}, None))
        elif found and step.rule in _DO_NOT_COUNT:
            found.pop()
        elif (
            found and step.rule != "late_report" and entry.get("obligation") == story.obligation.id
        ):
            receipt = fields(fields(entry.get("verdict")).get("receipt"))
            if receipt and not step.refusal:
                found[-1] = Attempted(len(found), receipt, kept_in(receipt))
    return [replace(each, is_forgotten=story.obligation.is_forgotten) for each in found]


def latest_attempt(story: Explanation, home: Path) -> Attempted | None:
    """The last that left anything. It blocks on the disk."""
    attempts = attempts_of(story)
    logged = next((each for each in reversed(attempts) if each.receipt), None)
    live = find_branch(home, story.obligation.id)
    if live is None or (logged and "in_place" in logged.receipt):
        return logged or next(reversed(attempts), None)
    was = logged and logged.branch
    now = Kept.of(live, was.repository if was else live.workspace)
    if logged and was and was.commit == live.commit:
        return replace(logged, branch=now, is_live=True)
    # An attempt that was stopped is kept too, though no receipt names it.
    return Attempted(
        max(len(attempts), 1), {}, now, is_live=True, is_forgotten=story.obligation.is_forgotten
    )
