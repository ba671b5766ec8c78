"""A readback's close calls, put to a host together. Its answers are kept for the next one."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import msgspec

from omega.judge import Decision, Opinion, Submission, decide_on_words, is_close_call
from omega.judge.second_judge import turn_of, with_opinion
from omega.judge.unwrapping import unwrap
from omega.run import Earlier, Run
from reactor.models.host_judge import AT_A_TIME, INSTRUCTIONS, TURNS_A_CALL, HostJudge
from signalstream.entries import Verdict
from signalstream.private_file import write_private
from signalstream.signals import Contract, Usage

MAX_REMEMBERED = 50_000
_FAILURES_IN_A_ROW = 3


class SecondOpinions:
    """A fold cannot wait. So `judge` notes what it lacks, and the fold is run again after `ask`."""

    def __init__(self, host: HostJudge, file: Path) -> None:
        self._host, self._file = host, file
        self._opinions = {key: Opinion(host.name, said) for key, said in self._load().items()}
        self._wanted: dict[str, tuple[str | None, str]] = {}
        self.used: set[str] = set()
        self.calls, self.asked = 0, 0
        self.usage: Usage | None = None
        self.failures: list[str] = []
        """Why, for each turn that got no opinion."""
        self.unsaved: OSError | None = None

    def judge(
        self, request: str | None, run: Run, contract: Contract | None, earlier: Earlier | None
    ) -> Verdict:
        submission = Submission(request, unwrap(run, request), contract, earlier)
        verdict = decide_on_words(submission)
        if not is_close_call(verdict):
            return verdict
        turn = turn_of(request, submission.run, self._host.redactor)
        asked = f"{self._host.name}\0{INSTRUCTIONS}\0{turn}".encode(errors="replace")
        key = blake2b(asked, digest_size=16).hexdigest()
        if (opinion := self._opinions.get(key)) is None:
            self._wanted[key] = request, turn
            return verdict
        self.used.add(key)
        return with_opinion(opinion, verdict, submission)

    def take_calls(self, requests: Collection[str | None] | None) -> list[dict[str, str]]:
        """The turns of each call that the last fold wants, for these requests or for all."""
        wanted, self._wanted = self._wanted.items(), {}
        turns = [(k, turn) for k, (text, turn) in wanted if requests is None or text in requests]
        return [dict(turns[at : at + TURNS_A_CALL]) for at in range(0, len(turns), TURNS_A_CALL)]

    async def ask(self, calls: list[dict[str, str]], progress: Callable[[int], None]) -> None:
        """A host that keeps failing is not called again."""
        pending, done, failed = iter(calls), 0, list[Opinion]()

        async def work() -> None:
            nonlocal done
            for turns in pending:
                if len(failed) >= _FAILURES_IN_A_ROW:
                    opinions = [failed[-1]._replace(usage=None)] * len(turns)
                else:
                    self.calls += 1
                    opinions = await self._host.sort(list(turns.values()))
                    failed[:] = [*failed, opinions[0]] if opinions[0].failure else []
                self._note(dict(zip(turns, opinions, strict=True)))
                progress(done := done + 1)

        await asyncio.gather(*(work() for _ in range(AT_A_TIME)))

    def _note(self, opinions: dict[str, Opinion]) -> None:
        self._opinions |= opinions
        self.asked += len(opinions)
        self.failures += [o.failure for o in opinions.values() if o.failure]
        for usage in filter(None, (opinion.usage for opinion in opinions.values())):
            self.usage = usage.plus(self.usage)
        # After each call, so that an interrupted readback has not paid for nothing.
        if new := {key: o.decision for key, o in opinions.items() if not o.failure}:
            kept = list((self._load() | new).items())[-MAX_REMEMBERED:]
            try:
                write_private(self._file, msgspec.json.encode(dict(kept)))
            except OSError as error:
                self.unsaved = error

    def _load(self) -> dict[str, Decision | None]:
        with suppress(OSError, ValueError, msgspec.DecodeError):
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, Decision | None])
        return {}
