"""The subjects that a running reactor answers on."""

import asyncio
import time
from functools import partial
from typing import Any, TypeVar

import msgspec
from nats.aio.msg import Msg

from reactor.health.log_watch import LogWatch
from reactor.health.report import Live
from reactor.memory.shapes import Memory
from reactor.protocol import Beat, EntryResult, Grant, Loop, Original, Poll, Settled, Watch
from reactor.reads import (
    READS,
    GetErased,
    GetErasures,
    GetGrant,
    GetLoops,
    GetMemory,
    GetResults,
    Reach,
)
from reactor.service.notifier import entry_result, granted
from reactor.service.responder import Responder, can_reply
from reactor.service.service import Service
from reactor.store.database import Corrupt
from reactor.store_reader import StoreReader, fingerprint
from signalstream.erasures import Erasures, erasures_after
from signalstream.errors import BadInput, Halted, Unavailable
from signalstream.link import Handler
from signalstream.signals import ERASED, Signal
from signalstream.subjects import name_of
from signalstream.wire import repeat_key

T = TypeVar("T")

_WATCH_SECONDS = 5.0


class NatsApi(StoreReader):
    def __init__(self, service: Service, instance: str, watch: LogWatch) -> None:
        super().__init__(service.replica, service.memory_service.planner)
        self._service, self._instance, self._log_watch = service, instance, watch
        self._link = service.log.link
        self._responder = Responder(self._link, service.subjects, instance, service.tasks.spawn)
        self._subscribed: list[str] = []
        self.asked_to_reload = asyncio.Event()

    async def open(self) -> None:
        subjects, responder = self._service.subjects, self._responder
        handlers: dict[str, Handler] = {
            subjects.page(self._instance, "*"): responder.on_page,
            subjects.instance(self._instance, "*"): partial(responder.on_request, self._manage),
            subjects.poll(None): self._on_poll,
            subjects.watch: self._on_watch,
            subjects.beat: self._on_beat,
            subjects.forget: self._on_forget,
            subjects.original: self._on_original,
            subjects.read("*"): partial(responder.on_request, self._read),
        }
        self._subscribed = list(handlers)
        for subject, handler in handlers.items():
            # One reactor answers a read, and all of them hear the rest.
            group = "reactors" if subject == subjects.read("*") else ""
            await self._link.subscribe(subject, handler, group)

    async def close(self) -> None:
        self._service.presence.save()
        for subject in reversed(self._subscribed):
            await self._link.unsubscribe(subject)
        self._responder.close()
        await super().close()

    async def loops(self, _: GetLoops) -> list[Loop]:
        return self._service.presence.loops()

    async def _log_damage(self) -> list[str]:
        return await self._log_watch.damage()

    async def grant(self, read: GetGrant) -> Grant:
        grant, cache = await super().grant(read), self._service.cache
        async with self._service.still:
            if record := self._replica.ledger.open.get(grant.obligation.id):
                await cache.fetch([record])
                grant.earlier = cache.turns.before(record)
        return grant

    async def memory(self, read: GetMemory) -> Memory:
        await self._service.memory_service.flush()
        return await super().memory(read)

    async def reach(self, read: Reach) -> None:
        await self._service.reach(read.sequence)

    async def erasures(self, read: GetErasures) -> Erasures:
        return await erasures_after(self._service.log, read.after)

    async def erased(self, read: GetErased) -> list[str]:
        await self._service.reach(read.as_of)
        async with self._service.still:
            firsts = self._replica.history.firsts(read.lane, read.entry_ids)
        signals = (each.entry for each in firsts.values() if isinstance(each.entry, Signal))
        return [repeat_key(signal) for signal in signals if ERASED in (signal.unknown or ())]

    async def results(self, read: GetResults) -> list[EntryResult]:
        ledger, cache = self._replica.ledger, self._service.cache
        async with self._service.still:
            results = self._replica.history.results(read.lane, read.entry_ids)
            await cache.fetch(granted(ledger, results.values()))
            return [
                entry_result(ledger, self._planner, cache.turns, *each) for each in results.items()
            ]

    async def _live(self, patience: float | None = None) -> Live:
        """Waits for all earlier writes, for at most `patience` seconds."""
        service, began = self._service, time.monotonic()
        extent = await service.log.extent()
        end, size = (extent.last_seq, extent.bytes) if extent else (0, 0)
        live = await super()._live()
        live.lag, live.log_bytes = max(end - self._replica.position.sequence, 0), size
        try:
            await asyncio.wait_for(service.reach(end), patience if live.lag else None)
        except TimeoutError:
            live.is_behind = True
        live.lag_seconds = round(time.monotonic() - began, 3) if live.lag else 0.0
        if not live.is_behind:
            await service.see_all_verdicts()
        live.loops, live.followers = service.presence.loops(), service.presence.followers()
        return live

    async def _read(self, method: str, arguments: dict[str, Any]) -> object:
        service = self._service
        if method not in READS:
            raise BadInput(f"This reactor has no read called {method!r}. Upgrade it.")
        try:
            read = msgspec.convert(arguments, READS[method])
        except msgspec.ValidationError as error:
            raise BadInput(f"The read {method!r} cannot take these arguments: {error}.") from None
        if not read.times_its_wait:
            await service.see_all_writes()
        try:
            return await self.answer(read)
        except Corrupt as error:
            service.tasks.spawn(_fail(error))
            raise Unavailable(str(error)) from None

    async def _manage(self, method: str, _: dict[str, Any]) -> object:
        if method == "reload":
            # Later, so that this reply goes out first.
            asyncio.get_running_loop().call_later(0.05, self.asked_to_reload.set)
            return None
        await self._service.see_all_writes()
        return await fingerprint(self._service.replica)

    async def _on_poll(self, message: Msg) -> None:
        agent = name_of(message.subject.rpartition(".")[2])
        if agent and (poll := _decoded(message, Poll)):
            self._service.presence.hear_loop(agent, poll)
            # A reactor that is behind would call loops to work that is long gone.
            reply = message.reply if can_reply(message) and self._service.is_caught_up else None
            await self._service.notifier.poll(self._replica.ledger, agent, poll, reply)

    async def _on_beat(self, message: Msg) -> None:
        if beat := _decoded(message, Beat):
            self._service.presence.hear_follower(beat)

    async def _on_original(self, message: Msg) -> None:
        if original := _decoded(message, Original):
            self._service.originals.hear(original, len(message.data))

    async def _on_forget(self, message: Msg) -> None:
        self._service.presence.forget_the_gone(time.time())
        if can_reply(message):
            await self._link.publish(message.reply, b"done\nnull")

    async def _on_watch(self, message: Msg) -> None:
        if can_reply(message) and (watch := _decoded(message, Watch)):
            self._service.tasks.spawn(self._watch(watch, message.reply))

    async def _watch(self, watch: Watch, reply: str) -> None:
        service = self._service
        try:
            # The client asks again each second, so a watch that is given up here loses nothing.
            async with asyncio.timeout(_WATCH_SECONDS):
                await service.reach(watch.after)
                unknown = await self._watch_known(watch.ids, reply)
                if unknown:
                    await service.see_all_writes()
                    unknown = await self._watch_known(unknown, reply)
        except (TimeoutError, Unavailable):
            return
        if unknown:
            await self._link.publish(reply, msgspec.json.encode(Settled(unknown=unknown)))

    async def _watch_known(self, ids: list[str], reply: str) -> list[str]:
        """Returns the ids that are not known."""
        ledger, history = self._replica.ledger, self._replica.history
        history.fetch_ids(obligation for obligation in ids if obligation not in ledger.open)
        found = {obligation: ledger.find(obligation) for obligation in ids}
        await self._service.notifier.watch(filter(None, found.values()), reply)
        return [obligation for obligation, record in found.items() if record is None]


def _decoded(message: Msg, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(message.data, type=shape)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


async def _fail(error: Halted) -> None:
    raise error
