"""An agent's default contract binds the work that duty loops may claim.

Work that is only watched is answered in text, which could never meet a check.
"""

from reactor.fold.ledger import Ledger
from reactor.fold.records import Record
from reactor.obligation import WORK
from reactor.policy.contracts import merge_contracts
from signalstream.signals import Contract


def contract_for(ledger: Ledger, work: Record, requested: Contract | None) -> Contract | None:
    """What holds for this work, if its request demands `requested`."""
    default = ledger.policy.terms(work.agent).contract
    if default is None or not (work.claimable or work.fence or _only_waits(ledger, work)):
        return requested
    return merge_contracts(default, requested)


def bind(ledger: Ledger, work: Record) -> None:
    """Call when work opens and at its first claim: no attempt is measured by two contracts."""
    contract = contract_for(ledger, work, work.contract)
    if contract is not work.contract and work.kind in WORK and contract != work.contract:
        if work.contract is None or not work.contract.needs_workspace:
            work.inherited_baseline = None
        work.contract = contract


def _only_waits(ledger: Ledger, work: Record) -> bool:
    """It will be claimable once the obligations that it awaits have completed."""
    is_for_loops = ledger.policy.sources.get(work.source, "always") == "always"
    return bool(work.awaits) and is_for_loops and not work.too_old
