"""Judges `answered` signals, for the service to log."""

import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from omega.judge import SecondJudge, Submission, is_close_call, judge_run, unwrap, with_opinion
from omega.run import Run
from reactor.fold.earlier_turns import Turns
from reactor.fold.fold import Judge
from reactor.fold.ledger import Ledger
from reactor.protocol import Original
from reactor.service.judge_workers import Case, JudgeWorkers, read_together, spare_cores
from reactor.tasks import Tasks
from signalstream.entries import Judgement, Verdict
from signalstream.redaction import Redactor
from signalstream.signals import contract_digest

_MAX_ORIGINAL_BYTES = 32 << 20
# Fewer are judged sooner than a worker starts.
_WORTH_A_WORKER, _BATCH = 40, 250
_WORDS = re.compile(r"""[^\s"'`,:=\\]*[^\s"'`,:=\\.)\]}]""").findall


class Waiting(msgspec.Struct, gc=False):
    """An answer that is next in line for a verdict."""

    obligation: str
    answer: int
    thread: str
    case: Case
    ticket: str | None
    """Names its original, if it was masked."""
    original: Original | None = None


class Originals:
    """Answers as they were before masking, so that a mask changes no verdict. Only in memory."""

    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._held: OrderedDict[str, tuple[Original, int]] = OrderedDict()
        self._bytes = 0

    def hear(self, original: Original, size: int) -> None:
        if original.ticket not in self._held:
            self._held[original.ticket] = original, size
            self._bytes += size
        while self._bytes > _MAX_ORIGINAL_BYTES:
            self._bytes -= self._held.popitem(last=False)[1][1]

    def judge(self, waiting: Waiting, judge: Judge) -> Verdict:
        if held := self._held.pop(waiting.ticket or "", None):
            waiting.original, size = held
            self._bytes -= size
        if (original := waiting.original) is None:
            return judge(*waiting.case)
        request, run, contract, earlier = waiting.case
        whole = replace(run, text=original.text, actions=original.actions, is_masked=False)
        verdict = judge(request, whole, contract, earlier)
        if verdict.outcome == "accepted" and not verdict.unchecked:
            return verdict
        # It may quote the answer, and only the sender knew all that was secret in that.
        hidden = set(_WORDS(f"{original.text} {original.actions}"))
        hidden -= set(_WORDS(f"{run.text} {run.actions}"))
        return self.redactor.knowing(hidden).verdict(verdict)


class Judging:
    """Gives each waiting answer its verdict: here, in a worker, or with the second judge."""

    def __init__(
        self,
        originals: Originals,
        second_judge: SecondJudge | None,
        tasks: Tasks,
        append: Callable[[Iterable[Judgement]], Coroutine[None, None, int]],
        reach: Callable[[int], Awaitable[None]],
    ) -> None:
        self._originals, self._second_judge, self._tasks = originals, second_judge, tasks
        self._append, self._reach = append, reach
        self.workers = JudgeWorkers(spare_cores())
        self._referred: dict[tuple[str, int], str] = {}
        """The threads of close calls that are with the second judge, by obligation and answer."""

    def judge_waiting_answers(self, ledger: Ledger, turns: Turns) -> None:
        here: list[Waiting] = []
        unmasked: list[Waiting] = []
        for waiting in _take_waiting(ledger, turns):
            # An original never leaves this process.
            (here if waiting.ticket else unmasked).append(waiting)
        for start in range(0, len(unmasked), _BATCH):
            batch = unmasked[start : start + _BATCH]
            is_worth_it = len(unmasked) >= _WORTH_A_WORKER
            if is_worth_it and (verdicts := self.workers.offer([each.case for each in batch])):
                self._tasks.spawn(self._log_when_judged(batch, verdicts))
            else:
                here += batch
        if here:
            self._log(here, self._judge_here(here))

    def is_done_up_to(self, ledger: Ledger, entry: int) -> bool:
        """Whether every signal up to this entry has had its effect, verdict included.

        Threads that wait for the second judge are left out: a read must not wait for a model.
        """
        referred, held = set(self._referred.values()), ledger.waiting.held
        awaiting = (r for records in ledger.awaiting_verdict.values() for r in records.values())
        return all(r.answers[0].entry > entry or r.thread in referred for r in awaiting) and all(
            facts[0].number > entry or thread in referred for thread, facts in held.items()
        )

    async def _log_when_judged(
        self, batch: list[Waiting], verdicts: Awaitable[list[Verdict] | None]
    ) -> None:
        self._log(batch, await verdicts or self._judge_here(batch))

    def _judge_here(self, answers: list[Waiting]) -> Iterator[Verdict]:
        for start in range(0, len(answers), _BATCH):
            batch = answers[start : start + _BATCH]
            read_together([each.case for each in batch])
            yield from (self._originals.judge(each, judge_run) for each in batch)

    def _log(self, batch: list[Waiting], verdicts: Iterable[Verdict]) -> None:
        judgements = []
        for waiting, verdict in zip(batch, verdicts, strict=True):
            if not (self._second_judge and is_close_call(verdict)):
                judgements.append(_judgement(waiting, verdict))
            elif (key := (waiting.obligation, waiting.answer)) not in self._referred:
                self._referred[key] = waiting.thread
                self._tasks.spawn(self._refer(self._second_judge, waiting, verdict))
        self._tasks.spawn(self._append(judgements))

    async def _refer(self, second_judge: SecondJudge, waiting: Waiting, first: Verdict) -> None:
        # The second judge is shown the masked answer, but the other gates still see the original.
        request, run, *_ = waiting.case
        opinion = await second_judge(request, unwrap(run, request))

        def again(request: str | None, run: Run, *rest: Any) -> Verdict:
            return with_opinion(opinion, first, Submission(request, unwrap(run, request), *rest))

        verdict = self._originals.judge(waiting, again)
        await self._reach(await self._append([_judgement(waiting, verdict)]))
        del self._referred[waiting.obligation, waiting.answer]


def _take_waiting(ledger: Ledger, turns: Turns) -> Iterator[Waiting]:
    records, ledger.unjudged = ledger.unjudged, []
    for record in {record.id: record for record in records}.values():
        if record.state == "answered" and record.answers:
            answer = record.answers[0]
            case = record.text, answer.run, record.contract, turns.before(record, answer.entry)
            yield Waiting(record.id, answer.entry, record.thread, case, answer.masked)


def _judgement(waiting: Waiting, verdict: Verdict) -> Judgement:
    _, _, contract, _ = waiting.case
    return Judgement(
        obligation=waiting.obligation,
        answer=waiting.answer,
        contract=contract_digest(contract),
        verdict=verdict,
    )
