"""Reads a person's message, offline, with a small learned model."""

from omega.requests.kinds import (
    CONTINUING,
    DEEDS,
    KINDS,
    NOTHING,
    WORDS,
    InteractionKind,
    Request,
    RequestKind,
    interaction_kind,
    read_request,
)

__all__ = [
    "CONTINUING",
    "DEEDS",
    "KINDS",
    "NOTHING",
    "WORDS",
    "InteractionKind",
    "Request",
    "RequestKind",
    "interaction_kind",
    "read_request",
]
