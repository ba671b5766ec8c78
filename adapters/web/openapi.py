"""The API in OpenAPI 3.1. Its schemas come from the types that the routes send and take."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from adapters.web.http import KINDS, STATES
from adapters.web.intake import Receipt
from reactor.changes import TOPICS, Change, ChangePage
from reactor.health.report import Health, QueueHealth
from reactor.obligation import Obligation
from reactor.protocol import Loop
from signalstream.entries import Count
from signalstream.signals import Name, RunEnding, Signal

Document = dict[str, Any]
_JSON = "application/json"
_SCHEMAS = "#/components/schemas/{name}"
_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}
_PLAIN_TEXT = {"text/plain": {"schema": _TEXT}}
_OTLP = {"application/x-protobuf": {}, _JSON: {"schema": _OBJECT}}
_ERRORS = {
    400: "The request is not valid.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin header is foreign.",
    404: "No obligation has that id.",
    409: "It waits for no reply, or has changed since that `revision`.",
    413: "The body is too large. Nothing was taken.",
    503: "The reactor or its server is not answering. Try again.",
}


class Error(msgspec.Struct):
    error: Annotated[str, Meta(description="The cause and the remedy.")]


class Probe(msgspec.Struct):
    status: Literal["ok", "ready", "not_ready"]


class Reply(msgspec.Struct, forbid_unknown_fields=True):
    text: str
    by: Name = "http"
    revision: Count | None = None


class ObligationPage(msgspec.Struct):
    obligations: list[Obligation]
    next: Annotated[str | None, Meta(description="The next page's cursor; null on the last page.")]


@cache
def description() -> Document:
    about = "Later releases may add routes, parameters and fields. They remove none."
    token = {"type": "http", "scheme": "bearer", "description": "What REACTOR_HOME/token holds."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Signal Reactor", "version": "1", "description": about},
        "servers": [{"url": "/"}],
        "security": [{"token": []}],
        "paths": _work_paths() | _intake_paths() | _status_paths(),
        "components": {"securitySchemes": {"token": token}, "schemas": _schemas()},
    }


def _schemas() -> Document:
    types = Error, Probe, Receipt, Reply, Signal, ObligationPage, ChangePage, Health
    schemas: Document = msgspec.json.schema_components(types, ref_template=_SCHEMAS)[1]
    for schema in schemas.values():
        schema.pop("description", None)  # A docstring is for those who read the code.
    for kind in (Signal, Obligation, Change, QueueHealth, Loop):
        for field in msgspec.structs.fields(kind):
            if datetime in (field.type, *get_args(field.type)):
                schemas[kind.__name__]["properties"][field.encode_name]["format"] = "date-time"
    schemas["Obligation"]["required"] = list(schemas["Obligation"]["properties"])
    # The decoder fills some fields in, and keeps those that it does not know.
    signal, fields = schemas["Signal"], schemas["Signal"]["properties"]
    del signal["additionalProperties"], fields["v"], fields["implied_at"], fields["$unknown"]
    del fields["id"]["default"], fields["source"]["default"]
    signal["description"] = "One fact. Unknown fields are kept."
    fields["actions"]["description"] = "The run's calls: `tool`, `ok`, `path`, `command`, `output`."
    fields["ending"] = {"enum": list(get_args(RunEnding))}
    fields["todos"] = {"type": "array", "items": _TEXT}
    del schemas["Contract"]["additionalProperties"]  # A later release may send more.
    return schemas


def _work_paths() -> Document:
    one = [_parameter("id", "Its id, or a prefix that only it has.", place="path")]
    limit = {"type": "integer", "minimum": 1, "maximum": 1000, "default": 100}
    states = _one_of(STATES) | {"default": "open"}
    return {
        "/api/obligations": _route(
            "listObligations",
            "List obligations, in the order the log opened them.",
            {200: _content("One page.", ObligationPage)} | _errors(400),
            parameters=[
                _parameter("agent", "Who owes it."),
                _parameter("thread", "The conversation."),
                _parameter("kind", "One kind.", _one_of(KINDS)),
                _parameter("state", "One state, all open ones, or all.", states),
                _parameter("limit", "The size of a page.", limit),
                _parameter("cursor", "The `next` of the page before."),
            ],
        ),
        "/api/obligations/{id}": _route(
            "getObligation",
            "Read one obligation.",
            {200: _content("The obligation.", Obligation)} | _errors(400, 404),
            parameters=one,
        ),
        "/api/obligations/{id}/reply": _route(
            "postReply",
            "Answer the question that blocks the work, so that it goes on.",
            {200: _content("The obligation that goes on.", Obligation)} | _errors(400, 404, 409),
            _content("`revision` is the obligation's, from when you read its question.", Reply),
            parameters=one,
        ),
        "/api/obligations/{id}/logs": _route(
            "getLogs",
            "Read what its attempts printed, if their duty loop shares the reactor's home.",
            {200: _content("Masked lines.", _PLAIN_TEXT)} | _errors(400, 404),
            parameters=one,
        ),
        "/api/changes": _route(
            "listChanges",
            "Read the changes after a cursor. With none, it gives the present cursor.",
            {200: _content("Ask again with `cursor`: at once, if there is `more`.", ChangePage)}
            | _errors(400),
            parameters=[
                _parameter("after", "A cursor.", {"type": "integer", "minimum": 0}),
                _parameter("agent", "Who owes the work."),
                _parameter("only", "The topics.", {"type": "array", "items": _one_of(TOPICS)}),
            ],
        ),
    }


def _intake_paths() -> Document:
    signal = _reference(Signal)
    forms = {
        _JSON: {"oneOf": [signal, {"type": "array", "items": signal}]},
        "application/x-ndjson": _TEXT | {"description": "One signal a line."},
        "application/cloudevents+json": _OBJECT,
        "application/cloudevents-batch+json": {"type": "array", "items": _OBJECT},
    }
    return {
        "/api/signals": _route(
            "postSignals",
            "Publish signals, and answer once JetStream has acknowledged them. A repeat is safe.",
            {
                200: _content("Every entry is in the log.", Receipt),
                422: _content("Some entries were rejected. The others are in the log.", Receipt),
            }
            | _errors(400, 413),
            _content(
                "At most 4 MiB and 10,000 entries. With the header ce-specversion, it is the data "
                "of one CloudEvent.",
                {form: {"schema": schema} for form, schema in forms.items()},
            ),
        ),
        "/v1/traces": _route(
            "exportTraces",
            "Send agents' spans, as OTLP over HTTP specifies.",
            {
                200: _content("The spans are on the disk, but for any that it counts.", _OTLP),
                "default": _content("A google.rpc.Status. Retry only after 503.", _OTLP),
            },
            _content("An ExportTraceServiceRequest, plain, gzip or deflate.", _OTLP),
        ),
    }


def _status_paths() -> Document:
    foreign = {403: _content(_ERRORS[403], Error)}
    return {
        "/api/health": _route(
            "getHealth",
            "Read what `reactor health --json` prints.",
            {200: _content("The status, healthy or not, with its reasons.", Health)} | _errors(),
        ),
        "/api/openapi.json": _route(
            "getOpenApi",
            "Read this description.",
            {200: _content("An OpenAPI document.", {_JSON: {"schema": _OBJECT}})} | _errors(),
        ),
        "/metrics": _route(
            "getMetrics",
            "Read the Prometheus metrics.",
            {200: _content("The text exposition format.", _PLAIN_TEXT)} | _errors(),
        ),
        "/healthz": _route(
            "isAlive",
            "Probe whether the process runs.",
            {200: _content("It runs.", Probe)} | foreign,
            security=[],
        ),
        "/readyz": _route(
            "isReady",
            "Probe whether the reactor has caught up and answers through the log.",
            {200: _content("It is ready.", Probe), 503: _content("It is not.", Probe)} | foreign,
            security=[],
        ),
    }


def _route(
    name: str,
    summary: str,
    responses: dict[Any, Document],
    body: Document | None = None,
    **more: object,
) -> Document:
    """A POST if it takes a body, and otherwise a GET."""
    by_status = {str(status): response for status, response in responses.items()}
    operation = {"operationId": name, "summary": summary, "responses": by_status} | more
    if body is None:
        return {"get": operation}
    return {"post": operation | {"requestBody": body | {"required": True}}}


def _content(says: str, content: type | Document) -> Document:
    """A response, or a request's body. A type stands for its JSON."""
    by_form = {_JSON: {"schema": _reference(content)}} if isinstance(content, type) else content
    return {"description": says, "content": by_form}


def _errors(*statuses: int) -> dict[int, Document]:
    """With those that any route behind the token can give."""
    return {status: _content(_ERRORS[status], Error) for status in (*statuses, 401, 403, 503)}


def _parameter(name: str, says: str, schema: Document = _TEXT, place: str = "query") -> Document:
    named = {"name": name, "in": place, "required": place == "path"}
    return named | {"description": says, "schema": schema}


def _reference(kind: type) -> Document:
    return {"$ref": _SCHEMAS.format(name=kind.__name__)}


def _one_of(words: Iterable[str]) -> Document:
    return _TEXT | {"enum": list(words)}
