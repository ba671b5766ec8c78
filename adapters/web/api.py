"""The routes that programs may rely on. `openapi.json` describes each of them."""

import asyncio
from importlib.resources import files

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from adapters.web.backend import Backend
from adapters.web.guard import read_body
from adapters.web.http import KINDS, STATES, as_json, choice, number
from adapters.web.intake import MAX_BODY_BYTES, take_in
from reactor.obligation import Obligation
from signalstream.errors import BadInput, ReactorError
from signalstream.redaction import Redactor
from signalstream.wire import suggestion

_PROBE_SECONDS = 2
_FILTERS = ("agent", "thread", "kind", "state", "limit", "cursor")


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
            Route("/api/health", self._health),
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
        description = files(__package__).joinpath("openapi.json").read_bytes()
        return Response(description, media_type="application/json")

    async def _signals(self, request: Request) -> Response:
        body = await read_body(request, MAX_BODY_BYTES)
        async with self._backend.client() as client:
            receipt = await take_in(client, body, self._redactor)
        return as_json(receipt, 422 if receipt.rejected else 200)

    async def _obligations(self, request: Request) -> Response:
        given = request.query_params
        if unknown := next((name for name in given if name not in _FILTERS), None):
            raise BadInput(f"There is no filter {unknown[:60]!r}; {suggestion(unknown, _FILTERS)}")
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

    async def _health(self, _: Request) -> Response:
        async with self._backend.client() as client:
            return as_json(await client.health())
