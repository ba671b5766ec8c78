"""Warns of lines that could not be read."""

import re
from collections.abc import Iterable

from adapters.terminal.output import one_line, warn
from adapters.terminal.table import note_rest
from reactor.readback.batch import BadLine

MAX_BAD_LINES = 20
_FLAGS = re.compile(r"--(?:timezone|date-order|encoding)\b")


class BadLineWarnings:
    """What one flag settles is said once for a file, however many lines need it."""

    def __init__(self, most: int | None = None) -> None:
        self.shown = self._left_out = 0
        self._most = most
        self._named: set[tuple[str, str]] = set()

    def add(self, lines: Iterable[BadLine]) -> None:
        for bad in lines:
            flags = {(bad.file, flag) for flag in _FLAGS.findall(bad.reason)}
            if flags and flags <= self._named:
                continue
            self._named |= flags
            if self.shown == self._most:
                self._left_out += 1
                continue
            self.shown += 1
            place = bad.file if bad.line is None else f"{bad.file}:{bad.line}"
            others = ". Until then, every line like it is left out." if flags else ""
            warn(one_line(f"{place}: {bad.reason}{others}"))

    def note_left_out(self) -> None:
        note_rest(self.shown, self.shown + self._left_out, "--json lists them all.")


def warn_of_bad_lines(lines: Iterable[BadLine]) -> None:
    warnings = BadLineWarnings(MAX_BAD_LINES)
    warnings.add(lines)
    warnings.note_left_out()
