"""Refusals consolidate into rules, which counted outcomes then confirm or retire."""

from collections.abc import Sequence
from math import erf, sqrt
from typing import Literal

import msgspec

from omega.memory.constraints import BY_NAME, RULE_FOR_ERROR, Scope, scopes_of
from signalstream.contract import Contract
from signalstream.verdict import Error

Status = Literal["trial", "confident", "retired", "dropped"]
Counted = Literal["with", "without"]

_FRESH_FOR = 3
_CONFIDENT, _CONFIDENT_AFTER = 0.8, 3
_USELESS, _USELESS_AFTER = 0.5, 8
_LONGEST_TRIAL = 30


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
