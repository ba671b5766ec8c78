"""The new log, made beside the old one. Both are folded, to prove that no outcome differs."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from reactor.erasure.order import Order
from reactor.erasure.rewriter import Rewriter
from reactor.home import Home
from reactor.replica.replica import Progress, Replica, replay
from signalstream.entries import Erasure
from signalstream.errors import BadInput, Halted
from signalstream.link import Link
from signalstream.log import Log, Message, Position, save_snapshot
from signalstream.private_file import write_private
from signalstream.reader import read_up_to
from signalstream.server import LocalServer
from signalstream.server.binary import version_of
from signalstream.server.blocks import nanoseconds_of, new_stream
from signalstream.subjects import ERASURES
from signalstream.wire import write_entry

_BLOCK_BYTES = 4 << 20


class Draft:
    def __init__(self, log: Log, order: Order, folder: Path, old: Replica, new: Replica) -> None:
        self._log, self._server_folder, self.old, self._new = log, folder / "nats", old, new
        self.rewriter = Rewriter(order)
        self._stream = new_stream(self._server_folder, log.space)
        self._unwritten: list[Message] = []
        self._unwritten_bytes = self._blocks = 0

    async def extend(self, last: int, progress: Progress) -> None:
        """Up to that sequence of the log."""
        await replay(self._log, self.old, last, lambda done, _: progress(done, 2 * last))
        await self.old.commit()
        self.rewriter.look_at(self.old.database)
        async with aclosing(read_up_to(self._log, self._new.position, last)) as batches:
            async for messages in batches:
                rewritten = list(map(self.rewriter.rewrite, messages))
                self._new.apply(rewritten)
                await self._new.commit_if_full()
                self._add(rewritten)
                progress(last + self._new.position.sequence, 2 * last)
        await self._new.commit()

    def differing(self) -> list[str]:
        """The obligations whose states, steps, verdicts or costs would not stay as they are."""
        old, new = (set(each.database.rows("outcomes")) for each in (self.old, self._new))
        return sorted({name for name, _ in old ^ new})

    async def snapshot(self, erasures: list[Erasure], target: IO[bytes]) -> dict[str, Any]:
        """Ends it with these entries, and has a server of its own read it and pack it."""
        end = self._new.position
        self._add(
            [
                Message(Position(sequence, end.stamp), ERASURES, write_entry(erasure))
                for sequence, erasure in enumerate(erasures, end.sequence + 1)
            ]
        )
        self._write_block()
        for file, content in self._stream.new_settings():
            write_private(file, content)
        async with LocalServer(self._server_folder) as server:
            self._refuse_newer(server.version)
            link = Link(lambda: server.endpoint)
            await link.open()
            try:
                described = await save_snapshot(Log(link, self._log.space), target, lambda _: None)
            finally:
                await link.close()
        wanted, state = end.sequence + len(erasures), described["state"]
        if (state["messages"], state["last_seq"]) != (wanted, wanted):
            raise Halted(
                f"nats-server {server.version} reads {state['messages']:,} of the new log's "
                f"{wanted:,} messages. Nothing was changed. Check the home's disk."
            )
        return described

    def _refuse_newer(self, version: str) -> None:
        theirs = self._log.link.server_version
        if version_of(version)[:2] > version_of(theirs)[:2]:
            raise BadInput(
                f"The log's server, {theirs}, might refuse what nats-server {version} packs here. "
                f"Nothing was changed. Put nats-server {theirs} on PATH, and try again."
            )

    def _add(self, messages: list[Message]) -> None:
        for message in messages:
            self._unwritten.append(message)
            self._unwritten_bytes += len(message.body)
            if self._unwritten_bytes >= _BLOCK_BYTES:
                self._write_block()

    def _write_block(self) -> None:
        rows = [
            (each.position.sequence, nanoseconds_of(each.position.stamp), each.lane, each.body)
            for each in self._unwritten
        ]
        self._unwritten, self._unwritten_bytes = [], 0
        if rows:
            self._blocks += 1
            records = self._stream.encode(self._blocks, rows)
            write_private(self._stream.block_file(self._blocks), b"".join(records))


@asynccontextmanager
async def new_draft(home: Home, log: Log, order: Order) -> AsyncIterator[Draft]:
    prefix = f"{home.erasing_folder(log.space).name}.draft"
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix=prefix, dir=home.path)))
        replicas = []
        for name in ("old", "new"):
            replicas.append(Replica(folder / f"{name}.duckdb"))
            stack.push_async_callback(replicas[-1].close)
        yield Draft(log, order, folder, *replicas)
