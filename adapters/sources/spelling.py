"""Respells a signal's fields, so that the strict decoder gives it the clean form's id."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import msgspec

from adapters.sources.options import SourceOptions
from adapters.sources.times import read_time
from signalstream.errors import BadInput
from signalstream.signal import SIGNAL_KINDS, Signal
from signalstream.wire import read_signal

NAME_FIELDS = ("id", "source", "thread", "message", "from", "to")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WHOLE = re.compile(r"([-+]?\d{1,12})(?:\.0{1,2})?")


@lru_cache(maxsize=4096)
def bare(word: str) -> str:
    """`Ack Received`, `ack-received` and `ackReceived` are one word."""
    return re.sub(r"[\s\ufeff\u200b_.-]+", "", unicodedata.normalize("NFKC", word)).casefold()


FIELDS = {bare(name): name for name in Signal.__struct_encode_fields__ if name != "$unknown"}
KINDS: dict[str, str] = {bare(kind): kind for kind in SIGNAL_KINDS} | {
    "ack": "ack_received",
    "acked": "ack_received",
    "acknowledged": "ack_received",
}


def with_field_names(given: dict[str, Any]) -> dict[str, Any]:
    """Beside an exact `text`, a `Text` stays an unknown field."""
    fields: dict[str, Any] = {}
    for key, value in given.items():
        name = FIELDS.get(bare(key), key)
        name = key if name in given else name
        if fields.setdefault(name, value) != value:
            raise BadInput(f"`{name}` is given twice, with two values; keep one")
    return fields


def respelled(given: dict[str, Any], options: SourceOptions) -> Signal:
    fields = with_field_names(given)
    for name, value in fields.items():
        if value is not None and value != "":
            fields[name] = _value(name, value, options)
    return read_signal(msgspec.json.encode(fields))


def _value(name: str, value: Any, options: SourceOptions) -> Any:
    """What cannot be respelled is left for the decoder to refuse."""
    if name == "to" and isinstance(value, list):
        return [_as_text(name, each) for each in value]
    if name in NAME_FIELDS or name in ("text", "reason"):
        return _as_text(name, value)
    if name == "kind" and isinstance(value, str):
        return KINDS.get(bare(value[:100]), value)
    if name in ("at", "due", "implied_at"):
        return read_time(name, value, options)
    if name in ("priority", "v"):
        if whole := _WHOLE.fullmatch(str(value).strip()):
            return int(whole[1])
        raise BadInput(f"`{name}` {str(value)[:60]!r} is not a whole number; write only its digits")
    if name == "expects_reply":
        return _TRUTHS.get(str(value).strip().lower(), value)
    if name in ("contract", "actions") and isinstance(value, str):
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise BadInput(f"`{name}` is not valid JSON; write it as JSON, or omit it") from None
    return value


def _as_text(name: str, value: Any) -> Any:
    if type(value) is float and abs(value) >= 2**53:
        raise BadInput(f"`{name}` {value} has lost digits as a number; save it as text")
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (int, float) else value
