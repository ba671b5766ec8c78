"""What verdicts teach an agent, and an operator's say in it."""

from collections.abc import Sequence

from omega.memory.rules import Experience
from reactor.fold.ledger import Ledger
from reactor.fold.records import Lesson, Record, Result
from reactor.fold.refusals import Refused
from reactor.obligation import was_interrupted
from signalstream.entries import RuleChange
from signalstream.verdict import Verdict

_KEPT = 32
_DETAIL = 300


def learn(ledger: Ledger, record: Record, verdict: Verdict, shown: Sequence[str] | None) -> None:
    """`shown` names the constraints in the attempt's prompt; None if there was no attempt."""
    experience = ledger.experience.get(record.agent)
    if experience is None:
        experience = ledger.experience[record.agent] = Experience()
    if verdict.evidence:
        experience.succeed(record.contract, shown or ())
    elif verdict.error and not was_interrupted(verdict):
        counted = experience.fail(verdict.error, record.contract, shown)
        detail = verdict.detail or ""
        if len(detail) > _DETAIL:
            # Between words, since half a secret would no longer be recognised and masked.
            detail = detail[:_DETAIL].rpartition(" ")[0]
        earlier = (Lesson(lesson.error, lesson.counted) for lesson in record.lessons[1 - _KEPT :])
        record.lessons = (*earlier, Lesson(verdict.error, counted, detail))


def overrule(ledger: Ledger, record: Record) -> None:
    """The refusal was wrong, and so were this work's earlier ones for the same error."""
    error = record.verdict.error if record.verdict else None
    for lesson in record.lessons:
        if lesson.error == error:
            ledger.experience[record.agent].unlearn(lesson.error, lesson.counted)


def change_rule(ledger: Ledger, entry: RuleChange) -> Result:
    experience = ledger.experience.get(entry.agent)
    tally = experience.tallies.get(entry.constraint) if experience else None
    if tally is None or not tally.lessons:
        raise Refused("unknown_rule")
    tally.dropped = entry.dropped
    return Result()
