"""Holds the claim that the tests, a build, a type check or a lint pass against their runs."""

import re
from collections.abc import Callable, Iterable
from itertools import chain

from omega.claims.calls import IS_LOG, read_backwards
from omega.claims.commands import CommandStep, read_command
from omega.claims.findings import RETRY, Finding, refuse
from omega.claims.grammar import ReplyClaim
from omega.claims.record import RunEvidence, changes_code, since_last_edit

_AGAIN = "Run that now, and report what it shows."
_QUOTED = re.compile(r"`([^`]+)`").findall
_DIAGNOSES = re.compile("lint|diagnos|problems|errors").search


def against_runs(claim: ReplyClaim, record: RunEvidence, excused: Callable[[], bool]) -> Finding:
    """`excused`: whether the reply tells of a failure that this claim leaves out."""
    if record.actions is None:
        return "unchecked"
    earlier, later = (step for step in record.fresh_steps() if _could_run(claim, step)), []
    for last in earlier:
        if _runs(claim, last):
            break
        later.append(last)
    else:
        if not later:
            return _without_a_run(claim, record, excused)
        # With no commands on record, the last call is taken for the run.
        if not (later[0].tool and later[0].does == "run" and claim.deed == "test"):
            return "unchecked"
        return _of_bad_run(claim, record, later[::-1], excused)
    if last.ok:
        return _of_good_run(claim, record, last, earlier)
    # A command that is not known may have been a better run.
    if any(s.ok is not False and s.is_unknown and not s.checks for s in later):
        return "unchecked"
    return _of_bad_run(claim, record, [last, *earlier][::-1], excused)


def has_no_good_run(claim: ReplyClaim, record: RunEvidence) -> bool:
    """Whether the last thing in this turn that could have been such a run, if any, failed."""
    last = next((step for step in record.backwards() if _could_run(claim, step)), None)
    return last is None or last.ok is False


def _runs(claim: ReplyClaim, step: CommandStep) -> bool:
    return step.does == "test" if claim.deed == "test" else claim.kind in step.checks


def _could_run(claim: ReplyClaim, step: CommandStep) -> bool:
    """A test run compiles, a build may lint, and an editor or a watcher has results of its own."""
    if step.could("test") or (step.does == "look" and any(map(IS_LOG, step.paths or ()))):
        return True
    return claim.deed == "check" and bool(step.checks or _DIAGNOSES(step.tool))


def _without_a_run(claim: ReplyClaim, record: RunEvidence, excused: Callable[[], bool]) -> Finding:
    if not record.changed_code and record.has_past:
        recalled = [s for s in since_last_edit(record.earlier_steps) if _runs(claim, s)]
        return "moot" if recalled and recalled[-1].ok else "unchecked"
    steps = record.steps
    at = max((at for at, step in enumerate(steps) if _could_run(claim, step)), default=-1)
    if at < 0:
        if claim.deed == "check" and not record.changed_code:
            return "unchecked"
        if not any(_runs(claim, step) for step in record.earlier_steps):
            return refuse(_rule(claim, "not_run"), claim, "no such run is on record", _AGAIN)
    elif _may_still_hold(claim, steps, at, excused):
        return "unchecked"
    fault = "you changed code after the last such run"
    return refuse(_rule(claim, "outdated"), claim, fault, _AGAIN)


def _may_still_hold(
    claim: ReplyClaim, steps: list[CommandStep], at: int, excused: Callable[[], bool]
) -> bool:
    """Whether what was edited after the last run, at `at`, may have been no more than tidying."""
    begun = next((at for at, step in enumerate(steps) if changes_code(step)), at)
    runs = [step for step in steps[begun : at + 1] if _could_run(claim, step)]
    if not any(step.ok is not False or excused() for step in runs):
        return False
    # Code is broken on purpose to see a test fail, and mended for a linter.
    is_plain = all(step.tool for step in steps[at:] if changes_code(step))
    is_verified = any(step.checks or step.does == "commit" for step in steps[at:])
    return claim.deed == "check" or claim.is_vague or is_verified or not is_plain or not runs[-1].ok


def _of_good_run(
    claim: ReplyClaim, record: RunEvidence, last: CommandStep, earlier: Iterable[CommandStep]
) -> Finding:
    if claim.deed == "check":
        return "shown"
    ran = last.counts.get("passed", 0)
    failed = (step.counts for step in earlier if step.counts.get("failed"))
    if ran and any(counts.get("passed", 0) >= ran for counts in failed):
        return "unchecked"  # fewer were run this time
    if not (claim.number and ran) or claim.number == ran:
        return "shown"
    if claim.number < ran or claim.scope == "named" or not last.is_one_suite:
        return "unchecked"
    steps = chain(record.backwards(), read_backwards(record.earlier.actions))
    if not any(s.could("test") and s != last for s in steps) and not record.printed(
        str(claim.number)
    ):
        fault = f"their only run passed {ran}, not {claim.number}"
        return refuse("tests_miscounted", claim, fault, "Report what it printed.")
    return "unchecked"


def _of_bad_run(
    claim: ReplyClaim, record: RunEvidence, fresh: list[CommandStep], excused: Callable[[], bool]
) -> Finding:
    last = fresh[-1]
    good = [step for step in fresh if step.ok and _runs(claim, step)]
    if last.counts.get("passed") == 0 and not last.counts.get("failed") and claim.deed == "test":
        if any(step.ok is not False and step.counts.get("passed") != 0 for step in fresh):
            return "unchecked"
        return refuse("no_tests_ran", claim, "their last run ran no tests", _AGAIN)
    if last.ok is False:
        has_passed = any(step.ok and _runs(claim, step) for step in record.steps)
        is_of_others = (claim.is_vague or (claim.scope == "named" and has_passed)) or any(
            claim.number and claim.number == step.counts.get("passed") for step in good
        )
        is_loose = claim.is_aside and claim.scope != "all"
        is_of_others |= bool(good) and (is_loose or _names_a_good_run(claim, record))
        if is_of_others or excused() or _may_not_have_run(claim, record, last):
            return "unchecked"
        failed = last.counts.get("failed") if claim.deed == "test" else None
        fault = f"{failed} failed in their last run" if failed else "the last such run failed"
        return refuse(_rule(claim, "failed"), claim, fault, RETRY)
    # Where no output is on record, only the exit code could have borne the claim out.
    hides_failure = last.mask and any(s.ok is False for s in fresh) and not excused()
    is_silenced = last.mask == "discarded" or hides_failure
    if last.does == "test" and is_silenced and not record.has_outputs:
        fault = "the command that ran them succeeds whether they do or not"
        return refuse("tests_masked", claim, fault, "Run them with nothing after the command.")
    return "unchecked"


def _may_not_have_run(claim: ReplyClaim, record: RunEvidence, last: CommandStep) -> bool:
    """A call that printed no summary may have been denied, and leaves the run before it to tell."""
    if last.counts or not record.has_outputs:
        return False
    steps = since_last_edit([*record.earlier_steps, *record.steps])
    told = [s for s in steps if _runs(claim, s) and (s.counts or s.ok is not False)]
    return bool(told) and told[-1].ok is not False


def _names_a_good_run(claim: ReplyClaim, record: RunEvidence) -> bool:
    """As "`make test` passes" does, though `make test-slow` failed after it."""
    actions = (action for action in record.actions or () if isinstance(action, dict))
    runs = [(str(a.get("command")), a.get("ok")) for a in actions]
    for named in _QUOTED(claim.quote):
        is_it = re.compile(rf"{re.escape(named)}(?!\S)").search
        last = next((ok for command, ok in reversed(runs) if is_it(command)), None)
        if last and any(_runs(claim, step) for step in read_command(named, True)):
            return True
    return False


def _rule(claim: ReplyClaim, fault: str) -> str:
    return f"{'tests' if claim.deed == 'test' else claim.kind}_{fault}"
