"""What a reader of files gives: signals, and the lines that it could not read."""

import msgspec

from signalstream.signals import Signal


class BadLine(msgspec.Struct, gc=False):
    """From the live log, `file` is the stream and `line` the message's sequence."""

    file: str
    line: int | None
    reason: str


class Batch(msgspec.Struct):
    """Signals from one stretch of one file, with the line that each stood on."""

    file: str
    signals: list[Signal] = []
    lines: list[int] = []
    bad: list[BadLine] = []
