"""A limit on work that a user's input can make endless, such as a schema's `pattern`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class OverLimit(BaseException):
    """Not an Exception, so that the code under the limit cannot swallow it."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Only a signal can stop a regular expression, so this holds on a POSIX main thread alone."""
    if (
        not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
    ):
        yield
        return

    def stop(*_: object) -> None:
        raise OverLimit

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
