"""Sorts any number of signals by time, in bounded memory, keeping ties in input order."""

import heapq
import tempfile
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import IO

import msgspec

from signalstream.signal import Signal

_BLOCK = 250
_IN_MEMORY_BYTES = 8 << 20

Row = tuple[datetime, int, Signal]
"""A signal with its time and its place in the input; no two have the same place."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[list[int], list[Signal]]).decode


class ExternalSort:
    """Sorted runs in a temporary file. Input that is nearly in order makes one or two."""

    def __init__(self, default_time: datetime) -> None:
        self._default_time = default_time
        self.count = 0
        # Unbuffered, since a forked process moves the position too.
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, buffering=0)  # noqa: SIM115
        self._runs: list[list[tuple[int, int]]] = []
        self._ends: list[datetime] = []

    def close(self) -> None:
        self._file.close()

    def add(self, times: list[datetime], places: list[int], signals: list[Signal]) -> None:
        """The three lists match, and are sorted by time and place."""
        run = next((n for n, end in enumerate(self._ends) if end <= times[0]), len(self._runs))
        if run == len(self._runs):
            self._runs.append([])
            self._ends.append(times[-1])
        self._ends[run] = times[-1]
        for start in range(0, len(signals), _BLOCK):
            block = _encode((places[start : start + _BLOCK], signals[start : start + _BLOCK]))
            self._runs[run].append((self._file.tell(), len(block)))
            while block:
                block = block[self._file.write(block) :]
        self.count += len(signals)

    def runs(self) -> list[Iterator[Row]]:
        return [chain.from_iterable(map(self._read, blocks)) for blocks in self._runs]

    def _read(self, block: tuple[int, int]) -> Iterator[Row]:
        self._file.seek(block[0])
        places, signals = _decode(self._file.read(block[1]))
        default = self._default_time
        times = [signal.at or signal.implied_at or default for signal in signals]
        return zip(times, places, signals, strict=True)


def chunks(sorters: list[ExternalSort], size: int) -> Iterator[list[Row]]:
    """All their signals, in order."""
    runs = [run for sorter in sorters for run in sorter.runs()]
    rows = runs[0] if len(runs) == 1 else heapq.merge(*runs)
    while chunk := list(islice(rows, size)):
        yield chunk
