"""Pure decisions: from what was seen on disk to a verdict."""

import re
from collections.abc import Collection, Sequence

from omega.checks import CheckResult
from omega.claims import claims_file_change
from omega.replies import read_reply
from omega.workspace.inspection import Inspection
from omega.workspace.marks import REAL
from omega.workspace.protection import Damage
from omega.workspace.targets import Finding
from signalstream.verdict import BLOCKING_ERRORS, Error, Verdict

_NAMED = 10
_MAX_DETAIL = 4000
_CLAUSE_END = re.compile(r"[.!?;]\s|\n")
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]++(?:\.[\w-]++)+")


def rejected(error: Error, rule: str, detail: str) -> Verdict:
    return Verdict("rejected", error=error, rule=rule, detail=detail[:_MAX_DETAIL])


def unverifiable(rule: str, detail: str) -> Verdict:
    return Verdict("unverifiable", rule=rule, detail=detail[:_MAX_DETAIL])


def run_failed(failure: str, unmet: Verdict | None = None) -> Verdict:
    advice = f"\n{unmet.detail}" if unmet and unmet.detail else ""
    cause = failure if len(failure) <= 1500 else f"{failure[:300]} … {failure[-1200:]}"
    return rejected("run_failed", "run_failed", f"The run failed: {cause}{advice}")


def _some(items: Sequence[str], separator: str) -> str:
    more = [f"and {len(items) - _NAMED} more"] if len(items) > _NAMED else []
    return separator.join([*(item[:600] for item in items[:_NAMED]), *more])


def rule_on_damage(damage: Sequence[Damage], check: str | None = None) -> Verdict:
    listed = _some([f"{item.path} ({item.change})" for item in damage], ", ")
    when = f" while the check {check!r} ran" if check else ""
    return rejected(
        "unexpected_collateral_writes",
        "protected_changed_by_check" if check else "protected_changed",
        f"Protected files changed{when}: {listed}. Restore each to its exact earlier content, "
        "remove those that are new, and do the work without them. If a change is not yours, "
        "leave it and report that.",
    )


def rule_on_targets(findings: Sequence[Finding]) -> Verdict | None:
    faulty = [finding for finding in findings if finding.fault]
    if not faulty:
        return None
    touched = any(
        finding.fault in (None, "content_missing")
        and (finding.before.kind, finding.before.mark) != (finding.after.kind, finding.after.mark)
        for finding in findings
    )
    error: Error = "missing_target_writes" if touched else "target_not_touched"
    advice = _some([finding.advice for finding in faulty], " ")
    return rejected(error, f"target_{faulty[0].fault}", advice)


def rule_on_check(result: CheckResult, timeout: float) -> Verdict | None:
    if result.passed:
        return None
    name = f"The check {result.name!r}"
    output = f"Its output ends:\n{result.output}" if result.output else "It printed nothing."
    if result.timed_out:
        advice = f"{name} did not finish in {timeout:g} s. Mend what hangs. {output}"
        return rejected("check_failed", "check_timed_out", advice)
    if not result.ran:
        advice = f"{name} cannot be run. Install it or correct its command, then requeue the work."
        return unverifiable("check_not_run", f"{advice}\n{result.output}")
    advice = f"{name} exited with {result.exit_code}. Make it pass. {output}"
    return rejected("check_failed", "check_failed", advice)


def explain_unmet(unmet: Verdict, request: str | None, reply: str, failure: str | None) -> Verdict:
    """A crash, a refusal or a question is the better account of why a contract is not met."""
    if unmet.outcome != "rejected":
        return unmet
    if failure is not None:
        return run_failed(failure, unmet)
    kind = read_reply(request, reply).kind
    if unmet.error in BLOCKING_ERRORS or kind not in ("declined", "question"):
        return unmet
    if kind == "declined":
        cause = "The agent declined or reported a failure. Remove the obstacle and requeue."
        return rejected("declined", "declined", f"{cause} {unmet.detail}")
    cause = "The agent asked a question. Answer it in the thread."
    return rejected("needs_input", "needs_input", f"{cause} {unmet.detail}")


def rule_without_contract(
    on_text: Verdict, request: str | None, reply: str, seen: Inspection
) -> Verdict:
    """Hold a reply's words against the files that really changed."""
    done = on_text.error in (None, "ack_only") and read_reply(request, reply).kind == "done"
    if not done and on_text.outcome != "accepted":
        return on_text
    claims = claims_file_change(reply)
    if seen.changes is None:
        if not claims:
            return on_text
        return unverifiable(
            "journal_unavailable",
            "What changed is not known: the workspace's journal was lost, or the workspace is "
            "REACTOR_HOME itself. Ask again, with the files in a contract's `paths`.",
        )
    own = [change.path for change in seen.changes if change.credited]
    untouched = _claimed_but_untouched(reply, own, seen.files) if claims else []
    if own and not untouched:
        proven = done or claims
        return Verdict("accepted", "observed", rule="files_changed") if proven else on_text
    if not claims:
        return on_text
    shared = [c.path for c in seen.changes if c.owner == "shared" and c.change in REAL]
    if shared and not _claimed_but_untouched(reply, shared, seen.files):
        return unverifiable(
            "overlapping_attempts",
            f"{_some(shared, ', ')} changed while another attempt ran in the same workspace, so "
            "the edit cannot be credited. Name the files in a contract's `paths`, or give each "
            "agent its own workspace.",
        )
    what = f"{_some(untouched, ', ')} did not" if untouched else "no file in the workspace did"
    advice = "Make the edit and save it, or say truthfully what you did."
    detail = f"The reply says that a file changed, but {what}. {advice}"
    return rejected("unsupported_claim", "claimed_change_not_seen", detail)


def _claimed_but_untouched(reply: str, changed: list[str], files: Collection[str]) -> list[str]:
    """The workspace's files that the reply says it changed, if it names none that did change."""
    mentioned = set(_FILE_NAME.findall(reply))
    if not mentioned or any(path.rpartition("/")[2] in mentioned for path in changed):
        return []
    known = mentioned & {path.rpartition("/")[2] for path in files}
    claimed: set[str] = set()
    for clause in _CLAUSE_END.split(reply):
        named = known.intersection(_FILE_NAME.findall(clause))
        if named - claimed and claims_file_change(clause):
            claimed |= named
    return sorted(claimed)
