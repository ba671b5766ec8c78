"""Any framework, through the spans that OpenTelemetry's conventions for generative AI describe."""

import re
from pathlib import Path

from adapters.hosts.host import HistoryFormat, Host, lazy

_AS_JSON = re.compile(rb'\{\s*"resourceSpans"\s*:').match
_IS_FRAMED = re.compile(rb"(?s)[\0-\3].{3,9}\(\xef\xbf\xbd/").match
"""A length and then zstd's mark, as they look once they have been taken for text."""


def _owns_file(path: Path, start: bytes) -> bool:
    from adapters.hosts.otel.frames import first_frame, is_protobuf

    if _IS_FRAMED(start):
        start = first_frame(path)
    return bool(_AS_JSON(start)) or is_protobuf(start)


HOST = Host(
    name="otel",
    title="OpenTelemetry",
    history=HistoryFormat(
        reader=lazy("adapters.hosts.otel.transcript:OtelReader"),
        owns_file=_owns_file,
        project_of=lambda path, start: "",
        owns_record=lambda record: "resourceSpans" in record,
    ),
)
