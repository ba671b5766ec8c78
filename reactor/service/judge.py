"""Judges `answered` signals on their text, for the service to log."""

from collections.abc import Iterator

from omega.text import judge_text
from reactor.fold.ledger import Ledger
from signalstream.contract import contract_digest
from signalstream.entries import Judgement


def judge_waiting_answers(ledger: Ledger) -> Iterator[Judgement]:
    """One verdict for each answer that is next in line and has not been judged here yet."""
    records, ledger.unjudged = ledger.unjudged, []
    for record in {record.id: record for record in records}.values():
        if record.state == "answered" and record.answers:
            answer = record.answers[0]
            yield Judgement(
                obligation=record.id,
                answer=answer.entry,
                contract=contract_digest(record.contract),
                verdict=judge_text(record.text, answer.text, record.contract, answer.actions),
            )


def is_judged_up_to(ledger: Ledger, entry: int) -> bool:
    """Whether every signal up to this entry has had its effect, verdict included."""
    awaiting = (r for records in ledger.awaiting_verdict.values() for r in records.values())
    return all(record.answers[0].entry > entry for record in awaiting) and all(
        held[0].number > entry for held in ledger.waiting.held.values()
    )
