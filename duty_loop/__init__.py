"""The resident worker. These names are the public ones; the submodules are not."""

from importlib import import_module
from typing import TYPE_CHECKING

from duty_loop.context import WakeContext
from omega.run import Run

if TYPE_CHECKING:
    from duty_loop.loop import DutyLoop

__all__ = ["DutyLoop", "Run", "WakeContext"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The loop imports nats, and a readback of files needs only the wake context.
        if name == "DutyLoop":
            return import_module("duty_loop.loop").DutyLoop
        raise AttributeError(f"module 'duty_loop' has no attribute {name!r}")
