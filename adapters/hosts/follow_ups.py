"""Tells a complaint about the turn before, and a message that the person did not write. Pure."""

import re

from omega.requests import read_request

_COMPLAINS = 0.6
_RELAYED = re.compile(
    r"(?:Another Claude session sent a message:\s*)?"
    r"<(?:heartbeat|[\w-]+[-_](?:message|event|notification))[\s>]"
)
_ERROR = re.compile(
    r"\b(?:\w*(?:Error|Exception)|error|ERROR|panic|fatal)(?:\[\w+\]| \w+\d)?: .{12,}"
)
_ERROR_WORDS = ("rror", "Exception", "ERROR", "panic", "fatal")
_MAX_PASTED = 20_000


def is_relayed(text: str) -> bool:
    return bool(_RELAYED.match(text))


def is_complaint(text: str, request_before: str) -> bool:
    errors = _errors(text)
    is_same_error = bool(errors and errors & _errors(request_before))
    return is_same_error or read_request(text).chance("complaint") > _COMPLAINS


def _errors(text: str) -> set[str]:
    """The pattern is slow, so it is tried only on the lines that may match."""
    lines = (line for line in text[:_MAX_PASTED].split("\n") if ": " in line)
    suspects = (line for line in lines if any(map(line.__contains__, _ERROR_WORDS)))
    return {found.strip() for line in suspects for found in _ERROR.findall(line)}
