"""How well each agent follows through."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

import msgspec

from reactor.obligation import WORK, Obligation
from reactor.readback.findings import BY_ERROR, Finding
from reactor.readback.pasts import PastEvents
from signalstream.verdict import Evidence

# The agent can do nothing about these, so they do not count against it.
_EXCUSED = ("undeliverable", "needs_input", "interrupted")


class Score(msgspec.Struct, kw_only=True):
    agent: str
    completed: int
    missed: int
    """Open problems that are the agent's to mend."""
    pending: int
    """Its other open work."""
    unsure: int
    """Those of `pending` that need a look."""
    suppressed: int
    follow_through: float | None
    """completed / (completed + missed)."""
    ack_to_answer_seconds: float | None
    """The median, over completed work that was acked first."""
    rejected_claims: int
    mended_claims: int
    """Those of `rejected_claims` whose work was completed later."""
    rejections: dict[str, int]
    """Every rejected reply, by error."""
    evidence: dict[str, int]


def grades(counts: Mapping[Evidence | None, int]) -> dict[str, int]:
    return {grade: counts[grade] for grade in get_args(Evidence) if counts.get(grade)}


def evidence_of(obligations: Iterable[Obligation]) -> dict[str, int]:
    return grades(Counter(o.evidence for o in obligations))


def latest_work(obligations: Sequence[Obligation]) -> list[Obligation]:
    """Work that was reopened counts once, as its latest round."""
    undone = {o.parent for o in obligations if o.kind == "reopened"}
    return [o for o in obligations if o.kind in WORK and o.id not in undone]


def score(
    obligations: Sequence[Obligation], findings: Sequence[Finding], pasts: Mapping[str, PastEvents]
) -> list[Score]:
    """Those with the most missed work come first."""
    missed = {f.obligation.id for f in findings if f.is_problem and f.category not in _EXCUSED}
    by_agent = defaultdict(list)
    for work in obligations:
        if work.kind in WORK:
            by_agent[work.agent].append(work)
    scores = [_score(agent, works, missed, pasts) for agent, works in by_agent.items()]
    return sorted(scores, key=lambda s: (-s.missed, s.follow_through or 0, s.agent))


def _score(
    agent: str, rounds: list[Obligation], missed_ids: set[str], pasts: Mapping[str, PastEvents]
) -> Score:
    works = latest_work(rounds)
    done = [work for work in works if work.state == "completed"]
    missed = sum(work.id in missed_ids for work in works)
    suppressed = sum(work.state == "suppressed" for work in works)
    waits = sorted(
        (work.answered_at - work.acked_at).total_seconds()
        for work in done
        if work.acked_at and work.answered_at and work.acked_at <= work.answered_at
    )
    rejections, middle = _rejections(rounds, pasts), len(waits) // 2
    return Score(
        agent=agent,
        completed=len(done),
        missed=missed,
        pending=len(works) - len(done) - missed - suppressed,
        unsure=sum(work.needs_a_look for work in works),
        suppressed=suppressed,
        follow_through=len(done) / (len(done) + missed) if done or missed else None,
        ack_to_answer_seconds=(waits[middle] + waits[~middle]) / 2 if waits else None,
        rejected_claims=_claims(rejections),
        mended_claims=_claims(_rejections(done, pasts)),
        rejections=dict(rejections),
        evidence=evidence_of(done),
    )


def _rejections(works: list[Obligation], pasts: Mapping[str, PastEvents]) -> Counter[str]:
    return Counter(error for w in works if w.id in pasts for error in pasts[w.id].rejections)


def _claims(rejections: Counter[str]) -> int:
    """Replies that were put forward as the result: no promise, refusal, question or crash."""
    claims = ("unsupported", "unsound", "rejected")
    return sum(count for error, count in rejections.items() if BY_ERROR.get(error) in claims)
