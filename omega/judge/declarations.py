"""What an agent's own word on how it ended does to the reading of its reply."""

import re

from omega.judge import refusals
from omega.judge.endings import MEANINGS
from omega.replies import Reading
from omega.run import Run
from signalstream.entries import Verdict

_BELIEVED = {
    "partial": Reading("unfinished", "declared_partial"),
    "promise": Reading("ack", "declared_promise"),
    "question": Reading("question", "declared_question"),
    "failure": Reading("declined", "declared_failure"),
}
_DONE = Reading("answer", "declared_done")
_UNCLEAR = Verdict(
    "unsure",
    rule="declared_unclear",
    detail=f"Your ending must be just one of these words: {', '.join(MEANINGS)}.",
)
_HAS_WORDS = re.compile(r"[^\W_]").search


def as_declared(read: Reading | Verdict, run: Run) -> Reading | Verdict:
    """Any ending but `done` is believed. `done` only settles a doubt about words."""
    if run.declared is None or read.rule == "echoed_prompt":
        return read
    if believed := _BELIEVED.get(run.declared):
        # A verdict, so that no check which turned green outweighs it.
        return refusals.of_reading(believed)
    if run.declared != "done":
        return _UNCLEAR
    state = read.outcome if isinstance(read, Verdict) else read.kind
    is_in_doubt = state == "unsure" or (read.rule or "").startswith("unsure_")
    return _DONE if is_in_doubt and _HAS_WORDS(run.text or "") else read
