"""The `reactor` command."""

from adapters.cli.dispatch import main

__all__ = ["main"]
