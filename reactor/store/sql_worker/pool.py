"""Starts workers when they are needed, and ends those that are late, abandoned or idle."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from reactor.store import user_sql
from reactor.store.sql_worker.messages import read_reply
from reactor.store.user_sql import SqlRequest
from reactor.workers import start_worker
from signalstream.errors import BadInput, ReactorError

WORKERS = 2
MAX_WAITING = 64
_IDLE_SECONDS = 60.0


class Locked(ReactorError):
    """This system lets no second process read a store that is being written."""


class _Worker:
    def __init__(self, store_file: Path) -> None:
        self.retirement: asyncio.TimerHandle | None = None
        self._process = start_worker("store.sql_worker", store_file)

    def ask(self, request: SqlRequest) -> tuple[str, bytes]:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(msgspec.json.encode(request) + b"\n")
        requests.flush()
        return read_reply(replies)

    def kill(self) -> None:
        self._process.kill()

    def reap(self) -> None:
        with suppress(OSError), self._process:
            pass

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None


class SqlWorkers:
    def __init__(self, store_file: Path) -> None:
        self._store_file = store_file
        self._threads = ThreadPoolExecutor(2 * WORKERS, "sql")
        self._turns = asyncio.Semaphore(WORKERS)
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._asked = 0

    async def run(self, request: SqlRequest) -> bytes:
        """The answer, as JSON. The time limit starts when the query's turn has come."""
        if self._asked >= WORKERS + MAX_WAITING:
            raise BadInput(f"{MAX_WAITING} queries are waiting already. Send fewer at a time.")
        self._asked += 1
        try:
            async with self._turns:
                outcome, body = await self._ask(request)
        finally:
            self._asked -= 1
        if outcome == "locked":
            raise Locked("This system lets only the reactor read its store. Stop it, and retry.")
        if outcome == "refused":
            raise BadInput(body.decode())
        return body

    def close(self) -> None:
        for worker in list(self._workers):
            self._end(worker)
        self._threads.shutdown(wait=False)

    async def _ask(self, request: SqlRequest) -> tuple[str, bytes]:
        loop, worker = asyncio.get_running_loop(), self._take()
        try:
            async with asyncio.timeout(request.seconds):
                reply = await loop.run_in_executor(self._threads, worker.ask, request)
        except BaseException as error:
            self._end(worker)
            if isinstance(error, TimeoutError):
                raise user_sql.too_slow(request.seconds) from None
            if isinstance(error, EOFError | OSError):
                raise BadInput(
                    "The query's process ended, most likely for want of memory. Narrow it down."
                ) from None
            raise
        self._idle.append(worker)
        worker.retirement = loop.call_later(_IDLE_SECONDS, self._end, worker)
        return reply

    def _take(self) -> _Worker:
        for dead in [worker for worker in self._idle if not worker.is_alive]:
            self._end(dead)
        worker = self._idle.pop() if self._idle else _Worker(self._store_file)
        if worker.retirement:
            worker.retirement.cancel()
        self._workers.add(worker)
        return worker

    def _end(self, worker: _Worker) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            self._idle = [other for other in self._idle if other is not worker]
            worker.kill()
            self._threads.submit(worker.reap)
