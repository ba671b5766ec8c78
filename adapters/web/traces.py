"""`POST /v1/traces`: OTLP over HTTP, and the task that logs each run once its spans are there."""

import asyncio
import gzip
import io
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import NamedTuple

import msgspec
import structlog
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from adapters.hosts.otel.otlp import from_json, from_protobuf
from adapters.hosts.otel.runs import NO_CONTENT, SpanTree, Told, tell, thread_of
from adapters.hosts.otel.spans import AgentSpan, read_spans
from adapters.hosts.records import Damaged
from adapters.hosts.turns import fit_name
from adapters.web.guard import read_body
from adapters.web.http import JSON, PROTOBUF, as_json, media_type
from reactor.client.client import Client
from reactor.client.masking import Masking
from reactor.home import Home
from reactor.obligation import request_id
from reactor.span_store import SpanRow, SpanStore, open_spans
from signalstream.errors import BadInput, ReactorError
from signalstream.redaction import Redactor
from signalstream.signals import Signal

MAX_EXPORT_BYTES = 64 << 20
_RUNS_A_STEP = 500
_RETRY_SECONDS, _IDLE_SECONDS = 3.0, 3600.0
# Well within the ten seconds for which an exporter waits.
_LOGGING_SECONDS = 3.0
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(AgentSpan).decode


class _Step(NamedTuple):
    signals: list[Signal]
    told: list[tuple[str, str, Told]]
    lacks_content: bool


class TraceIntake:
    def __init__(
        self, home: Home, client: Callable[[], AbstractAsyncContextManager[Client]]
    ) -> None:
        self._home, self._client = home, client
        self._in_turn = asyncio.Lock()
        self._arrived = asyncio.Event()
        self._waiting: list[asyncio.Future[bool]] = []
        self._expired_at, self._has_advised = 0.0, False

    async def post(self, request: Request, redactor: Redactor) -> Response:
        """Answers once the spans are on the disk."""
        if (kind := media_type(request.headers)) not in (JSON, PROTOBUF):
            raise HTTPException(415, f"Send OTLP with the Content-Type {PROTOBUF} or {JSON}.")
        body = await read_body(request, MAX_EXPORT_BYTES)
        packing = request.headers.get("content-encoding", "identity").lower()
        spans, faults = await asyncio.to_thread(_read, body, kind, packing)
        async with self._client() as client, self._in_turn:
            client.session.masking.add(redactor)
            await asyncio.to_thread(self._keep, client, spans)
        self._waiting.append(logged := asyncio.get_running_loop().create_future())
        self._arrived.set()
        await asyncio.wait([logged], timeout=_LOGGING_SECONDS)
        said = [f"Left out, since {fault}." for fault in dict.fromkeys(faults)]
        said += [NO_CONTENT] if logged.done() and logged.result() else []
        return _receipt(kind, len(faults), " ".join(said))

    async def keep_logging(self) -> None:
        while True:
            self._arrived.clear()
            waiting, self._waiting, lacks_content = self._waiting, [], False
            try:
                lacks_content, due = await self._log_due_runs()
            except Exception as error:
                # Only our own messages are sure to quote no span.
                cause = str(error) if isinstance(error, ReactorError) else type(error).__name__
                structlog.get_logger().warning("spans_wait", cause=cause)
                due = time.time() + _RETRY_SECONDS
            for logged in waiting:
                logged.set_result(lacks_content)
            # Few exporters show the warning in an answer.
            if lacks_content and not self._has_advised:
                self._has_advised = True
                structlog.get_logger().warning("spans_without_content", advice=NO_CONTENT)
            with suppress(TimeoutError):
                async with asyncio.timeout(_IDLE_SECONDS if due is None else due - time.time()):
                    await self._arrived.wait()

    async def _log_due_runs(self) -> tuple[bool, float | None]:
        """A run is marked only once it is logged. To log it twice is safe, since its ids stay."""
        async with self._client() as client, self._in_turn:
            step = await asyncio.to_thread(self._assemble, client)
            await client.session.append_signals(step.signals)
            return step.lacks_content, await asyncio.to_thread(self._mark, client, step)

    def _keep(self, client: Client, spans: list[AgentSpan]) -> None:
        _mask(spans, client.session.masking)
        rows = [
            SpanRow(s.trace, s.id, s.parent, s.role, thread_of(s), _facts(s), _encode(s.words))
            for s in spans
        ]
        with open_spans(self._home.spans_file(client.session.log.space)) as store:
            store.add(rows, time.time())

    def _assemble(self, client: Client) -> _Step:
        now, signals, told, lacks_content = time.time(), list[Signal](), [], False
        threads = set[str]()
        with open_spans(self._home.spans_file(client.session.log.space)) as store:
            for trace, name, arrived, before in store.due(now, _RUNS_A_STEP):
                family, erased = _family(store, trace, name, client.session.masking)
                run = family.run_of(agent := family.spans[name])
                own, thread = [name, *(span.id for span in run.own)], thread_of(agent)
                if name in erased:
                    for span in own:
                        store.reword(trace, span, None)
                    store.settle(trace, name, None)
                    continue
                store.assign(
                    trace, own, thread, request_id(thread, run.message, fit_name(agent.name))
                )
                lacks_content |= run.lacks_content
                if not before and now < arrived + run.patience:
                    store.settle(trace, name, arrived + run.patience)
                    continue
                has_told, has_waiting = store.other_turns(thread, name)
                is_known = (has_told or thread in threads) and not has_waiting
                earlier = msgspec.json.decode(before, type=Told) if before else None
                new, after = tell(run, earlier, knows_thread=is_known)
                threads.add(thread)
                signals += new
                told.append((trace, name, after))
        # A thread's turns must be logged in their order.
        signals.sort(key=lambda signal: signal.at.timestamp() if signal.at else now)
        return _Step(signals, told, lacks_content)

    def _mark(self, client: Client, step: _Step) -> float | None:
        with open_spans(self._home.spans_file(client.session.log.space)) as store:
            for trace, name, told in step.told:
                store.settle(trace, name, None, _encode(told))
            if (now := time.time()) - self._expired_at >= _IDLE_SECONDS:
                store.expire(now)
                self._expired_at = now
            return store.next_due()


def _read(body: bytes, kind: str, packing: str) -> tuple[list[AgentSpan], list[str]]:
    try:
        body = _unpacked(body, packing)
        return read_spans(from_protobuf(body) if kind == PROTOBUF else from_json(body))
    except (OSError, EOFError, zlib.error):
        raise BadInput(f"The body is not whole {packing} data. Nothing was taken.") from None
    except Damaged as damage:
        raise BadInput(
            f"The body is {damage}. Nothing was taken; check its Content-Type."
        ) from None


def _unpacked(body: bytes, packing: str) -> bytes:
    if packing == "gzip":
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_EXPORT_BYTES + 1)
    elif packing == "deflate":
        body = (stream := zlib.decompressobj()).decompress(body, MAX_EXPORT_BYTES + 1)
        if not stream.eof and len(body) <= MAX_EXPORT_BYTES:
            raise EOFError
    elif packing != "identity":
        raise HTTPException(415, "The Content-Encoding must be gzip or deflate, if there is one.")
    if len(body) > MAX_EXPORT_BYTES:
        raise HTTPException(413, f"It unpacks to over {MAX_EXPORT_BYTES:,} bytes. Send less.")
    return body


def _receipt(kind: str, rejected: int, said: str) -> Response:
    if kind == JSON:
        partly = {"rejectedSpans": str(rejected), "errorMessage": said}
        return as_json({"partialSuccess": partly} if said else {})
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

    receipt = service.ExportTraceServiceResponse()
    if said:
        receipt.partial_success.rejected_spans = rejected
        receipt.partial_success.error_message = said
    return Response(receipt.SerializeToString(), media_type=PROTOBUF)


def _facts(span: AgentSpan) -> bytes:
    return _encode(replace(span, words={}))


def _mask(spans: list[AgentSpan], masking: Masking) -> None:
    """In place. A secret that one span names is known again in the others of its trace."""
    found = defaultdict[str, set[str]](set)
    for span in spans:
        if span.words:
            span.words = masking.redactor.value(span.words, own := set[str]())
            for name in (span.trace, thread_of(span)) if own else ():
                found[name] |= own
    for name, values in found.items():
        masking.remember(name, values)
    for span in spans:
        _mask_repeats(span, masking)


def _mask_repeats(span: AgentSpan, masking: Masking) -> bool:
    text = "\n".join(map(str, span.words.values()))
    names = {span.trace, thread_of(span)} if text else ()
    if values := {value for name in names for value in masking.repeated(name, text)}:
        span.words = masking.redactor.knowing(values).value(span.words)
    return bool(values)


def _family(store: SpanStore, trace: str, name: str, masking: Masking) -> tuple[SpanTree, set[str]]:
    """With the ids of those whose words were erased."""
    family, erased = SpanTree(), set()
    for facts, words in store.family(trace, name):
        family.add(span := _decode(facts))
        if words is None:
            erased.add(span.id)
            continue
        span.words = msgspec.json.decode(words)
        # The span that shows a value to be a secret may have come after this one.
        if _mask_repeats(span, masking):
            store.reword(trace, span.id, _encode(span.words))
    return family, erased
