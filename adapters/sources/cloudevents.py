"""CloudEvents 1.0 in JSON. The attributes give defaults, and `data` has the last word."""

import base64
from typing import Any
from urllib.parse import quote

import msgspec

from adapters.sources.spelling import KINDS, bare, with_field_names
from signalstream.errors import BadInput

_ATTRIBUTES = {"type": "kind", "subject": "thread", "time": "at"}


def is_event(fields: dict[str, Any]) -> bool:
    return {"specversion", "type"} <= {bare(key) for key in fields}


def from_event(given: dict[str, Any]) -> dict[str, Any]:
    event = {key.strip().lower(): value for key, value in given.items() if value is not None}
    version = str(event.pop("specversion", ""))
    if version.partition(".")[0] != "1" and version != "0.3":
        raise BadInput(f"CloudEvents version {version[:20]!r} is unknown; write version 1.0")
    data = _take_data(event)
    event["type"] = _kind(str(event.get("type", "")))
    if "implied_at" in data:
        event.pop("time", None)
    defaults = {field: event.pop(name) for name, field in _ATTRIBUTES.items() if name in event}
    fields = defaults | with_field_names(event) | data
    if "thread" not in fields:
        raise BadInput("the event names no thread; give it a `subject`, or `thread` in its `data`")
    return fields


def to_event(fields: dict[str, Any]) -> dict[str, Any]:
    event = {
        "specversion": "1.0",
        "id": fields["id"],
        "source": quote(fields["source"], safe="/:"),
        "type": f"signalreactor.{fields['kind']}",
        "subject": fields["thread"],
        "time": fields.get("at") or fields.get("implied_at"),
        "datacontenttype": "application/json",
        "data": fields,
    }
    return {name: value for name, value in event.items() if value is not None}


def _kind(event_type: str) -> str:
    """The longest ending that is a kind, so that `….ack.received` is not `received`."""
    parts = event_type[:200].split(".")
    if len(parts) > 1 and parts[-1].lstrip("vV").isdigit():
        parts.pop()
    endings = (bare("".join(parts[start:])) for start in range(len(parts)))
    return next((KINDS[ending] for ending in endings if ending in KINDS), event_type)


def _take_data(event: dict[str, Any]) -> dict[str, Any]:
    data, media = event.pop("data", {}), str(event.pop("datacontenttype", "json"))
    event.pop("dataschema", None)
    try:
        if "data_base64" in event:
            data = base64.b64decode(event.pop("data_base64"), validate=True).decode()
        if isinstance(data, str) and "json" in media and data.lstrip().startswith("{"):
            data = msgspec.json.decode(data)
    except (msgspec.DecodeError, ValueError, TypeError):
        data = None
    if isinstance(data, str):
        return {"text": data}
    if not isinstance(data, dict):
        raise BadInput("the event's data cannot be read; write a JSON object, or UTF-8 text")
    return {name: value for name, value in with_field_names(data).items() if value is not None}
