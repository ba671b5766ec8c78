"""`omega_reason`: a short plan for one attempt, made with no model call."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from omega.memory.episode import Recalled
from omega.memory.rules import RULE_FOR_ERROR, LearnedRule
from signalstream.entries import Error

BUDGET = 2000
_MOST_CONSTRAINTS = 6


class Plan(msgspec.Struct, omit_defaults=True, gc=False):
    constraints: list[str] = []
    """The names of those that `steps` states."""
    steps: list[str] = []
    """Our own words, and nobody else's."""
    recalled: list[str] = []
    """These quote senders and validators, so a prompt must fence them off."""


def omega_reason(
    refusals: Sequence[Error],
    streak: int,
    rules: Sequence[LearnedRule],
    recalled: Sequence[Recalled],
    budget: int = BUDGET,
) -> Plan | None:
    """From this work's refusals and the agent's streak, rules and episodes. None if all is well.

    The plan's lines hold at most `budget` characters, and the least useful are left out first.
    """
    plan, room = Plan(), budget

    def fits(lines: list[str], line: str) -> bool:
        nonlocal room
        if len(line) > room:
            return False
        room -= len(line)
        lines.append(line)
        return True

    for rule in rules[:_MOST_CONSTRAINTS]:
        if fits(plan.steps, f"{rule.constraint}: {rule.words}"):
            plan.constraints.append(rule.constraint)
    for cause in _causes(refusals, recalled):
        fits(plan.steps, cause)
    if streak > max(len(refusals), 1):
        fits(plan.steps, f"Your last {streak:,} attempts were all refused. Check before you reply.")
    for found in recalled:
        fits(plan.recalled, _told(found))
    return plan if plan.steps or plan.recalled else None


def _causes(refusals: Sequence[Error], recalled: Sequence[Recalled]) -> list[str]:
    own, similar = Counter(reversed(refusals)), Counter[Error]()
    for found in recalled:
        similar[found.episode.error] += found.times
    lines = [_cause("This work", error, times) for error, times in own.most_common(2)]
    if refusals and own[refusals[-1]] > 1:
        lines.append("The same error came back, so change your approach.")
    others = [(error, times) for error, times in similar.most_common() if error not in own]
    return lines + [_cause("Similar work", error, times) for error, times in others[:2]]


def _cause(subject: str, error: Error, times: int) -> str:
    cause = RULE_FOR_ERROR[error].cause
    return f"{subject} was refused as {error} {_times(times)}. Likely cause: {cause}."


def _told(found: Recalled) -> str:
    episode = found.episode
    ending = "later accepted" if episode.ending == "mended" else "not accepted since"
    head = f"{episode.at:%Y-%m-%d}, {_times(found.times)}, {episode.error}, {ending}"
    why = f" | Refused because: {episode.detail}" if episode.detail else ""
    return f"{head} | Task: {episode.task}{why}"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"
