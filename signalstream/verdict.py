"""OMEGA's decision on one answer, as the log records it."""

from typing import Any, Literal

import msgspec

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
    "run_failed",
    "declined",
    "needs_input",
    "unfinished",
    "weakened_tests",
    "stub_only",
    "broken_syntax",
]

# Asking again cannot help after these, so they block the work instead of retrying it.
BLOCKING_ERRORS: frozenset[Error] = frozenset({"declined", "needs_input"})


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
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

    def __post_init__(self) -> None:
        if (self.outcome == "accepted") != (self.evidence is not None):
            raise ValueError("a verdict has `evidence` if and only if it is accepted")
        if (self.outcome == "rejected") != (self.error is not None):
            raise ValueError("a verdict has an `error` if and only if it is rejected")
