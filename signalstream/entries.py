"""The entries that are not signals: what duty loops and operators write to the log."""

from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from signalstream.signals import Name, Usage

Outcome = Literal["accepted", "rejected", "unverifiable", "unsure"]
Evidence = Literal["text", "structure", "observed", "checked", "attested"]
Error = Literal[
    "empty_answer",
    "ack_only",
    "echo",
    "unsupported_claim",
    "invalid_structured_result",
    "target_not_touched",
    "missing_target_writes",
    "unexpected_collateral_writes",
    "check_failed",
    "missing_call",
    "run_failed",
    "declined",
    "needs_input",
    "unfinished",
    "weakened_tests",
    "stub_only",
    "broken_syntax",
    "gamed_check",
    "lost_content",
    "broken_limit",
    "criterion_unsupported",
    "changes_requested",
]

# Asking again cannot help after these, so they block the work instead of retrying it.
BLOCKING_ERRORS: frozenset[Error] = frozenset({"declined", "needs_input"})

FORMAT_VERSION = 1
MAX_CLAIM = 256
MAX_GOAL_NAME = 100
MAX_DETAIL = 4000
MAX_EDITS = 200

Ending = Literal[
    "answered", "blocked", "delegated", "suppressed", "released", "paused", "limited", "stopped"
]
Route = Literal["sessions_send", "omega_delegate", "sessions_spawn"]
ActionName = Literal[
    "block", "requeue", "delegate", "suppress", "reopen", "accept", "release", "reply"
]
Standing = Literal["holding", "broken", "unverifiable"]
Detail = Annotated[str, Meta(max_length=MAX_DETAIL)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]


class CriterionResult(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str
    result: Literal["met", "unmet", "pointed", "confirmed", "unsupported", "untested"]
    check: str | None = None
    pointers: tuple[str, ...] = ()
    """The lines of the diff that the agent pointed to and that are there, like `a.py:3-9`."""
    detail: str | None = None


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    outcome: Outcome
    evidence: Evidence | None = None
    """The strongest proof; set only when accepted."""
    error: Error | None = None
    """Set only when rejected."""
    rule: str | None = None
    """The stable name of the rule that decided."""
    detail: str | None = None
    """What was wrong and how to mend it, in words meant for the next attempt."""
    receipt: dict[str, Any] | None = None
    """What the validator saw: hashes before and after, exit codes."""
    unchecked: tuple[str, ...] = ()
    """The reply's claims that nothing here could test, in its own words."""
    conditions: tuple[str, ...] = ()
    """The contract's checks that passed, but prove nothing: they passed before the work too."""
    criteria: tuple[CriterionResult, ...] = ()
    """One for each of the contract's, if the work was looked at."""

    def __post_init__(self) -> None:
        if (self.outcome == "accepted") != (self.evidence is not None):
            raise ValueError("a verdict has `evidence` if and only if it is accepted")
        if (self.outcome == "rejected") != (self.error is not None):
            raise ValueError("a verdict has an `error` if and only if it is rejected")


class Diff(msgspec.Struct, omit_defaults=True):
    """What an attempt changed, for its reviewer."""

    digest: Name
    """Of the whole diff, before it was masked or cut. An approval is bound to this."""
    text: str = ""
    is_cut: bool = False
    repository: str | None = None
    """Where the reviewer's checkout comes from: `commit` in it or, with none, its files."""
    commit: Name | None = None
    base: Name | None = None
    """The commit that the diff starts from."""
    is_held: bool = False
    """It waits on its branch, and a duty loop has yet to land it."""


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type", gc=False):
    """The writer fills in `v` and `id`, and keeps the id across retries."""

    v: int = 0
    id: Name = ""
    caller: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9]{1,32}\Z")] | None = None
    """The last token of the subject on which the writer wants to hear the result."""


class DutyEntry(Entry, kw_only=True):
    agent: Name


class Claim(DutyEntry, kw_only=True, tag="claim"):
    """Asks for leases on the head of the agent's queue, or on one obligation in it."""

    holder: Name
    limit: Annotated[int, Meta(ge=1, le=MAX_CLAIM)] = 1
    obligation: Name | None = None
    budget: Annotated[int, Meta(ge=1, lt=2**53)] | None = None
    """The runner's attempts an hour, unless the policy sets the agent's."""
    lease_seconds: Annotated[float, Meta(gt=0, le=10**9)] | None = None
    """A longer first term, up to `attempt_timeout`, for a holder that cannot renew."""
    at_once: bool = False
    """Takes the named obligation even while it is backing off."""
    as_host: bool = False
    """Takes the named obligation though it is only watched: the claimer is its host's hook."""


class AttemptEntry(DutyEntry, kw_only=True):
    obligation: Name
    fence: Count


class Renewal(AttemptEntry, kw_only=True, tag="renewal"):
    """Extends a live lease."""


class Baseline(AttemptEntry, kw_only=True, tag="baseline"):
    """The workspace before the first attempt. The first one logged stands."""

    baseline: dict[str, Any]


class Report(AttemptEntry, kw_only=True, tag="report"):
    """Ends an attempt. An answer travels with its verdict, so neither is ever logged alone."""

    ending: Ending
    text: str | None = None
    verdict: Verdict | None = None
    contract: str | None = None
    """The digest of the contract that the verdict was judged against."""
    reason: str | None = None
    to: Name | None = None
    constraints: Annotated[tuple[Name, ...], Meta(max_length=32)] = ()
    """The learned constraints that were in the attempt's prompt."""
    route: Route | None = None
    route_reason: Name | None = None
    usage: Usage | None = None
    is_uncounted: bool = False
    """Its run was cut off, or gave no cost, so `usage` may be too low."""
    rest_seconds: Annotated[float, Meta(ge=0, le=10**9)] | None = None
    """After a limit, the wait that the provider named."""
    edits: Annotated[list[str], Meta(max_length=MAX_EDITS + 1)] | None = None
    """The files that a stopped attempt left changed; None if that is not known."""
    called_tools: bool = False
    """Set by a host's hook, since it logs no `answered` signal that would show this."""
    diff: Diff | None = None
    """With an accepted verdict, if the contract wants a review."""
    actions: list[dict[str, Any]] | None = None
    """An outline of the run's calls, for people. No rule of the fold reads it."""


class Tick(Entry, kw_only=True, tag="tick"):
    """Moves log time, so that a deadline can fire."""


class PolicyChange(Entry, kw_only=True, tag="policy"):
    rules: int
    """The version of the fold's rules that the policy was written for."""
    policy: dict[str, Any]


class Judgement(Entry, kw_only=True, tag="judgement"):
    """The verdict on an `answered` signal."""

    obligation: Name
    answer: Count
    """The entry number of that signal."""
    contract: str | None = None
    verdict: Verdict


class OperatorAction(Entry, kw_only=True, tag="action"):
    action: ActionName
    obligation: Name
    reason: Annotated[str, Meta(min_length=1)]
    to: Name | None = None
    by: Name | None = None
    answer: Name | None = None
    """The digest of the agent's words that the operator read. Newer ones refuse the action."""
    revision: Count | None = None
    """The obligation's, as the operator saw it. Any other refuses the action."""


def answer_digest(answer: str | None) -> str:
    return blake2b((answer or "").encode(errors="replace"), digest_size=10).hexdigest()


class Pause(Entry, kw_only=True, tag="pause"):
    """Stops an agent's claims or, with `paused` off, lets them go on."""

    agent: Name
    paused: bool
    reason: Annotated[str, Meta(max_length=2000)] = ""
    by: Name | None = None
    revision: Count | None = None
    """That of the agent's pause, as the operator saw it. Any other refuses the entry."""


class RuleChange(Entry, kw_only=True, tag="rule"):
    """Keeps a learned rule out of an agent's prompts or, with `dropped` off, lets it back."""

    agent: Name
    constraint: Name
    dropped: bool
    by: Name | None = None


class NewGoal(Entry, kw_only=True, tag="goal"):
    """Has an agent keep a check passing. The check is a name; its command stays with the loop."""

    goal: Annotated[str, Meta(min_length=1, max_length=MAX_GOAL_NAME)]
    agent: Name
    check: Name
    every_seconds: Annotated[float, Meta(ge=0.01, le=10**8)]
    budget: Annotated[int, Meta(ge=1, le=1000)]
    text: Detail | None = None
    by: Name | None = None


class GoalAction(Entry, kw_only=True, tag="goal_action"):
    action: Literal["pause", "resume", "drop"]
    goal: Name
    reason: Detail = ""
    by: Name | None = None


class GoalFinding(DutyEntry, kw_only=True, tag="finding"):
    """What a goal's check showed, if that is news."""

    goal: Name
    revision: Count
    """The goal's when the check began. Of two loops' findings, only the first still has it."""
    standing: Standing
    detail: Detail | None = None


class Erasure(Entry, kw_only=True, tag="erasure"):
    """Ends a log that was written again without some text. Whoever kept copies drops them."""

    reason: Detail
    by: Name | None = None
    before: Annotated[datetime, Meta(tz=True)]
    """Copies that were made up to then may hold the text."""
    is_by_age: bool = False
    obligations: list[Annotated[str, Meta(pattern=r"\A[0-9a-f]+\Z")]] = []
    signals: list[str] = []
    """The `repeat_key` of each, so that no client sends it again."""


AnyDutyEntry = GoalFinding | Claim | Renewal | Baseline | Report
AnyControlEntry = (
    Tick | PolicyChange | Judgement | OperatorAction | Pause | NewGoal | GoalAction | RuleChange
)
