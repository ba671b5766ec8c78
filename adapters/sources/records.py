"""What the readers of all formats share: from one record of a file to its signals."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from adapters.hosts.finding import source_of_record
from adapters.sources.cloudevents import from_event, is_event
from adapters.sources.options import SourceOptions
from adapters.sources.spelling import FIELDS, bare, respelled
from reactor.readback.batch import BadLine, Batch
from signalstream.errors import BadInput
from signalstream.signals import Signal
from signalstream.wire import read_signal

HALF_WRITTEN = "half-written: the file ends in the middle of this; read it again once it is whole"
WRONG_ENCODING = "not UTF-8 text; name its encoding, as in --encoding cp1252"
_REWRITTEN = (
    "a record from a host's transcript, which is read only from a file, with one record on each "
    "line or all in one array; name the host's own file"
)
_LIST_NAMES = ("signals", "events", "items", "entries", "records", "data")
_OF_AN_ISSUE = {"number", "id", "body", "labels", "assignees"}
_AN_ISSUE = "an issue, and no signal; to have a list of issues done, give it to `reactor run`"
NOT_JSON = (msgspec.DecodeError, ValueError, RecursionError)


def without_place(reason: str) -> str:
    return re.sub(r"^entry \d+: ", "", reason)


def is_json(raw: bytes) -> bool:
    try:
        msgspec.json.decode(raw.decode(errors="replace"), type=msgspec.Raw)
    except NOT_JSON:
        return False
    return True


def is_misread(signal: Signal) -> bool:
    """Whether the strict decoder took a field in another spelling for an unknown one."""
    return any(bare(key) in FIELDS or bare(key) == "specversion" for key in signal.unknown or ())


class RecordReader(ABC):
    """Takes UTF-8 in pieces of any size, and gives each record as soon as it is whole."""

    def __init__(self, name: str, options: SourceOptions, lines_before: int = 0) -> None:
        self._name, self._options = name, options
        self._ended_lines, self._rest = lines_before, b""
        self._previous: datetime | None = None

    @property
    def is_waiting(self) -> bool:
        return bool(self._rest.strip())

    @abstractmethod
    def feed(self, block: bytes) -> Batch: ...

    @abstractmethod
    def finish(self) -> Batch:
        """What the end of the file makes of the rest."""

    def settle(self) -> Batch:
        """A last record that may be whole, though only its writer's silence says so."""
        return Batch(self._name)

    def _imply_times(self, batch: Batch) -> Batch:
        previous = self._previous
        for signal in batch.signals:
            if signal.at is not None:
                previous = signal.at
            elif signal.implied_at is None:
                signal.implied_at = previous
        self._previous = previous
        return batch

    def _add(self, batch: Batch, line: int, read: Callable[[], Signal], place: str = "") -> None:
        try:
            batch.signals.append(read())
            batch.lines.append(line)
        except BadInput as error:
            batch.bad.append(BadLine(self._name, line, f"{place}{error}"))
        except RecursionError:
            batch.bad.append(BadLine(self._name, line, f"{place}nested too deeply; flatten it"))

    def _add_json(self, batch: Batch, line: int, raw: bytes) -> None:
        """One signal or event, an array of them, or an object that holds such an array."""
        try:
            signal = read_signal(raw)
            if not is_misread(signal):
                self._add(batch, line, lambda: signal)
                return
        except BadInput as error:
            refusal = str(error)
        try:
            value = msgspec.json.decode(raw)
        except NOT_JSON:
            reason = refusal if raw.decode(errors="replace").encode() == raw else WRONG_ENCODING
            batch.bad.append(BadLine(self._name, line, reason))
            return
        for number, entry in enumerate(_entries(value), start=1):
            place = "" if entry is value else f"entry {number}: "
            self._add(batch, line, lambda: self._read_entry(entry), place)  # noqa: B023

    def _read_entry(self, entry: Any) -> Signal:
        if not isinstance(entry, dict):
            return read_signal(msgspec.json.encode(entry))
        try:
            return respelled(from_event(entry) if is_event(entry) else entry, self._options)
        except BadInput:
            if source_of_record(entry):
                raise BadInput(_REWRITTEN) from None
            if _is_issue(entry):
                raise BadInput(_AN_ISSUE) from None
            raise


def _entries(value: Any) -> list[Any]:
    if isinstance(value, list) and (not value or any(isinstance(v, dict) for v in value)):
        return value
    keys = _keys(value)
    if not keys or "specversion" in keys or {"kind", "thread"} <= keys:
        return [value]
    lists = {key: held if isinstance(held, list) else [held] for key, held in value.items()}
    if holding := [held for held in lists.values() if any(map(_is_entry, held))]:
        return [entry for held in holding for entry in held]
    if keys & {"kind", "thread"} or _is_issue(value):
        return [value]
    lists = {key: held for key, held in value.items() if isinstance(held, list)}
    named = [entry for key, held in lists.items() if bare(key) in _LIST_NAMES for entry in held]
    # A snapshot with nothing to report holds an empty list, and nothing that would be lost.
    is_empty = any(bare(key) in _LIST_NAMES for key in lists) or not any(lists.values())
    return named or ([] if lists and is_empty else [value])


def _is_issue(value: Any) -> bool:
    keys = _keys(value)
    return "title" in keys and bool(keys & _OF_AN_ISSUE) and not keys & {"kind", *_LIST_NAMES}


def _is_entry(value: Any) -> bool:
    return bool(_keys(value) & {"kind", "specversion"})


def _keys(value: Any) -> set[str]:
    return set(map(bare, value)) if isinstance(value, dict) else set()
