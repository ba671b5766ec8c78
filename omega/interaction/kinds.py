"""From what a request's clauses do, to its interaction kind."""

from typing import Literal

from omega.interaction.clauses import acts_in
from signalstream.contract import Contract

InteractionKind = Literal[
    "direct_instruction",
    "corrective_feedback",
    "verification_request",
    "analysis_request",
    "mixed_turn",
]


def interaction_kind(
    text: str | None, contract: Contract | None = None, *, after_failure: bool = False
) -> InteractionKind:
    """Pure, and never raises. `after_failure` says that the agent's previous work failed."""
    acts = acts_in(text or "")
    if "complaint" in acts or (after_failure and "again" in acts):
        return "corrective_feedback"
    has_targets = contract is not None and (contract.paths or contract.creates or contract.deletes)
    if "change" in acts or has_targets:
        return "mixed_turn" if acts & {"verify", "analyse"} else "direct_instruction"
    if "analyse" in acts:
        return "analysis_request"
    return "verification_request" if "verify" in acts else "direct_instruction"
