"""OpenClaw as a source of facts. Nothing here routes work or judges a reply."""

from adapters.hosts.openclaw.layout import is_openclaw

__all__ = ["is_openclaw"]
