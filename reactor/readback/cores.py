"""Does a readback's independent tasks in other processes, which end when it does."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from reactor.workers import core_count

T = TypeVar("T")
R = TypeVar("R")

# With more, the work that cannot be shared out sets the time, and each takes memory.
_MOST_CORES = 8


def cores() -> int:
    return min(core_count(), _MOST_CORES)


def can_fork() -> bool:
    """Elsewhere than on Linux, and beside another thread, a fork may inherit a held lock."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def in_processes(
    work: Callable[[T], R], tasks: Sequence[T], count: int
) -> Iterator[Iterator[tuple[T, R]]]:
    """Starts `count` workers at once, and gives each task with its result as they finish.

    What a worker fails at, or none could be started for, is done in this process, so an error is
    raised here. Unless it `can_fork`, `work` must be a module's function.
    """
    context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
    waiting, workers, ends = list(reversed(tasks)), list[BaseProcess](), list[Connection]()
    busy: dict[Any, T] = {}

    def hand_out(end: Connection) -> None:
        with suppress(OSError):
            if waiting:
                end.send(waiting[-1])
                busy[end] = waiting.pop()

    def results() -> Iterator[tuple[T, R]]:
        while busy:
            end: Any = wait(busy)[0]
            task = busy.pop(end)
            try:
                result = end.recv()
            except (EOFError, OSError):
                waiting.append(task)
                break
            hand_out(end)
            yield task, result
        for worker in workers:
            worker.kill()
        yield from ((task, work(task)) for task in [*reversed(waiting), *busy.values()])

    try:
        with suppress(OSError):
            for _ in range(min(count, len(tasks))):
                ours, theirs = context.Pipe()
                ends.append(ours)
                with theirs:
                    worker = context.Process(target=_serve, args=(work, theirs, ends), daemon=True)
                    worker.start()
                workers.append(worker)
                hand_out(ours)
        yield results()
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
        for end in ends:
            end.close()


def _serve(work: Callable[[Any], object], pipe: Connection, inherited: list[Connection]) -> None:
    """Until the pipe closes, which it does however the readback ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The readback gets it too, and ends this.
    for end in inherited:
        end.close()
    with suppress(Exception):  # A traceback might quote users' text.
        while True:
            pipe.send(work(pipe.recv()))
