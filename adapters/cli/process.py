"""How a command runs as a process: its event loop, its signals and its garbage collector."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from signalstream import lazy_log

T = TypeVar("T")


def run_async(work: Coroutine[Any, Any, T], *, is_brief: bool = False) -> T:
    """A brief command has ended before the faster event loop would have paid for its import."""
    start_logs_if_used()
    factory: Callable[[], asyncio.AbstractEventLoop] | None = None
    if not is_brief and sys.platform != "win32":
        from uvloop import new_event_loop as factory
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(work)


def start_logs_if_used() -> None:
    """Left alone, structlog writes to stdout; but importing it would slow the short commands."""
    if "structlog" in sys.modules:
        from adapters.terminal.logs import start_logs

        start_logs()
    else:
        lazy_log.before_first_use.append(start_logs_if_used)


def on_stop_signals(stop: Callable[[], object], *, hang_up: bool = False) -> None:
    loop = asyncio.get_running_loop()

    def pass_on(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop)

    for name in ("SIGINT", "SIGTERM", "SIGBREAK", *["SIGHUP"] * hang_up):
        if number := getattr(signal, name, None):
            try:
                loop.add_signal_handler(number, stop)
            except NotImplementedError:  # Windows.
                signal.signal(number, pass_on)


def relax_garbage_collector() -> None:
    """Signals and obligations hold no cycles, so walking them again and again frees nothing."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)
