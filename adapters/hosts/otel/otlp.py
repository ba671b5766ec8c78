"""OTLP's export of traces, in JSON and in protobuf. Pure.

The structs have the attributes of protobuf's own classes, so that one reader serves both.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from adapters.hosts.records import Damaged, read_fields


class _Message(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class _Array(_Message, frozen=True):
    values: "tuple[AnyValue, ...]" = ()


class _Table(_Message, frozen=True):
    values: "tuple[Attribute, ...]" = ()


class AnyValue(_Message, frozen=True):
    string_value: str = ""
    int_value: int | float | str = 0
    double_value: float | str = 0.0
    bool_value: bool = False
    array_value: _Array = _Array()
    kvlist_value: _Table = _Table()


UNSET = AnyValue()
Values = dict[str, AnyValue]
"""Attributes, by their keys."""


class Attribute(_Message, frozen=True):
    key: str = ""
    value: AnyValue = UNSET


class OtlpEvent(_Message, frozen=True):
    name: str = ""
    attributes: tuple[Attribute, ...] = ()


class _Status(_Message, frozen=True):
    code: int | float | str = 0
    message: str = ""


class OtlpSpan(_Message, frozen=True):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    kind: int | float | str = 0
    start_time_unix_nano: int | float | str = 0
    end_time_unix_nano: int | float | str = 0
    attributes: tuple[Attribute, ...] = ()
    events: tuple[OtlpEvent, ...] = ()
    status: _Status = _Status()


class _Scope(_Message, frozen=True):
    spans: tuple[OtlpSpan, ...] = ()


class _Resource(_Message, frozen=True):
    attributes: tuple[Attribute, ...] = ()


class _ResourceSpans(_Message, frozen=True):
    resource: _Resource = _Resource()
    scope_spans: tuple[_Scope, ...] = ()


class TraceExport(_Message, frozen=True):
    resource_spans: tuple[_ResourceSpans, ...] = ()


_decode = msgspec.json.Decoder(TraceExport).decode


def from_json(data: bytes) -> TraceExport:
    try:
        return _decode(data)
    except (ValueError, RecursionError):
        try:
            return msgspec.convert(_without_nulls(read_fields(data)), TraceExport)
        except (ValueError, RecursionError) as error:
            raise Damaged(f"not OTLP's traces ({error})") from None


def _without_nulls(value: object) -> object:
    """In protobuf's JSON, `null` stands for a field's default."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def from_protobuf(data: bytes) -> TraceExport:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        export: Any = TracesData.FromString(data)
    except DecodeError:
        raise Damaged("not OTLP's traces in protobuf") from None
    return export  # type: ignore[no-any-return]


def by_key(attributes: Iterable[Attribute]) -> Values:
    values = {}
    for attribute in attributes:
        values[attribute.key] = attribute.value
    return values


def plain(value: AnyValue) -> object:
    """A whole number is the text that JSON makes of it."""
    if text := value.string_value:
        return text
    if whole := value.int_value:
        return str(whole)
    return (
        value.double_value
        or value.bool_value
        or list(map(plain, value.array_value.values))
        or {each.key: plain(each.value) for each in value.kvlist_value.values}
        or ""
    )
