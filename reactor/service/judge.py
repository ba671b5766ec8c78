"""Judges `answered` signals, for the service to log."""

import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from omega.judge import SecondJudge, is_close_call, judge_run, reconsider
from omega.run import Earlier, Run
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record
from reactor.fold.turns import Turns
from reactor.protocol import Original
from reactor.tasks import Tasks
from signalstream.entries import Judgement, Verdict
from signalstream.redaction import Redactor
from signalstream.signals import Contract, contract_digest

_MAX_ORIGINAL_BYTES = 32 << 20
_WORDS = re.compile(r"""[^\s"'`,:=\\]*[^\s"'`,:=\\.)\]}]""").findall


class Originals:
    """Answers as they were before masking, so that a mask changes no verdict. Only in memory."""

    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._held: OrderedDict[str, tuple[Original, int]] = OrderedDict()
        self._bytes = 0

    def hear(self, body: bytes) -> None:
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            original = msgspec.json.decode(body, type=Original)
            if original.ticket not in self._held:
                self._held[original.ticket] = original, len(body)
                self._bytes += len(body)
        while self._bytes > _MAX_ORIGINAL_BYTES:
            self._bytes -= self._held.popitem(last=False)[1][1]

    def judge(self, record: Record, earlier: Earlier | None) -> Verdict:
        run, ticket = record.answers[0].run, record.answers[0].masked
        if ticket is None or ticket not in self._held:
            return judge_run(record.text, run, record.contract, earlier)
        original, size = self._held.pop(ticket)
        self._bytes -= size
        whole = replace(run, text=original.text, actions=original.actions, is_masked=False)
        verdict = judge_run(record.text, whole, record.contract, earlier)
        if verdict.outcome == "accepted" and not verdict.unchecked:
            return verdict
        # It may quote the answer, and only the sender knew all that was secret in that.
        hidden = set(_WORDS(f"{original.text} {original.actions}"))
        hidden -= set(_WORDS(f"{run.text} {run.actions}"))
        return self.redactor.knowing(hidden).verdict(verdict)


class Referrals:
    """Close calls that are with the second judge. Each is logged by itself, once it is back."""

    def __init__(
        self, judge: SecondJudge, tasks: Tasks, log: Callable[[Judgement], Awaitable[None]]
    ) -> None:
        self._judge, self._tasks, self._log = judge, tasks, log
        self.threads: dict[tuple[str, int], str] = {}
        """The thread of each, by obligation and answer."""

    def take(self, record: Record, judgement: Judgement, earlier: Earlier | None) -> bool:
        if not is_close_call(judgement.verdict):
            return False
        if (key := (record.id, judgement.answer)) not in self.threads:
            self.threads[key] = record.thread
            run = record.answers[0].run
            self._tasks.spawn(self._refer(judgement, record.text, run, record.contract, earlier))
        return True

    async def _refer(
        self,
        judgement: Judgement,
        request: str | None,
        run: Run,
        contract: Contract | None,
        earlier: Earlier | None,
    ) -> None:
        judgement.verdict = await reconsider(
            self._judge, judgement.verdict, request, run, contract, earlier
        )
        await self._log(judgement)
        del self.threads[judgement.obligation, judgement.answer]


def judge_waiting_answers(
    ledger: Ledger, turns: Turns, referrals: Referrals | None, originals: Originals
) -> Iterator[Judgement]:
    """One verdict for each answer that is next in line and has not been judged here yet."""
    records, ledger.unjudged = ledger.unjudged, []
    for record in {record.id: record for record in records}.values():
        if record.state == "answered" and record.answers:
            answer = record.answers[0]
            earlier = turns.before(record, answer.entry)
            judgement = Judgement(
                obligation=record.id,
                answer=answer.entry,
                contract=contract_digest(record.contract),
                verdict=originals.judge(record, earlier),
            )
            if referrals is None or not referrals.take(record, judgement, earlier):
                yield judgement


def is_judged_up_to(ledger: Ledger, entry: int, referrals: Referrals | None) -> bool:
    """Whether every signal up to this entry has had its effect, verdict included.

    Threads that wait for the second judge are left out: a read must not wait for a model.
    """
    referred = set(referrals.threads.values()) if referrals else ()
    awaiting = (r for records in ledger.awaiting_verdict.values() for r in records.values())
    return all(r.answers[0].entry > entry or r.thread in referred for r in awaiting) and all(
        held[0].number > entry or thread in referred for thread, held in ledger.waiting.held.items()
    )
