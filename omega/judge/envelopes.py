"""The JSON that hosts and model servers print round a reply, read as the record of a run."""

from typing import Any

from omega.records.tools import text_in
from omega.run import Run
from omega.streams import claude_code, stream_of
from omega.streams.events import ending_of, failed_run
from omega.streams.recording import Recording, json_in
from omega.usage import read_usage
from signalstream.signals import Usage


def read_envelope(text: str) -> Run | None:
    """None unless the text is one envelope, or a stream of events, of a host that is known."""
    printed = json_in(text)
    if len(printed) == 1 and (run := _single(printed[0])):
        run.usage = run.usage or _usage(printed[0])
        return run
    stream = stream_of(printed)
    return Recording(stream, printed).run if stream else None


def _usage(envelope: dict[str, Any]) -> Usage | None:
    counts = envelope if envelope.get("done") is True else envelope.get("usage")
    return read_usage(counts, envelope.get("model"))


def _single(envelope: Any) -> Run | None:
    match envelope:
        case _ if claude_code.is_result(envelope):
            run = Recording(claude_code.STREAM, [envelope]).run
            run.actions = None
            return run
        case {"session_id": _, "error": dict(error)} | {"stats": dict(), "error": dict(error)}:
            return failed_run(error.get("message"))
        case {"response": str(text), "stats": dict()}:
            return Run(text, "finished")
        case {"runId": _, "status": str(status)} if status != "ok":
            return failed_run(envelope.get("summary") or status)
        case {"runId": _, "result": {"payloads": list(parts)}} | {
            "payloads": list(parts),
            "meta": _,
        }:
            is_error = any(isinstance(part, dict) and part.get("isError") for part in parts)
            return failed_run(text_in(parts)) if is_error else Run(text_in(parts[-1:]), "finished")
        case {"choices": [{"message": {"content": text}} as choice, *_], "model": _}:
            return Run(str(text or ""), ending_of(choice.get("finish_reason")), [])
        case {"type": "message", "role": "assistant", "content": list(parts)}:
            return Run(text_in(parts), ending_of(envelope.get("stop_reason")), [])
        case {"model": _, "done": True, "response": str(text)}:
            return Run(text, ending_of(envelope.get("done_reason")), [])
    return None
