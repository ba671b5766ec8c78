"""Keeps the cost of reading a file linear, whatever a lexer or a parser makes of it."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS = 2.0
SECONDS_PER_BYTE = 10e-6
"""Of this thread's CPU, so that a busy machine changes no verdict. Real code takes far less."""

_deadline = ContextVar("deadline", default=math.inf)
_steps = itertools.count()


class TooSlow(Exception):
    pass


@contextmanager
def budget(size: int) -> Iterator[None]:
    """Gives up the block, silently, once it has had its time for `size` bytes."""
    token = _deadline.set(time.thread_time() + SECONDS + size * SECONDS_PER_BYTE)
    try:
        yield
    except (TooSlow, RecursionError):
        pass
    finally:
        _deadline.reset(token)


def is_spent() -> bool:
    return time.thread_time() > _deadline.get()


def step() -> None:
    """To be called in every loop whose turns may be slow. Reading the clock is slow too."""
    if not next(_steps) % 61 and is_spent():
        raise TooSlow
