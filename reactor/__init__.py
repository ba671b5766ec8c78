"""Signal Reactor's Python API. These names are the public ones; the submodules are not."""

from importlib import import_module
from typing import TYPE_CHECKING

from reactor.fold.transitions import Refused
from reactor.obligation import Obligation
from signalstream.entries import Verdict
from signalstream.errors import BadInput, MaskedWarning, NotFound, ReactorError, Unavailable
from signalstream.signals import Contract, Usage

if TYPE_CHECKING:
    from reactor.changes import Change
    from reactor.client.client import Client, connect
    from reactor.explain import Explanation
    from reactor.health import Health

__all__ = [
    "BadInput",
    "Change",
    "Client",
    "Contract",
    "Explanation",
    "Health",
    "MaskedWarning",
    "NotFound",
    "Obligation",
    "ReactorError",
    "Refused",
    "Unavailable",
    "Usage",
    "Verdict",
    "connect",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Importing nats takes longer than a small readback, which has no use for it.
        if name in __all__:
            return getattr(import_module("reactor.client.client"), name)
        raise AttributeError(f"module 'reactor' has no attribute {name!r}")
