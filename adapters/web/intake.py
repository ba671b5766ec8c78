"""A posted body of signals: one object, an array, JSON Lines, or CloudEvents."""

import asyncio
import codecs
import email.utils
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import msgspec
from starlette.exceptions import HTTPException

from adapters.sources.cloudevents import from_event, is_event
from adapters.sources.options import SourceOptions
from adapters.sources.records import NOT_JSON, is_json
from adapters.sources.spelling import respelled
from reactor.client.bulk import Import
from reactor.client.client import Client
from signalstream.errors import BadInput
from signalstream.redaction import Redactor
from signalstream.signals import Signal
from signalstream.wire import Raw, read_signal, write_entry

MAX_BODY_BYTES = 4 << 20
MAX_ENTRIES = 10_000
_SIGNAL = {"kind", "thread"}


class BadEntry(msgspec.Struct):
    entry: int
    """Its line, or its place in the array, from 1."""
    reason: str


class Receipt(msgspec.Struct, omit_defaults=True):
    accepted: int
    rejected: list[BadEntry]
    masked: list[int] = []
    """The entries in which a secret was masked."""


async def take_in(
    client: Client, body: bytes, headers: Mapping[str, str], redactor: Redactor
) -> Receipt:
    """Returns once JetStream has acknowledged the good entries."""
    # A structured event may repeat its attributes as headers, so the media type decides.
    is_structured = headers.get("content-type", "").lower().startswith("application/cloudevents")
    if "ce-specversion" in headers and not is_structured:
        body = msgspec.json.encode(_binary_event(body, headers))
    signals, bad = await asyncio.to_thread(_read, body)
    masking, given = client.session.masking, list(signals.values())
    masking.add(redactor)
    # Here already, since a conflict is found below by the text that was logged.
    signals = dict(zip(signals, await asyncio.to_thread(masking.signals, given), strict=True))
    masked = [
        n for (n, signal), old in zip(signals.items(), given, strict=True) if signal is not old
    ]
    sending = Import(client)
    await sending.send(list(signals.values()))
    # Only the fold sees an `id_conflict`, and the log's message may hold others' entries too.
    rejections = await sending.rejections()
    reasons = {rejection.text: rejection.reason for rejection in rejections}
    unplaced, longest = Counter(r.text for r in rejections), max(map(len, reasons), default=0)
    # From the end: a long text is kept cut, and of two that begin alike the later one conflicts.
    for number in reversed(list(signals) if rejections else []):
        if unplaced[text := msgspec.json.encode(signals[number]).decode()[:longest]]:
            unplaced[text] -= 1
            bad.append(BadEntry(number, reasons[text]))
            del signals[number]
    return Receipt(len(signals), sorted(bad, key=lambda entry: entry.entry), masked)


def _read(body: bytes) -> tuple[dict[int, Signal], list[BadEntry]]:
    entries = _split(body.removeprefix(codecs.BOM_UTF8))
    if len(entries) > MAX_ENTRIES:
        raise HTTPException(
            413, f"The body has over {MAX_ENTRIES:,} entries. Send fewer at a time."
        )
    signals, bad = {}, []
    for number, raw in enumerate(entries, start=1):
        if isinstance(raw, bytes) and not raw.strip():
            continue
        try:
            signal = _read_entry(raw)
            write_entry(signal)
            signals[number] = signal
        except BadInput as error:
            bad.append(BadEntry(number, str(error)))
    return signals, bad


def _binary_event(body: bytes, headers: Mapping[str, str]) -> dict[str, str]:
    """In that mode the attributes are headers, and the body is the data."""
    event = {
        name[3:]: _attribute(name, value)
        for name, value in headers.items()
        if name.startswith("ce-")
    }
    if body:
        event["datacontenttype"] = headers.get("content-type", "application/json")
        event["data_base64"] = b64encode(body).decode()
    return event


def _attribute(header: str, value: str) -> str:
    """The binding's order: first the quotes go, and then the percent signs."""
    bare = email.utils.unquote(value) if value.startswith('"') else value
    try:
        # The server has read the header's bytes as Latin-1.
        return unquote_to_bytes(bare.encode("latin-1")).decode()
    except UnicodeError:
        raise BadInput(
            f"The header {header} is not UTF-8. Nothing was taken; percent-encode it as UTF-8."
        ) from None


def _read_entry(raw: Raw) -> Signal:
    if b'"specversion"' in bytes(raw):
        with suppress(*NOT_JSON):
            fields = msgspec.json.decode(raw)
            # A signal may have an unknown field of that name.
            if isinstance(fields, dict) and is_event(fields) and not fields.keys() >= _SIGNAL:
                return respelled(from_event(fields), SourceOptions())
    return read_signal(raw)


def _split(body: bytes) -> Sequence[Raw]:
    whole, lines = body.strip(), body.rstrip().split(b"\n", MAX_ENTRIES)
    if not whole:
        raise BadInput("The body is empty. Send one JSON object, an array of them, or JSON Lines.")
    try:
        if whole.startswith(b"["):
            return msgspec.json.decode(whole, type=list[msgspec.Raw])
        return [msgspec.json.decode(whole, type=msgspec.Raw)]
    except NOT_JSON as error:
        first = whole.partition(b"\n")[0].strip()
        # In a broken document, a line that happens to be whole is no entry of its own.
        if first == b"{" or (first.startswith(b"[") and not is_json(first)):
            raise BadInput(
                f"{error}. Nothing was taken; mend the body and send it again."
            ) from None
    return lines
