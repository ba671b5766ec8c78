"""JSON responses, and the status of each kind of error."""

from collections.abc import Mapping

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from reactor.fold.refusals import Refused
from signalstream.errors import BadInput, NotFound

_STATUSES = ((NotFound, 404), (BadInput, 400), (Refused, 409))


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return as_json({"error": message}, status, headers)


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def failure_of(_: object, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail, error.headers)
    return failure(status_of(error), str(error))
