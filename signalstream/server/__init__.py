"""The local `nats-server`: found or fetched, started, supervised, and stopped with its parent."""

from signalstream.server.binary import find_server
from signalstream.server.local import LocalServer

__all__ = ["LocalServer", "find_server"]
