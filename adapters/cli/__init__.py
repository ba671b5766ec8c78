"""The `reactor` command."""

import atexit
import gc
from typing import NoReturn


def main() -> NoReturn:
    # What imports make lives to the end, so collecting during them, or at exit, only costs time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from adapters.cli import dispatch

    dispatch.main()
