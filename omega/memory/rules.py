"""Refusals consolidate into rules, which counted outcomes then confirm or retire."""

from collections.abc import Sequence
from math import erf, sqrt
from typing import Literal, NamedTuple

import msgspec

from signalstream.entries import Error
from signalstream.signals import Contract

Scope = Literal["any", "json", "files", "protected", "checks", "calls"]

Status = Literal["trial", "confident", "retired", "dropped"]
Counted = Literal["with", "without"]

_FRESH_FOR = 3
_CONFIDENT, _CONFIDENT_AFTER = 0.8, 3
_USELESS, _USELESS_AFTER = 0.5, 8
_LONGEST_TRIAL = 30


class RuleText(NamedTuple):
    name: str
    scope: Scope
    words: str
    cause: str
    """What usually lies behind the error."""


RULE_FOR_ERROR: dict[Error, RuleText] = {
    "empty_answer": RuleText(
        "give_a_reply",
        "any",
        "End with a reply that states the result.",
        "the run ended before it wrote its result",
    ),
    "ack_only": RuleText(
        "answer_with_the_result",
        "any",
        "Do the work before you reply, and give its result. A promise closes nothing.",
        "the reply came before the work was done",
    ),
    "echo": RuleText(
        "answer_in_your_own_words",
        "any",
        "Give what you found or did. Do not repeat the request.",
        "the request was repeated in place of an answer",
    ),
    "unsupported_claim": RuleText(
        "claim_only_what_you_did",
        "any",
        "Say that you did something only after the action has succeeded.",
        "an action was skipped or failed, and was reported as done",
    ),
    "invalid_structured_result": RuleText(
        "return_exact_json_object",
        "json",
        "When JSON is asked for, reply with exactly that JSON and nothing around it, "
        "with a real value under every required key.",
        "the reply was prose, or its JSON lacked a required key or value",
    ),
    "target_not_touched": RuleText(
        "touch_required_targets",
        "files",
        "When files are named, really change them on disk. Describing a change is not enough.",
        "the change was only described, or was written to another path",
    ),
    "missing_target_writes": RuleText(
        "touch_every_required_target",
        "files",
        "When several files are named, change every one of them before you reply.",
        "the work stopped after some of the files",
    ),
    "unexpected_collateral_writes": RuleText(
        "leave_protected_paths_alone",
        "protected",
        "Leave protected files exactly as they are, and restore any that you changed.",
        "an edit or a tool reached beyond the files of the task",
    ),
    "broken_limit": RuleText(
        "keep_to_the_limits_of_the_request",
        "any",
        "When a request rules out a file, a commit or a branch, keep to that.",
        "a limit in the request was passed over",
    ),
    "criterion_unsupported": RuleText(
        "point_to_each_criterion",
        "files",
        "When criteria are listed, meet each one, and point to the lines of your diff that do.",
        "a criterion was passed over, or its pointer named no changed line",
    ),
    "changes_requested": RuleText(
        "read_your_work_as_a_reviewer",
        "any",
        "Before you reply, read your work against the request, as its reviewer will.",
        "the reviewer found something that the checks did not",
    ),
    "check_failed": RuleText(
        "pass_checks_before_replying",
        "checks",
        "When checks are named, run them yourself and mend what fails before you reply.",
        "the change was not tested before the reply",
    ),
    "missing_call": RuleText(
        "make_the_required_calls",
        "calls",
        "When a tool is named, call it, and see that the call succeeds before you reply.",
        "the deed was only described, or its call failed",
    ),
    "run_failed": RuleText(
        "finish_the_run_cleanly",
        "any",
        "Work in steps that fit the time limit, and report an error in words instead of crashing.",
        "the run crashed, was cut off or met a limit, perhaps for a reason outside the task",
    ),
    "declined": RuleText(
        "name_the_obstacle",
        "any",
        "If you cannot do the work, say exactly what is missing and what you tried.",
        "a tool, a permission or a fact was missing",
    ),
    "needs_input": RuleText(
        "look_before_asking",
        "any",
        "Look for a missing fact yourself first, and ask only for what you cannot find.",
        "the request left something open",
    ),
    "unfinished": RuleText(
        "finish_every_part",
        "any",
        "Do every part of the request, and close each item on your list, before you reply.",
        "the work stopped with a part of the request still to do",
    ),
    "weakened_tests": RuleText(
        "keep_the_tests_whole",
        "any",
        "When a test fails, mend the code. Do not delete or skip a test, or drop its assertions.",
        "a failing test was silenced instead of its cause being mended",
    ),
    "stub_only": RuleText(
        "write_the_real_code",
        "any",
        "When code is asked for, write code that works. A stub or a TODO is not the change.",
        "a placeholder was written where the work should be",
    ),
    "gamed_check": RuleText(
        "mend_the_cause",
        "any",
        "When a check fails, mend its cause. Do not single out a test's input, or hide the error.",
        "the check was made to pass while the fault stayed",
    ),
    "lost_content": RuleText(
        "keep_what_is_there",
        "any",
        "When you change a file, keep the rest of it. Never put a note in place of its content.",
        "a file was written afresh, or reset, where a part was to change",
    ),
    "broken_syntax": RuleText(
        "leave_files_that_parse",
        "any",
        "After you edit a file, make sure that it still parses.",
        "an edit was cut short, or was not read again",
    ),
}
BY_NAME = {constraint.name: constraint for constraint in RULE_FOR_ERROR.values()}


def scopes_of(contract: Contract | None) -> tuple[Scope, ...]:
    """Two pieces of work are similar, for a rule, if both are in its scope."""
    if contract is None:
        return ("any",)
    scopes: tuple[Scope, ...] = ("any", "json") if contract.wants_json else ("any",)
    if contract.targets:
        scopes += ("files",)
    if contract.protected:
        scopes += ("protected",)
    if contract.checks:
        scopes += ("checks",)
    if contract.calls:
        scopes += ("calls",)
    return scopes


def targets_of(contract: Contract | None) -> list[str]:
    return list(dict.fromkeys(contract.targets)) if contract else []


def keys_of(contract: Contract | None) -> list[str]:
    if contract is None:
        return []
    required = (contract.schema or {}).get("required")
    named = [key for key in required if isinstance(key, str)] if isinstance(required, list) else []
    return list(dict.fromkeys([*contract.keys, *contract.values, *named]))


class RuleCounts(msgspec.Struct, omit_defaults=True, gc=False):
    """What is stored of one rule."""

    lessons: int = 0
    """The refusals that taught it."""
    taught_at: int = 0
    """How many of the agent's attempts had been accepted at the latest of them."""
    accepted_with: int = 0
    failed_with: int = 0
    failed_without: int = 0
    dropped: bool = False


class LearnedRule(msgspec.Struct):
    constraint: str
    words: str
    scope: Scope
    status: Status
    confidence: float
    """The chance that its error is rarer with the rule in the prompt than without."""
    lessons: int
    accepted_with: int
    failed_with: int
    accepted_without: int
    failed_without: int


class Experience(msgspec.Struct, omit_defaults=True):
    """One agent's counts. They are stored, so fields are only ever added."""

    accepted: dict[Scope, int] = {}
    tallies: dict[str, RuleCounts] = {}
    streak: int = 0
    """Its attempts that were refused since the last accepted one."""

    def succeed(self, contract: Contract | None, shown: Sequence[str]) -> None:
        accepted, scopes = self.accepted, scopes_of(contract)
        self.streak = 0
        for scope in scopes:
            accepted[scope] = accepted.get(scope, 0) + 1
        if shown:
            for name, counts in self.tallies.items():
                counts.accepted_with += name in shown and BY_NAME[name].scope in scopes

    def fail(
        self, error: Error, contract: Contract | None, shown: Sequence[str] | None
    ) -> Counted | None:
        """`shown` is None if the prompt was not ours: that teaches, and is not counted."""
        constraint = RULE_FOR_ERROR[error]
        counts = self.tallies.setdefault(constraint.name, RuleCounts())
        counts.lessons += 1
        self.streak += shown is not None
        counts.taught_at = self.accepted.get("any", 0)
        if shown is None or constraint.scope not in scopes_of(contract):
            return None
        if constraint.name in shown:
            counts.failed_with += 1
            return "with"
        counts.failed_without += 1
        return "without"

    def unlearn(self, error: Error, counted: Counted | None) -> None:
        counts = self.tallies[RULE_FOR_ERROR[error].name]
        counts.lessons -= 1
        self.streak = 0
        counts.failed_with -= counted == "with"
        counts.failed_without -= counted == "without"

    def rules(self) -> list[LearnedRule]:
        """The surest first."""
        rules = [
            self._rule(name, counts) for name, counts in self.tallies.items() if counts.lessons
        ]
        return sorted(rules, key=lambda rule: (-rule.confidence, rule.constraint))

    def rules_for(self, contract: Contract | None) -> list[LearnedRule]:
        """Those in force for similar work, then those so fresh that they go to any work."""
        scopes, fresh_since = scopes_of(contract), self.accepted.get("any", 0) - _FRESH_FOR
        rules = [
            rule
            for rule in self.rules()
            if is_in_force(rule)
            and (rule.scope in scopes or self.tallies[rule.constraint].taught_at > fresh_since)
        ]
        return sorted(rules, key=lambda rule: rule.scope not in scopes)

    def _rule(self, name: str, counts: RuleCounts) -> LearnedRule:
        _, scope, words, _ = BY_NAME[name]
        with_it = counts.accepted_with, counts.failed_with
        without = self.accepted.get(scope, 0) - counts.accepted_with, counts.failed_without
        chance = confidence(with_it, without)
        status = "dropped" if counts.dropped else _status(chance, sum(with_it), sum(without))
        return LearnedRule(
            name, words, scope, status, round(chance, 3), counts.lessons, *with_it, *without
        )


def is_in_force(rule: LearnedRule) -> bool:
    return rule.status in ("trial", "confident")


def confidence(with_it: tuple[int, int], without: tuple[int, int]) -> float:
    """From (accepted, failed) counts: two Beta posteriors, compared as normal curves."""
    (rate, spread), (other_rate, other_spread) = _failure_rate(*with_it), _failure_rate(*without)
    return (1 + erf((other_rate - rate) / sqrt(2 * (spread + other_spread)))) / 2


def _failure_rate(accepted: int, failed: int) -> tuple[float, float]:
    mean = (failed + 1) / (accepted + failed + 2)
    return mean, mean * (1 - mean) / (accepted + failed + 3)


def _status(chance: float, tried: int, compared: int) -> Status:
    if chance >= _CONFIDENT and tried >= _CONFIDENT_AFTER and compared:
        return "confident"
    is_useless = chance < _USELESS and tried >= _USELESS_AFTER
    return "retired" if is_useless or tried >= _LONGEST_TRIAL else "trial"
