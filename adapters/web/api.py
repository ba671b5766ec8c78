"""The routes that programs may rely on. `openapi.py` describes each of them."""

import asyncio
from collections.abc import Mapping, Sequence

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from adapters.web.backend import Backend
from adapters.web.guard import read_body
from adapters.web.http import KINDS, STATES, as_json, choice, number
from adapters.web.intake import MAX_BODY_BYTES, take_in
from adapters.web.openapi import Reply, description
from reactor.changes import TOPICS
from reactor.obligation import Obligation
from reactor.reads import GetChanges
from signalstream.errors import BadInput, ReactorError
from signalstream.redaction import Redactor, quoted
from signalstream.wire import suggestion

_PROBE_SECONDS = 2
_FILTERS = ("agent", "thread", "kind", "state", "limit", "cursor")


def _refuse_unknown(given: Mapping[str, str], filters: Sequence[str]) -> None:
    if unknown := next((name for name in given if name not in filters), None):
        raise BadInput(f"There is no filter {quoted(unknown)}; {suggestion(unknown, filters)}")


class HttpApi:
    def __init__(self, backend: Backend, redactor: Redactor) -> None:
        self._backend, self._redactor = backend, redactor
        self.routes = [
            Route("/healthz", self._healthz),
            Route("/readyz", self._readyz),
            Route("/metrics", self._metrics),
            Route("/api/openapi.json", self._openapi),
            Route("/api/signals", self._signals, methods=["POST"]),
            Route("/api/obligations", self._obligations),
            Route("/api/obligations/{id}", self._obligation),
            Route("/api/obligations/{id}/reply", self._reply, methods=["POST"]),
            Route("/api/obligations/{id}/logs", self._logs),
            Route("/api/changes", self._changes),
            Route("/api/health", self._health),
            Route("/v1/traces", self._traces, methods=["POST"]),
        ]

    async def _healthz(self, _: Request) -> Response:
        return as_json({"status": "ok"})

    async def _readyz(self, _: Request) -> Response:
        try:
            async with asyncio.timeout(_PROBE_SECONDS), self._backend.client() as client:
                await client.policy()
        except (ReactorError, TimeoutError):
            return as_json({"status": "not_ready"}, 503)
        return as_json({"status": "ready"})

    async def _metrics(self, _: Request) -> Response:
        # Here, so that a reactor that nobody scrapes never loads the library.
        from adapters.web.metrics import CONTENT_TYPE, exposition

        async with self._backend.client() as client:
            return Response(await exposition(client), media_type=CONTENT_TYPE)

    async def _openapi(self, _: Request) -> Response:
        return as_json(description())

    async def _signals(self, request: Request) -> Response:
        body = await read_body(request, MAX_BODY_BYTES)
        async with self._backend.client() as client:
            receipt = await take_in(client, body, request.headers, self._redactor)
        return as_json(receipt, 422 if receipt.rejected else 200)

    async def _traces(self, request: Request) -> Response:
        return await self._backend.traces().post(request, self._redactor)

    async def _obligations(self, request: Request) -> Response:
        given = request.query_params
        _refuse_unknown(given, _FILTERS)
        limit = number(given, "limit", 100, 1, 1000)
        values: dict[str, str | int | None] = {
            "agent": given.get("agent") or None,
            "thread": given.get("thread") or None,
            "kind": choice(given, "kind", KINDS),
            "state": choice(given, "state", STATES) or "open",
            "start": number(given, "cursor", 0, 0, 2**63 - 1),
            "limit": limit + 1,
        }
        async with self._backend.client() as client:
            rows = (await client.query("obligations_page", **values)).as_objects()
        page = [msgspec.json.decode(row["record"], type=Obligation) for row in rows[:limit]]
        cursor = str(rows[limit]["number"]) if rows[limit:] else None
        return as_json({"obligations": page, "next": cursor})

    async def _obligation(self, request: Request) -> Response:
        async with self._backend.client() as client:
            return as_json(await client.obligation(request.path_params["id"]))

    async def _reply(self, request: Request) -> Response:
        try:
            given = msgspec.json.decode(await read_body(request, MAX_BODY_BYTES), type=Reply)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise BadInput(f'{error}. Send a body like {{"text": "Semicolons."}}.') from None
        async with self._backend.client() as client:
            resumed = await client.reply(
                request.path_params["id"], given.text, by=given.by, revision=given.revision
            )
            return as_json(await client.obligation(resumed))

    async def _logs(self, request: Request) -> Response:
        async with self._backend.client() as client:
            text = "".join([piece async for piece in client.logs(request.path_params["id"])])
        return Response(text, media_type="text/plain")

    async def _changes(self, request: Request) -> Response:
        given = request.query_params
        _refuse_unknown(given, ("after", "agent", "only"))
        after = number(given, "after", 0, 0, 2**62) if given.get("after") else None
        only = (choice({"only": name}, "only", list(TOPICS)) for name in given.getlist("only"))
        read = GetChanges(after, given.get("agent") or None, [TOPICS[n] for n in only if n])
        async with self._backend.client() as client:
            return as_json(await client.read(read))

    async def _health(self, _: Request) -> Response:
        async with self._backend.client() as client:
            return as_json(await client.health())
