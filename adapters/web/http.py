"""Reads a query string, and answers in JSON with the status of each kind of error."""

from collections.abc import Mapping, Sequence
from typing import get_args

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from reactor.fold.transitions import Refused
from reactor.obligation import Kind, State
from signalstream.errors import BadInput, NotFound
from signalstream.redaction import quoted
from signalstream.wire import suggestion

JSON, PROTOBUF = "application/json", "application/x-protobuf"
KINDS: tuple[str, ...] = get_args(Kind)
STATES: tuple[str, ...] = ("open", "all", *get_args(State))

_STATUSES = ((NotFound, 404), (BadInput, 400), (Refused, 409))


def choice(given: Mapping[str, str], name: str, choices: Sequence[str]) -> str | None:
    value = given.get(name) or None
    if value is not None and value not in choices:
        raise BadInput(f"`{name}` cannot be {quoted(value)}; {suggestion(value, choices)}")
    return value


def number(given: Mapping[str, str], name: str, default: int, low: int, high: int) -> int:
    value = given.get(name) or str(default)
    if not (value.isascii() and value.isdigit() and len(value) < 20 and low <= int(value) <= high):
        raise BadInput(f"`{name}` must be a whole number from {low:,} to {high:,}.")
    return int(value)


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def failure(
    request: HTTPConnection, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """OTLP wants a failure as a `Status`, in the encoding of the request."""
    if not request.scope["path"].startswith("/v1/"):
        return as_json({"error": message}, status, headers)
    if media_type(request.headers) != PROTOBUF:
        return as_json({"message": message}, status, headers)
    from opentelemetry.proto.trace.v1.trace_pb2 import Status

    # It has its message in the same field as `google.rpc.Status`, which is another package's.
    return Response(Status(message=message).SerializeToString(), status, headers, PROTOBUF)


def media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def failure_of(request: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure(request, error.status_code, error.detail, error.headers)
    return failure(request, status_of(error), str(error))
