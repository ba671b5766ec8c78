"""What differs when one history is decided under two policies."""

from collections.abc import Sequence

import msgspec

from reactor.obligation import WORK, Kind, Obligation, State
from reactor.readback.findings import Category, Finding
from reactor.readback.report import Summary
from signalstream.verdict import Evidence


class Standing(msgspec.Struct, gc=False):
    agent: str
    kind: Kind
    state: State
    reason: str | None
    evidence: Evidence | None
    claimable: bool | None
    """None once it has ended."""
    category: Category | None


class Difference(msgspec.Struct, gc=False):
    id: str
    agent: str
    text: str | None
    before: Standing | None
    """None where that policy never opens it."""
    after: Standing | None


class Comparison(msgspec.Struct):
    policy: str
    summary: Summary
    evidence: dict[str, int]
    differences: list[Difference]


def differences(
    before: Sequence[Obligation],
    found_before: Sequence[Finding],
    after: Sequence[Obligation],
    found_after: Sequence[Finding],
) -> list[Difference]:
    """Open work comes first. An id names the same work in every fold, so ids pair them."""
    old, new = _standings(before, found_before), _standings(after, found_after)
    changed = [
        obligation
        for obligation in {o.id: o for o in (*after, *before)}.values()
        if old.get(obligation.id) != new.get(obligation.id)
    ]
    changed.sort(key=lambda o: (o.ended_at is not None, o.kind not in WORK, o.opened_at))
    return [Difference(o.id, o.agent, o.text, old.get(o.id), new.get(o.id)) for o in changed]


def _standings(obligations: Sequence[Obligation], found: Sequence[Finding]) -> dict[str, Standing]:
    categories = {finding.obligation.id: finding.category for finding in found}
    return {
        o.id: Standing(
            o.agent,
            o.kind,
            o.state,
            o.reason,
            o.evidence,
            None if o.ended_at else o.claimable,
            categories.get(o.id),
        )
        for o in obligations
    }
