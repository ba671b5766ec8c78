"""What one run said and did, from the messages of a session that other runs share. Pure."""

from datetime import UTC, datetime

from adapters.openclaw.events import Event, Prompt, Result, Speech, read_message
from adapters.openclaw.tools import Call, Fields, actions_of, text_of
from adapters.openclaw.wording import MAX_TEXT
from signalstream.signal import Action

# Only the order of these events matters.
_UNPLACED = {"id": "", "at": datetime.min.replace(tzinfo=UTC), "line": 0}


def events_of(run: str, messages: list[Fields]) -> list[Event]:
    events = []
    for message in messages:
        event = read_message(message, _UNPLACED)
        if isinstance(event, Speech) and len(whole := text_of(message.get("content"))) > MAX_TEXT:
            # History clips a long reply, but a contract may need all of it.
            event.text = whole
        if event and event.run == run:
            events.append(event)
    return events


def final_text(events: list[Event]) -> str | None:
    """None unless the run's last words ended its turn."""
    said = [event for event in events if isinstance(event, Speech)]
    return said[-1].text if said and said[-1].stop == "stop" and not said[-1].calls else None


def recorded_actions(events: list[Event]) -> list[Action] | None:
    """None if the events do not reach back to the prompt: a part is no record."""
    if not any(isinstance(event, Prompt) for event in events):
        return None
    results = [event for event in events if isinstance(event, Result)]
    wrappers = {result.wrapper for result in results if result.wrapper}
    calls: dict[str, Call] = {
        call.id: call for event in events if isinstance(event, Speech) for call in event.calls
    }
    jobs: dict[str, str] = {}
    return [
        action
        for result in results
        if result.call.id not in wrappers
        for action in actions_of(calls.get(result.call.id, result.call), result.outcome, jobs)
    ]
