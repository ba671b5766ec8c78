"""What verdicts teach an agent, and an operator's say in it."""

from collections.abc import Sequence

from omega.memory.rules import Experience
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record, Result, TaughtRule
from reactor.fold.transitions import Refused
from reactor.obligation import was_interrupted
from signalstream.entries import RuleChange, Verdict

_KEPT = 32
_DETAIL = 300


def learn(ledger: Ledger, record: Record, verdict: Verdict, shown: Sequence[str] | None) -> None:
    """`shown` names the constraints in the attempt's prompt; None if there was no attempt."""
    experience = ledger.experience.get(record.agent)
    if experience is None:
        experience = ledger.experience[record.agent] = Experience()
    if verdict.evidence:
        experience.succeed(record.contract, shown or ())
    elif verdict.error == "needs_input" and ledger.rules > 2:
        return  # asking is no fault
    elif verdict.error and not was_interrupted(verdict):
        counted = experience.fail(verdict.error, record.contract, shown)
        detail = verdict.detail or ""
        if len(detail) > _DETAIL:
            # Between words, since half a secret would no longer be recognised and masked.
            detail = detail[:_DETAIL].rpartition(" ")[0]
        earlier = (
            TaughtRule(taught.error, taught.counted) for taught in record.lessons[1 - _KEPT :]
        )
        record.lessons = (*earlier, TaughtRule(verdict.error, counted, detail))


def overrule(ledger: Ledger, record: Record) -> None:
    """The refusal was wrong, and so were this work's earlier ones for the same error."""
    error = record.verdict.error if record.verdict else None
    for taught in record.lessons:
        if taught.error == error:
            ledger.experience[record.agent].unlearn(taught.error, taught.counted)


def change_rule(ledger: Ledger, entry: RuleChange) -> Result:
    experience = ledger.experience.get(entry.agent)
    counts = experience.tallies.get(entry.constraint) if experience else None
    if counts is None or not counts.lessons:
        raise Refused("unknown_rule")
    counts.dropped = entry.dropped
    return Result()
