"""A reviewer's answer. Only the JSON that was asked for approves anything."""

import re
from typing import Any, Literal

import msgspec

from signalstream.entries import Verdict
from signalstream.signals import Contract

FORM = '{"verdict": "approve" | "request_changes", "comments": "…"}'
CONTRACT = Contract(keys=["verdict"])
NO_REVIEW = Verdict(
    "rejected",
    error="invalid_structured_result",
    rule="no_review",
    detail=f"The reply must be this JSON object, with no words around it: {FORM}",
)
# With words around it, the object could be a quotation from the diff or from the author's reply.
_FENCED = re.compile(r"(?s)```(?:json)?(.*)```").fullmatch


class ReviewAnswer(msgspec.Struct):
    verdict: Literal["approve", "request_changes"]
    comments: Any = None
    unmet: list[int] | None = None
    """The numbers of the criteria that it finds unmet."""

    @property
    def approves(self) -> bool:
        return self.verdict == "approve" and not self.unmet

    @property
    def words(self) -> str:
        remarks = self.comments if isinstance(self.comments, list) else [self.comments or ""]
        texts = (r if isinstance(r, str) else msgspec.json.encode(r).decode() for r in remarks)
        return "\n".join(texts).strip()


def read_review(reply: str | None) -> ReviewAnswer | None:
    """The fold reads logged replies with this, so what it accepts must not change."""
    text = (reply or "").strip()
    try:
        return msgspec.json.decode(m[1] if (m := _FENCED(text)) else text, type=ReviewAnswer)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
