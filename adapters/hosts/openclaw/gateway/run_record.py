"""What one run said and did, from the messages of a session that other runs share. Pure."""

from datetime import UTC, datetime

from adapters.hosts.actions import settled
from adapters.hosts.openclaw.events import Prompt, Speech, ToolResult, TranscriptEvent, read_message
from adapters.hosts.openclaw.tools import Call, actions_of
from adapters.hosts.records import MAX_TEXT, Fields, text_of
from omega.records.todos import Todos
from omega.run import Run

# Only the order of these events matters.
_UNPLACED = {"id": "", "at": datetime.min.replace(tzinfo=UTC), "line": 0}


def events_of(run: str, messages: list[Fields]) -> list[TranscriptEvent]:
    events = []
    for message in messages:
        event = read_message(message, _UNPLACED)
        if isinstance(event, Speech) and len(whole := text_of(message.get("content"))) > MAX_TEXT:
            # History clips a long reply, but a contract may need all of it.
            event.text = whole
        if event and event.run == run:
            events.append(event)
    return events


def last_words(events: list[TranscriptEvent]) -> Speech | None:
    """None unless the run's last words ended its turn."""
    said = [event for event in events if isinstance(event, Speech)]
    return said[-1] if said and said[-1].ending and not said[-1].calls else None


def recorded_run(text: str, events: list[TranscriptEvent]) -> Run:
    """Of a run that the gateway calls a success, as it does one that ran out of tokens."""
    last = last_words(events)
    run = Run(text, last.ending if last else "finished")
    if run.ending == "truncated":
        run.failure = "The model ran out of tokens before its reply ended."
    for event in events:
        if isinstance(event, Speech) and event.usage:
            run.usage = event.usage.plus(run.usage)
    results = [event for event in events if isinstance(event, ToolResult)]
    wrappers = {result.wrapper for result in results if result.wrapper}
    calls: dict[str, Call] = {
        call.id: call for event in events if isinstance(event, Speech) for call in event.calls
    }
    actions, jobs, todos = [], dict[str, str](), Todos()
    for result in results:
        if result.call.id not in wrappers:
            call = calls.get(result.call.id, result.call)
            actions += actions_of(call, result.outcome, jobs)
            if call.plan is not None and result.outcome.ok:
                todos.replace(call.plan)
    run.todos = todos.still_open()
    # If the events do not reach back to the prompt, they are only a part of the calls.
    run.actions = settled(actions) if any(isinstance(event, Prompt) for event in events) else None
    return run
