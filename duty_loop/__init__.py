"""The resident worker. These names are the public ones; the submodules are not."""

from duty_loop.loop import DutyLoop
from duty_loop.wake import WakeContext

__all__ = ["DutyLoop", "WakeContext"]
