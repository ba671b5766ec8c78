"""Processes that judge replies on the other cores, when many wait at once, as in an import."""

import asyncio
import pickle
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from omega.judge import judge_run
from omega.replies import read_ahead
from omega.run import Earlier, Run
from reactor.workers import Worker, core_count, start_worker
from signalstream.entries import Verdict
from signalstream.signals import Contract

_MOST_WORKERS = 4
# About a second's work for each worker. Judging takes time in step with the text.
_BYTES_AHEAD = 1 << 19
_IDLE_SECONDS = 30

Case = tuple[str | None, Run, Contract | None, Earlier | None]
"""The arguments of `judge_run`."""


def read_together(cases: list[Case]) -> None:
    """Makes the judging of each of them quicker."""
    read_ahead((request for request, *_ in cases), (run.text for _, run, *_ in cases))


def spare_cores() -> int:
    return min(core_count() - 1, _MOST_WORKERS)


class JudgeWorkers:
    def __init__(self, count: int) -> None:
        self._count, self._backlog, self._used_at = count, 0, 0.0
        self._threads = ThreadPoolExecutor(max(count, 1), "judge")
        self._started: list[Worker] = []
        self._idle: deque[Worker] = deque()

    def offer(self, cases: list[Case]) -> asyncio.Future[list[Verdict] | None] | None:
        """None if they have enough to do. The result is None if the worker died."""
        if self._backlog >= self._count * _BYTES_AHEAD:
            return None
        while len(self._started) < self._count:
            if (worker := _start()) is None:
                self._count = len(self._started)
                return None
            self._started.append(worker)
            self._idle.append(worker)
        # Pickled now, since the fold goes on changing what they refer to.
        loop, body = asyncio.get_running_loop(), pickle.dumps(cases)
        verdicts = loop.run_in_executor(self._threads, self._ask, body)
        self._backlog += len(body)
        verdicts.add_done_callback(partial(self._count_out, len(body)))
        return verdicts

    def end_if_idle(self) -> None:
        if self._started and not self._backlog and time.monotonic() > self._used_at + _IDLE_SECONDS:
            self._end()

    def close(self) -> None:
        for worker in self._started:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        self._end()

    def _ask(self, body: bytes) -> list[Verdict] | None:
        worker = self._idle.pop()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(body)
            worker.stdin.flush()
            verdicts: list[Verdict] = pickle.load(worker.stdout)
            return verdicts
        except (OSError, EOFError, pickle.UnpicklingError):
            worker.kill()
            return None
        finally:
            self._idle.append(worker)

    def _count_out(self, size: int, _: object) -> None:
        self._backlog -= size
        self._used_at = time.monotonic()

    def _end(self) -> None:
        for worker in self._started:
            with suppress(OSError), worker:
                worker.kill()
        self._started.clear()
        self._idle.clear()


def _start() -> Worker | None:
    with suppress(OSError):
        return start_worker("service.judge_workers")
    return None


def _work() -> None:
    """Until stdin closes, which it does however the reactor ends."""
    with suppress(EOFError):
        while True:
            cases = pickle.load(sys.stdin.buffer)
            read_together(cases)
            pickle.dump([judge_run(*case) for case in cases], sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _work()
