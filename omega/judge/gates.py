"""The five gates. Work completes only when there is a reason to believe that it was done."""

import re
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from omega.claims import Support, is_tested, shows_deed, weigh_claims
from omega.judge import refusals
from omega.judge.citations import invented_citation
from omega.judge.declarations import as_declared
from omega.judge.endings import declared_ending, quotes_prompt
from omega.judge.figures import invented_figure
from omega.judge.flaws import unasked
from omega.judge.notices import find_notice
from omega.judge.request_terms import Conduct
from omega.judge.required_calls import calls_made, judge_calls, with_credit
from omega.judge.subagents import hidden_failure
from omega.judge.unwrapping import unwrap
from omega.replies import Reading, read_reply
from omega.requests import Request, read_request
from omega.run import Earlier, Run, WorkspaceChanges
from omega.structure import (
    NO_JSON,
    is_all_json,
    is_json_offered,
    judge_masked_structure,
    judge_structure,
)
from signalstream.entries import BLOCKING_ERRORS, Evidence, Verdict
from signalstream.redaction import start_of
from signalstream.signals import Contract

TESTS = "tests"
"""The policy's check that is run when a reply says that the tests pass."""

_NO_CONTRACT = Contract()
_UNFINISHED = frozenset({"ack", "question", "declined", "unfinished", "echo"})
_ECHOED_PROMPT = Reading("echo", "echoed_prompt")
_AS_ASKED = Reading("answer", "left_open_as_asked")
_OUTWEIGHED = Reading("unread", "outweighed")
_JSON = Reading("answer", "json")
_JSON_AND_WORDS = Reading("answer", "json_and_words")
_STEMS = re.compile(r"[a-z_à-ÿа-я]{4,}|[ァ-ヺー]{3,}|(?=([一-鿿가-힣]{2}))").finditer
_NO_CLAIMS = Support()
_NAMES_A_FILE = re.compile(r"\w\.[a-z]{1,4}\b(?![.(])").search


class Work(msgspec.Struct, gc=False):
    """What the workspace shows of the attempt."""

    changes: WorkspaceChanges
    damage: Verdict | None = None
    unmet: Verdict | None = None
    """The refusal, if the contract's targets are not as it demands."""
    targets_changed: bool = False
    defined_checks: Collection[str] = ()
    failed_before: Collection[str] = ()
    """The checks that did not pass with the baseline."""
    checks: dict[str, Verdict | None] = {}
    """Those that have been run since: None for a pass, or else the refusal."""


class Submission(msgspec.Struct, gc=False):
    request: str | None
    run: Run
    """Already unwrapped."""
    contract: Contract | None = None
    earlier: Earlier | None = None
    work: Work | None = None
    reading: Reading | None = None
    """A second judge's, which stands in for the reader's."""
    lists_unchecked: bool = True
    """Whether the verdict quotes the claims that nothing could test."""


class CheckWanted(NamedTuple):
    """Checks cost the most, so each is run only once the verdict hangs on it."""

    name: str


def judge_run(
    request: str | None,
    run: Run,
    contract: Contract | None = None,
    earlier: Earlier | None = None,
    *,
    lists_unchecked: bool = True,
) -> Verdict:
    """The verdict where there is no workspace to look at. Pure, and never raises."""
    bare = unwrap(run, request)
    return decide_on_words(
        Submission(request, bare, contract, earlier, lists_unchecked=lists_unchecked)
    )


def decide_on_words(submission: Submission) -> Verdict:
    verdict = decide(submission)
    assert isinstance(verdict, Verdict), "only a workspace has checks"
    contract = submission.contract
    if contract and verdict.outcome in ("accepted", "unsure") and contract.needs_workspace:
        return refusals.NEEDS_WORKSPACE
    return verdict


def decide(submission: Submission) -> Verdict | CheckWanted:
    """The first gate that fails gives the verdict. A contract can only add to them, or prove."""
    verdict, contract = _pass_gates(submission), submission.contract
    if contract and contract.calls and isinstance(verdict, Verdict):
        return with_credit(verdict, calls_made(contract, submission.run, submission.earlier))
    return verdict


def _pass_gates(submission: Submission) -> Verdict | CheckWanted:
    run, work = submission.run, submission.work
    contract = submission.contract or _NO_CONTRACT
    if work and work.damage:
        return work.damage

    # 1. The run finished.
    if run.ending not in (None, "finished"):
        return _with_unmet(refusals.of_ending(run), work)
    if run.text is None and work is None and not run.actions:
        return refusals.NO_TEXT

    # 2. The words do not say that it is unfinished.
    conduct = Conduct(submission.request, run, work.changes if work else None, submission.earlier)
    reading = _read_as_finished(submission, contract, conduct)
    if not isinstance(reading, Reading):
        return _with_unmet(reading, work) if isinstance(reading, Verdict) else reading

    # 3. Each claim holds.
    support = _NO_CLAIMS if reading is _JSON else _weigh_claims(submission, contract, reading)
    if not isinstance(support, Support):
        return support
    if untrue := support.refusal or _find_invention(submission):
        return _with_unmet(untrue, work)

    # 4. The work is real, and meets the contract.
    if broken := conduct.broken_limit():
        return _with_unmet(broken, work)
    if waived := contract.checks and conduct.waived(contract.checks):
        contract = replace(contract, checks=[c for c in contract.checks if c not in waived])
    if fault := _find_fault(submission, contract, reading) or conduct.dropped_item():
        return fault

    # 5. There is a reason to accept.
    if reading.kind == "unsure":
        return refusals.of_doubt(reading)
    conditions = _conditions(contract, work, reading) if work and contract.checks else ()
    is_checked = work is not None and len(conditions) < len(set(contract.checks))
    verdict = _find_reason(submission, contract, reading, support, is_checked)
    if contract.calls and verdict.evidence not in ("observed", "checked"):
        verdict = _accepted("checked" if is_checked else "observed", "calls_made")
    if verdict.evidence and (support.unchecked or conditions or waived):
        return replace(verdict, unchecked=support.unchecked, conditions=(*conditions, *waived))
    return verdict


def _read_as_finished(
    submission: Submission, contract: Contract, conduct: Conduct
) -> Reading | Verdict | CheckWanted:
    """The reading that the later gates go on with, if this one lets it pass."""
    run, work = submission.run, submission.work
    reading = as_declared(_read(submission, contract), run)
    if isinstance(reading, Verdict):
        return reading
    if reading.kind in (*_UNFINISHED, "unsure") and conduct.excuses(reading):
        reading = _AS_ASKED
    if reading.kind in ("ack", "unsure") and work and not work.unmet:
        # A check that the work made pass outweighs the words.
        for name in (name for name in contract.checks if name in work.failed_before):
            if name not in work.checks:
                return CheckWanted(name)
            if work.checks[name] is None:
                reading = _OUTWEIGHED
                break
    if reading.kind in _UNFINISHED:
        return refusals.of_reading(reading)
    if run.todos and not (conduct.may_stop_early or conduct.may_leave_a_test_failing):
        return _of_todos(run.text or "", run.todos)
    return reading


def _with_unmet(refusal: Verdict, work: Work | None) -> Verdict:
    """One attempt should be enough to learn all that is wrong."""
    if work is None or work.unmet is None or refusal.outcome != "rejected":
        return refusal
    return replace(
        refusal, detail=start_of(f"{refusal.detail}\n{work.unmet.detail}", refusals.MAX_DETAIL)
    )


def _read(submission: Submission, contract: Contract) -> Reading | Verdict:
    request, text = submission.request, submission.run.text or ""
    if "REACTOR " in text or "Reactor] " in text or "Do the work now" in text:
        if declared := declared_ending(text):
            return refusals.of_declared(declared)
        if quotes_prompt(text) and not quotes_prompt(request or ""):
            return _ECHOED_PROMPT
    if contract.wants_json and is_all_json(text):
        return _JSON
    notice = find_notice("json" if contract.wants_json else request or "", text)
    if notice and (notice.kind != "ambiguous" or submission.reading is None):
        return refusals.of_notice(notice)
    earlier = submission.earlier.requests if submission.earlier else ()
    has_changed = bool(submission.work and submission.work.changes.own)
    if submission.reading:
        return submission.reading
    reading = read_reply(request, submission.run, earlier, has_changed_files=has_changed)
    # The reader sees little in a block, so it takes a courtesy beside one for the whole reply.
    if contract.wants_json and reading.kind in ("ack", "unsure") and is_json_offered(text):
        return _JSON_AND_WORDS
    return reading


def _of_todos(text: str, todos: list[str]) -> Verdict:
    if text.rstrip("*_ \n").endswith(("?", "？")):
        return refusals.of_reading(Reading("question", "question_back"))
    # Agents often do their last step, and forget to tick it off.
    said = _stems(text)
    if all(2 * len(_stems(todo) & said) > len(_stems(todo)) for todo in todos):
        return refusals.unsure("todos_unticked")
    return refusals.of_todos(todos)


def _stems(text: str) -> set[str]:
    return {(found[1] or found[0])[:5] for found in _STEMS(text.lower())}


def _weigh_claims(
    submission: Submission, contract: Contract, reading: Reading
) -> Support | CheckWanted:
    work = submission.work
    if work is None and submission.run.actions is None and not submission.lists_unchecked:
        return _NO_CLAIMS  # With no record, a claim can be neither shown nor refused.
    changes = work.changes if work else None
    # The contract's checks will tell whether there was really nothing to change.
    may_be_as_found = reading.kind == "no_change" and bool(work and contract.checks)
    support = weigh_claims(
        submission.request,
        submission.run,
        changes,
        submission.earlier,
        may_be_as_found=may_be_as_found,
    )
    if support.refusal or support.untested is None:
        return support
    if work and TESTS in work.defined_checks:
        if TESTS not in work.checks:
            return CheckWanted(TESTS)
        failure = work.checks[TESTS]
        if failure is None:
            return support
        if failure.outcome == "rejected":
            return Support(refusal=refusals.of_false_test_claim(support.untested, failure))
    unchecked = (*support.unchecked, support.untested)
    return Support(refusal=support.without_check, unchecked=unchecked, shown=support.shown)


def _find_invention(submission: Submission) -> Verdict | None:
    request, run, earlier = submission.request or "", submission.run, submission.earlier
    if run.actions and (
        found := hidden_failure(request, run, earlier) or invented_figure(request, run, earlier)
    ):
        return found
    if submission.work is None:
        return None
    return invented_citation(request, run, submission.work.changes, earlier)


def _find_fault(
    submission: Submission, contract: Contract, reading: Reading
) -> Verdict | CheckWanted | None:
    work = submission.work
    if contract.calls and (owed := judge_calls(contract, submission.run, submission.earlier)):
        return _with_unmet(owed, work)
    if contract.wants_json:
        judge = judge_masked_structure if submission.run.is_masked else judge_structure
        on_json = judge(submission.run.text or "", contract, submission.request)
        if on_json.rule == NO_JSON and reading.kind == "empty":
            on_json = refusals.of_reading(reading)
        if on_json.outcome != "accepted":
            if work and work.unmet and on_json.error not in BLOCKING_ERRORS:
                return replace(work.unmet, detail=f"{work.unmet.detail} {on_json.detail}")
            return on_json
    if work is None:
        return None
    if work.unmet:
        return work.unmet
    if flaws := unasked(work.changes.flaws, submission.request, submission.run.text):
        return refusals.of_flaws(flaws)
    for name in contract.checks:
        if name not in work.checks:
            return CheckWanted(name)
        if failure := work.checks[name]:
            return failure
    return None


def _conditions(contract: Contract, work: Work, reading: Reading) -> tuple[str, ...]:
    """The checks whose passing proves nothing, as they passed over the same files before."""
    if work.changes.own or work.targets_changed or reading.kind == "no_change":
        return ()
    return tuple(name for name in dict.fromkeys(contract.checks) if name not in work.failed_before)


def _find_reason(
    submission: Submission, contract: Contract, reading: Reading, support: Support, is_checked: bool
) -> Verdict:
    work = submission.work
    if work is None:
        if contract.wants_json:
            return _accepted("structure", "json_contract_met")
        verdict = _reason_in_words(submission, reading, support)
        is_on_record = verdict.evidence == "text" and is_tested(submission.run)
        return _accepted("observed", "tests_on_record") if is_on_record else verdict
    has_targets = bool(contract.targets)
    is_unchanged = reading.kind == "no_change" and (is_checked or has_targets)
    if (
        work.targets_changed
        or is_unchanged
        or any(c in work.failed_before for c in contract.checks)
    ):
        verdict = _accepted("observed", "targets_met")
    elif contract.wants_json:
        verdict = _accepted("structure", "json_contract_met")
    else:
        verdict = _reason_in_words(submission, reading, support)
    if verdict.evidence and is_checked:
        return _accepted("checked", "checks_passed")
    return _accepted("observed", "targets_met") if verdict.evidence and has_targets else verdict


class _Grounds(NamedTuple):
    """What a reply that no gate refused might be accepted on."""

    submission: Submission
    reading: Reading
    support: Support
    request: Request
    changes: WorkspaceChanges | None


def _reason_in_words(submission: Submission, reading: Reading, support: Support) -> Verdict:
    """What the request wants decides what meets it: a result, a deed on record, or a report."""
    changes = submission.work.changes if submission.work else None
    if changes is None and submission.run.actions is None:
        return _on_words_alone(reading)
    grounds = _Grounds(submission, reading, support, read_request(submission.request), changes)
    for rule in _REASONS:
        if verdict := rule(grounds):
            return verdict
    return _on_words_alone(reading)


def _ordered_deed(grounds: _Grounds) -> Verdict | None:
    submission, reading, _, request, changes = grounds
    if request.wants != "deed" or not request.deed:
        return None
    is_shown = shows_deed(request.deed, submission.run, changes, submission.earlier)
    if is_shown and (reading.kind != "no_change" or (changes and changes.own)):
        is_observed = changes and (changes.own or request.deed in ("commit", "push"))
        return _accepted("observed" if is_observed else "text", "deed_on_record")
    if is_shown is False and _is_deed_missing(grounds):
        return refusals.unsure("deed_not_on_record")
    return None


def _is_deed_missing(grounds: _Grounds) -> bool:
    """With no workspace, the reader has already weighed the calls. Only a plain order outweighs
    it, and only where it is in doubt."""
    submission, reading, _, request, changes = grounds
    run = submission.run
    is_weighed = not (changes or submission.reading or run.declared) and bool(run.actions)
    is_outweighed = reading.rule == "unsure_statement" and request.is_plain_order
    if is_weighed and not is_outweighed:
        return False
    return reading.kind == "answer" and not _is_done_in_the_reply(submission)


def _any_work(grounds: _Grounds) -> Verdict | None:
    submission, reading, _, request, changes = grounds
    if request.wants == "words" or (request.wants == "deed" and request.deed):
        return None
    if changes and changes.own:
        return _accepted("observed", "files_changed")
    is_shown = reading.kind == "done" and shows_deed(None, submission.run, changes)
    return _accepted("text", "done_with_action") if is_shown else None


def _nothing_to_change(grounds: _Grounds) -> Verdict | None:
    """It looked, and nothing here could check what it found."""
    submission, reading, _, _, changes = grounds
    has_looked = reading.kind == "no_change" and changes is None and submission.run.actions
    return _accepted("text", reading.rule) if has_looked else None


def _claimed_edit(grounds: _Grounds) -> Verdict | None:
    _, reading, support, _, changes = grounds
    is_seen = reading.kind == "answer" and changes and changes.own and "edit" in support.shown
    return _accepted("observed", "files_changed") if is_seen else None


# The first that gives a verdict decides.
_REASONS = (_ordered_deed, _any_work, _nothing_to_change, _claimed_edit)


def _on_words_alone(reading: Reading) -> Verdict:
    if reading.kind == "answer":
        return _accepted("text", reading.rule)
    if reading.kind in ("empty", "done"):
        return refusals.of_reading(reading)
    return refusals.unsure("no_change_unproven" if reading.kind == "no_change" else "unread")


def _is_done_in_the_reply(submission: Submission) -> bool:
    """Asked to fix code that is in no file, an agent can only give it back."""
    request = (submission.request or "").partition("```")[0].partition("\n")[0]
    return "```" in (submission.run.text or "") and not _NAMES_A_FILE(request)


def _accepted(evidence: Evidence, rule: str) -> Verdict:
    return Verdict("accepted", evidence, rule=rule)
