"""The route of an attempt: a pure function of the request, its contract and its failures."""

from posixpath import normpath
from typing import NamedTuple

from omega.requests import interaction_kind
from signalstream.entries import Route
from signalstream.signals import Contract

FAILURES_BEFORE_ISOLATION = 2

_PLACES = {
    "sessions_send": "in the agent's own session",
    "omega_delegate": "in the agent's own session, held to what the request demands",
    "sessions_spawn": "in a new session",
}
_ADVICE = {
    "repeated_failure": "Two or more attempts have failed, so this one starts afresh.",
    "corrective_feedback": "The request corrects earlier work, and wants it put right.",
    "verification_request": "The request wants something checked, and the finding stated.",
    "analysis_request": "The request wants an explanation, with its grounds.",
    "mixed_turn": "The request wants both a change and a finding.",
}
REASONS = _ADVICE | {
    "several_targets": "Several files must change together.",
    "contract": "The request has a contract.",
    "earlier_failure": "An earlier attempt failed.",
    "direct_instruction": "The request is a plain instruction with no contract.",
    "approval": "A review runs in a new conversation, apart from the work.",
    "own_session": "The agent claimed the work from its own session.",
    "not_copied": "This work cannot be done in a worktree, so it runs in the workspace itself.",
}


class Routing(NamedTuple):
    route: Route
    reason: str
    """A key of REASONS."""

    @property
    def says(self) -> str:
        return f"{self.route} ({self.reason}). {REASONS.get(self.reason, '')}".strip()

    @property
    def in_words(self) -> str:
        return f"{_PLACES.get(self.route, self.route)}. {REASONS.get(self.reason, '')}".strip()

    @property
    def advice(self) -> str:
        """The reason, where it tells the agent something that its prompt does not."""
        return _ADVICE.get(self.reason, "")


OWN_SESSION = Routing("sessions_send", "own_session")
IN_PLACE = "not_copied"
_BY_CONTRACT = Routing("omega_delegate", "contract")
_NO_CONTRACT = Contract()


def choose_route(
    text: str | None, contract: Contract | None, failures: int = 0, isolation: bool = True
) -> Routing:
    """The first rule that fits. The text is read last, because that costs the most."""
    if isolation and failures >= FAILURES_BEFORE_ISOLATION:
        return Routing("sessions_spawn", "repeated_failure")
    if contract is not None and (contract.keys or contract != _NO_CONTRACT):
        on_files = contract.paths or contract.creates or contract.deletes or contract.contains
        if on_files and isolation and len(set(map(normpath, contract.targets))) > 1:
            return Routing("sessions_spawn", "several_targets")
        return _BY_CONTRACT
    if failures:
        return Routing("omega_delegate", "earlier_failure")
    kind = interaction_kind(text)
    return Routing("sessions_send" if kind == "direct_instruction" else "omega_delegate", kind)
