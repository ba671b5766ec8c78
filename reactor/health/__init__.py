"""How things are: named queries over the store, and the status that follows from them."""

from reactor.health.report import Health, QueueHealth

__all__ = ["Health", "QueueHealth"]
