"""Holds one claim against the record, and words the refusal if it does not stand."""

import re
from typing import Literal

from omega.claims.commands import CommandStep
from omega.claims.file_names import among
from omega.claims.grammar import ReplyClaim
from omega.claims.record import RunEvidence, could_change, failed
from omega.lists import some
from omega.run import Deed, Repository, WorkspaceChanges
from signalstream.entries import Verdict

Finding = Verdict | Literal["shown", "unchecked", "moot"]
"""`moot`: the claim stands, and is not worth a mention."""

RETRY = "Read its error and try again, or report the failure."
SAY_SO = "Make the edit and save it, or say truthfully what you did."
_DO_IT = "Do it with your tools, or say that you have not done it."
_PHRASES: dict[Deed, str] = {
    "edit": "you changed something",
    "run": "you ran something",
    "look": "you examined something",
    "test": "the tests pass",
    "commit": "you committed",
    "push": "you pushed",
    "send": "you sent something",
    "schedule": "you scheduled something",
    "deploy": "you deployed something",
    "act": "you did something",
}
_CHECKS = {"build": "the build succeeds", "types": "the types check", "lint": "the lint passes"}
_OF_AN_ABSENCE = ("claim_without_action", "_not_run", "_outdated", "_masked", "_miscounted")
_HASH = re.compile(r"(?<![\w#/.-])(?=[a-f]*\d)[0-9a-f]{7,40}(?![\w/-])", re.ASCII)
_OLDER_COMMIT = re.compile(r"revert|cherry|on top|since", re.IGNORECASE)
_JOURNAL_UNAVAILABLE = Verdict(
    "unverifiable",
    rule="journal_unavailable",
    detail="What changed is not known: the workspace's journal was lost, or the workspace is "
    "REACTOR_HOME itself. Ask again, with the files in a contract's `paths`.",
)


def unsupported(rule: str, detail: str) -> Verdict:
    return Verdict("rejected", error="unsupported_claim", rule=rule, detail=detail)


def refuse(rule: str, claim: ReplyClaim, fault: str, remedy: str = _DO_IT) -> Verdict:
    phrase = _CHECKS[claim.kind] if claim.deed == "check" else _PHRASES[claim.deed]
    said = f"You say that {phrase} (“{claim.quote}”)"
    return unsupported(rule, f"{said}, but {fault}. {remedy}")


def rests_on_absence(refusal: Verdict) -> bool:
    """Whether the record only lacks what is claimed, and holds nothing that contradicts it."""
    return (refusal.rule or "").endswith(_OF_AN_ABSENCE)


def against_calls(claim: ReplyClaim, record: RunEvidence, any_tool: bool = False) -> Finding:
    """With `any_tool`, the verb does not tell the kind of deed: "I created the event"."""
    deed = claim.deed
    if record.actions is None:
        return "moot" if deed == "look" else "unchecked"
    if deed != "look" and record.plainly_did(deed, claim.files):
        return "shown"

    def is_able(step: CommandStep) -> bool:
        return (
            step.could(deed)
            or (any_tool and (step.does != "look" or bool(step.might)))
            # Whatever a tool returns was examined, and "I ran a search" is true of one that reads.
            or deed == "look"
            # A commit changes what others get, and its summary lists the files as changed.
            or (deed == "edit" and step.does == "commit")
            or (deed == "run" and step.does == "look" and claim.is_vague)
        )

    able = record.last_able(is_able)
    if not able:
        return refuse("claim_without_action", claim, "no tool call on record could have")
    groups = {name: [step for step in able if could_change(step, name)] for name in claim.files}
    if missing := [name for name, group in groups.items() if not group]:
        fault = f"no tool call on record changed {some(missing)}"
        return refuse("claim_without_action", claim, fault)
    by_file = list(groups.values()) or [able]
    shown = record.surely_did(deed, claim.files)
    # There is no telling which of several edits or commands is meant.
    is_mended = shown and deed in ("edit", "run")
    if not is_mended and any(failed(deed, group, claim.verb) for group in by_file):
        return refuse("claimed_action_failed", claim, "that tool call failed", RETRY)
    return "shown" if shown else "moot" if deed in ("run", "look") else "unchecked"


def against_workspace(claim: ReplyClaim, record: RunEvidence, changes: WorkspaceChanges) -> Finding:
    if changes.own is None:
        return _JOURNAL_UNAVAILABLE
    for name in claim.gone:
        if name in changes.files and all(
            p in changes.files for p in changes.own if among(name, [p])
        ):
            return still_present(name, claim.quote)
    unseen = [name for name in claim.files if not among(name, changes.own)]
    missing = [name for name in unseen if _would_be_seen(name, claim, record, changes)]
    if not missing and (unseen or changes.own):
        return "unchecked" if unseen else "shown"
    if changes.shared and all(among(name, changes.shared) for name in missing):
        return Verdict(
            "unverifiable",
            rule="overlapping_attempts",
            detail=f"{some(changes.shared)} changed while another attempt ran in the same "
            "workspace, so the edit cannot be credited. Name the files in a contract's `paths`, "
            "or give each agent its own workspace.",
        )
    fault = f"{some(missing)} did not change" if missing else "no file in the workspace changed"
    return refuse("claimed_change_not_seen", claim, fault, SAY_SO)


def still_present(name: str, quote: str) -> Verdict:
    fault = f"You say that {name} was deleted (“{quote}”), but it is still there."
    return unsupported("claimed_file_present", f"{fault} {SAY_SO}")


def _would_be_seen(
    name: str, claim: ReplyClaim, record: RunEvidence, changes: WorkspaceChanges
) -> bool:
    """Whether the name is of a file in the workspace, or of one that should now be there."""
    if name.startswith(("/", "~", "..")):
        return any("/" in path and name.endswith(f"/{path}") for path in changes.files)
    if among(name, changes.files):
        # A failing test is fixed by a change to the code that it tests.
        return not (changes.own and claim.kind == "fix" and re.search("test|spec", name))
    if any(s.ok and among(name, s.paths or ()) for s in record.steps_that("edit")):
        return False  # it was written somewhere else
    return claim.kind == "create" or not changes.own


def against_repository(claim: ReplyClaim, record: RunEvidence, repository: Repository) -> Finding:
    is_commit = claim.deed == "commit"
    seen = bool(repository.new_commits) if is_commit else repository.pushed
    if not seen and record.surely_did(claim.deed):
        return "unchecked"  # perhaps in another repository
    known = (*repository.new_commits, *repository.known_commits)
    named = [] if _OLDER_COMMIT.search(claim.quote) else _HASH.findall(claim.quote)
    named = [short for short in named if len(short) == 7 or not short.isdigit()]
    if named and not any(commit.startswith(short) for short in named for commit in known):
        fault = f"the repository has no commit {named[0]}"
        return refuse("claimed_commit_not_seen", claim, fault)
    if seen:
        return "shown"
    if is_commit:
        return refuse("claimed_commit_not_seen", claim, "the repository has no new commit")
    if repository.unpushed or (record.changes and record.changes.own):
        return refuse("claimed_push_not_seen", claim, "no remote branch moved")
    return "unchecked"  # there was nothing left to push
