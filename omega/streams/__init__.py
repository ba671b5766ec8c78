"""The events that a host prints while it runs. Each host's are parsed once, here. Pure.

The judge makes a record of them, and a duty loop writes them to the attempt's log.
"""

from typing import Any

from omega.streams import claude_code, codex, gemini
from omega.streams.events import Event, Stream

STREAMS = (claude_code.STREAM, codex.STREAM, gemini.STREAM)


def stream_of(printed: list[Any]) -> Stream | None:
    """By its first event or, if its start is lost, by its last."""
    opened = (stream for stream in STREAMS if printed and stream.starts(printed[0]))
    closed = (stream for stream in STREAMS if printed and stream.ends(printed[-1]))
    return next(opened, None) or next(closed, None)


def events_in(printed: Any) -> list[Event] | None:
    """Of one line of JSON. None unless it is a host's."""
    parsed = (stream.parse(printed) for stream in STREAMS)
    return next((events for events in parsed if events is not None), None)
