"""One verdict on work in a workspace: the judge is shown the files, and its checks are run."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from omega.checks import Check, CheckResult
from omega.judge import (
    CheckWanted,
    SecondJudge,
    Submission,
    Work,
    conversation,
    decide,
    is_close_call,
)
from omega.judge.criteria import judge_criteria, with_criteria, without_pointers
from omega.judge.flaws import unasked
from omega.judge.request_terms import terms_of
from omega.judge.second_judge import hear
from omega.run import Run
from omega.terms import read_terms
from omega.workspace import earlier_checks, rulings
from omega.workspace.check_runs import run_all_in, run_in
from omega.workspace.diffs import diff_in_place
from omega.workspace.inspection import Inspection, Inspector
from omega.workspace.outcomes import record_acceptance, record_refusal
from omega.workspace.paths import Unverifiable
from omega.workspace.receipt import write_receipt
from signalstream.entries import Diff, Verdict
from signalstream.signals import Contract, check_of

_NO_DIFF = (
    "The contract's criteria or reviewer need a diff, and no record of this workspace's changes "
    "was kept. Give the agent a project's folder as its workspace, then requeue the work."
)


class AttemptJudging:
    """Of an attempt, which is held to all of its contract."""

    def __init__(
        self, submission: Submission, inspector: Inspector, checks: Mapping[str, Check]
    ) -> None:
        self._submission, self._inspector, self._checks = submission, inspector, checks
        self._seen = Inspection()
        self._results: list[CheckResult] = []

    async def verdict(
        self,
        failed_before: Sequence[str],
        second_judge: SecondJudge | None,
        on_diff: Callable[[Diff], None] | None,
    ) -> Verdict:
        submission, run = self._submission, self._submission.run
        await self._inspect(failed_before)
        verdict, heard = await self._decide(submission), {}
        if second_judge and is_close_call(verdict):
            opinion = await second_judge(submission.request, submission.run)
            heard = hear(opinion, submission, verdict)
            verdict = await self._decide(submission)
        verdict = await self._settle(verdict)
        if contract := submission.contract:
            wants_diff = contract.wants_pointers or contract.review
            if verdict.evidence and wants_diff and self._seen.changes is None:
                raise Unverifiable(_NO_DIFF, "no_diff")
            if contract.criteria:
                verdict = await self._with_criteria(verdict, contract, run)
            if contract.review and on_diff:
                on_diff(diff_in_place(self._inspector.store.root, self._seen.diffs))
        await self._record(verdict, run)
        receipt = write_receipt(self._seen, self._results)
        return replace(verdict, receipt=receipt | (verdict.receipt or {}) | heard)

    async def _inspect(self, failed_before: Sequence[str]) -> None:
        submission, run = self._submission, self._submission.run
        submission.run = replace(run, text=without_pointers(submission.contract, run.text))
        self._seen = seen = await asyncio.to_thread(
            self._inspector.inspect, submission.request, run.text, run.actions
        )
        if seen.discarded:
            terms = terms_of(submission.request, submission.earlier)
            seen.discarded = [each for each in seen.discarded if not each.is_allowed_by(terms)]
        self._excuse()
        submission.work = Work(
            seen.summary,
            damage=self._rule_on_damage(),
            unmet=rulings.rule_on_targets(seen.findings),
            targets_changed=any(map(rulings.has_changed, seen.findings)),
            defined_checks=self._checks,
            failed_before=failed_before,
        )

    def _excuse(self) -> None:
        """Takes out of the inspection what is not to be held against the work."""

    async def _decide(self, submission: Submission) -> Verdict:
        """Runs each check that the judge asks for."""
        work, seen = submission.work, self._seen
        assert work is not None
        while isinstance(step := decide(submission), CheckWanted):
            if altered := seen.altered_checks.get(step.name):
                work.checks[step.name] = rulings.rule_on_altered_check(step.name, altered)
                continue
            check = self._checks[step.name]
            self._results.append(result := await run_in(self._inspector.store, step.name, check))
            work.checks[step.name] = rulings.rule_on_check(result, check.timeout)
            seen.damage = await asyncio.to_thread(self._inspector.inspect_after_check)
            await self._after_check(submission, work, result)
            work.damage = self._rule_on_damage(step.name)
        return step

    async def _after_check(self, submission: Submission, work: Work, result: CheckResult) -> None:
        """May change what the check counts for."""

    async def _settle(self, verdict: Verdict) -> Verdict:
        return rulings.with_leftovers(verdict, self._seen.leftovers, may_refuse=True)

    async def _with_criteria(self, verdict: Verdict, contract: Contract, run: Run) -> Verdict:
        """The gates stop at the first fault, but each criterion is owed a result of its own."""
        work, store = self._submission.work, self._inspector.store
        assert work is not None
        if run.ending in (None, "finished") and not work.damage:
            names = [n for n in map(check_of, contract.criteria) if n and n not in work.checks]
            for result in await run_all_in(store, names, self._checks):
                self._results.append(result)
                timeout = self._checks[result.name].timeout
                work.checks[result.name] = rulings.rule_on_check(result, timeout)
        diffs = self._seen.diffs
        found = judge_criteria(contract, run.text or "", work.checks, diffs, str(store.root))
        return with_criteria(verdict, contract, found)

    async def _record(self, verdict: Verdict, run: Run) -> None:
        if verdict.outcome == "accepted":
            await asyncio.to_thread(record_acceptance, self._inspector, self._seen)
            return
        flaws = unasked(self._seen.flaws, self._submission.request, run.text)
        if flaws or verdict.error:
            await asyncio.to_thread(record_refusal, self._inspector, self._seen, flaws)

    def _rule_on_damage(self, check: str | None = None) -> Verdict | None:
        if self._seen.damage:
            return rulings.rule_on_damage(self._seen.damage, check)
        return rulings.rule_on_discarded(self._seen.discarded) if self._seen.discarded else None


class ConversationJudging(AttemptJudging):
    """Of a turn for which a person waits, under a contract that was not written for it."""

    def __init__(
        self,
        submission: Submission,
        inspector: Inspector,
        checks: Mapping[str, Check],
        leeway: conversation.Leeway,
    ) -> None:
        super().__init__(submission, inspector, checks)
        self._leeway, self._messages = leeway, leeway.messages(submission)

    def _excuse(self) -> None:
        submission, seen = self._submission, self._seen
        for terms in map(read_terms, self._leeway.earlier if seen.discarded else ()):
            seen.discarded = [each for each in seen.discarded if not each.is_allowed_by(terms)]
        self._excuse_damage()
        reply = submission.run.text or ""
        seen.flaws = conversation.unasked_flaws(seen.flaws, self._messages, reply)
        submission.reading = conversation.settled_reading(submission, seen.summary)
        if not conversation.is_bound(submission.request, submission.run, seen.summary):
            submission.contract, seen.findings = None, []

    def _excuse_damage(self) -> None:
        self._seen.damage = [
            item
            for item in self._seen.damage
            if not conversation.is_asked_change(
                item.path,
                self._messages,
                is_new=item.change == "created",
                decides=bool(item.decides),
            )
        ]

    async def _after_check(self, submission: Submission, work: Work, result: CheckResult) -> None:
        name, contract, store = result.name, submission.contract, self._inspector.store
        settings = {item.path for item in self._seen.damage if item.decides == name}
        self._excuse_damage()
        await asyncio.to_thread(earlier_checks.remember, store, self._checks[name], result)
        failure = work.checks[name]
        if not (failure and failure.error and contract and name in contract.checks):
            return
        if blame := await self._blame(failure, result, settings):
            work.checks[name] = blame
        else:
            others = [other for other in contract.checks if other != name]
            submission.contract = replace(contract, checks=others)

    async def _blame(
        self, failure: Verdict, result: CheckResult, settings: set[str]
    ) -> Verdict | None:
        """What a failed check counts against the turn; None if nothing.

        `settings` are the changed files that decide how it runs.
        """
        submission, inspector = self._submission, self._inspector
        assert submission.work is not None
        name, reply = result.name, submission.run.text or ""
        if conversation.says_it_passes(name, submission):
            return failure
        if conversation.wants_it_failing(name, submission, self._messages):
            return None
        if conversation.orders_a_pass(result, submission.request or ""):
            return conversation.as_told(failure, reply)
        store, check = inspector.store, self._checks[name]
        before = await earlier_checks.result_before(store, inspector.baseline, check, result)
        blame = conversation.rule_on_failure(failure, result, before, reply)
        # A stricter setting may only have brought old faults to light.
        if blame and settings and settings.issuperset(submission.work.changes.own or ()):
            return conversation.rule_on_failure(failure, result, None, reply)
        return blame

    async def _settle(self, verdict: Verdict) -> Verdict:
        verdict = await self._look_past(verdict)
        # The person has been told of the earlier refusal, and may have let it stand.
        return rulings.with_leftovers(verdict, self._seen.leftovers, may_refuse=False)

    async def _look_past(self, first: Verdict) -> Verdict:
        """No doubt and no rule that is off hides a later gate's refusal."""
        is_open = first.outcome == "unsure" or first.error in self._leeway.off
        if not is_open and first.error != "unfinished":
            return first
        verdict, rest = first, self._submission
        while past := conversation.looking_past(rest, verdict):
            verdict = await self._decide(rest := past)
            if verdict.error and verdict.error not in self._leeway.off | conversation.OF_WORDS:
                # To own up to one failure does not excuse a new one that the reply leaves out.
                return verdict if is_open or verdict.rule == "new_failure" else first
        return first

    async def _record(self, verdict: Verdict, run: Run) -> None:
        if verdict.outcome == "accepted" or verdict.error not in self._leeway.off:
            await super()._record(verdict, run)
