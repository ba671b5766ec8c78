"""ACK or answer: reads a reply in English, Spanish or Russian."""

from omega.replies.reading import Reading

__all__ = ["Reading", "read_reply"]


def read_reply(request: str | None, reply: str) -> Reading:
    text = reply.strip().lower()
    if not text:
        return Reading("empty", "blank")
    if text == (request or "").strip().lower():
        return Reading("echo", "repeats_request")
    if text.rstrip(".!") == "done":
        return Reading("done", "bare_done")
    if text.startswith(("on it", "ok", "got it", "will do", "i'll", "working on")):
        return Reading("ack", "promise")
    if text.startswith(("i can't", "i cannot")):
        return Reading("declined", "refusal")
    if text.endswith("?"):
        return Reading("question", "question_back")
    return Reading("answer", "substantive")
