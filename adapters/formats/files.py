"""Opens a file of signals, and reads it in batches."""

import os
import stat
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress

from adapters.formats.json_lines import read_json_lines
from reactor.readback.files import Batch
from signalstream.errors import BadInput

STDIN = "-"


class SignalFile:
    def __init__(self, path: str) -> None:
        self._path = path
        # A name that is not UTF-8 still has to fit into a JSON report.
        self.name = "<stdin>" if path == STDIN else os.fsencode(path).decode(errors="replace")
        try:
            status = os.stat(0 if path == STDIN else path)  # noqa: PTH116
        except OSError as error:
            raise self._unreadable(error) from None
        is_regular = stat.S_ISREG(status.st_mode)
        self.size = status.st_size if is_regular else None
        """None for a pipe, where a read may wait for ever."""
        self.can_reread = is_regular and path != STDIN
        self.position = 0

    def batches(self) -> Iterator[Batch]:
        # Not sys.stdin: a thread that still waits in that would hold up the interpreter's exit.
        is_stdin = self._path == STDIN
        try:
            with open(0 if is_stdin else self._path, "rb", closefd=not is_stdin) as stream:
                for batch in read_json_lines(stream, self.name):
                    with suppress(OSError):
                        self.position = stream.tell()
                    yield batch
        except OSError as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: OSError) -> BadInput:
        return BadInput(
            f"Cannot read {self.name}: {error.strerror}. Name a JSON Lines file, or - for stdin."
        )


def open_sources(
    paths: Sequence[str], arguments: Namespace, redactor: object = None
) -> list[SignalFile]:
    return [SignalFile(path) for path in paths]
