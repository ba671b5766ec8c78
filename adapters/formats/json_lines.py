"""JSON Lines: one signal to a line."""

import codecs
from collections.abc import Iterator
from datetime import datetime
from io import BufferedIOBase

from reactor.readback.files import Batch
from reactor.readback.report import BadLine
from signalstream.errors import BadInput
from signalstream.limits import MAX_ENTRY_BYTES
from signalstream.wire import read_signal

_BLOCK_BYTES = 1 << 18


def read_json_lines(stream: BufferedIOBase, name: str) -> Iterator[Batch]:
    """Yields what has arrived without waiting for more, so that a pipe is followed live."""
    number = 0
    previous: datetime | None = None
    for lines in _blocks_of_lines(stream):
        batch = Batch(name)
        if not number:
            if lines[0].startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                batch.bad.append(BadLine(name, 1, "the file is UTF-16; save it as UTF-8"))
                yield batch
                return
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        for number, line in enumerate(lines, start=number + 1):  # noqa: B020
            try:
                signal = read_signal(line)
            except BadInput as error:
                if line.strip():
                    batch.bad.append(BadLine(name, number, str(error)))
                continue
            if signal.at is None:
                signal.implied_at = previous
            else:
                previous = signal.at
            batch.signals.append(signal)
            batch.lines.append(number)
        yield batch


def _blocks_of_lines(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    rest = b""
    while block := stream.read1(_BLOCK_BYTES):
        *lines, rest = (rest + block).split(b"\n")
        # Enough of an endless line is kept for it to be refused as too large.
        rest = rest[: 8 * MAX_ENTRY_BYTES]
        if lines:
            yield lines
    if rest:
        yield [rest]
