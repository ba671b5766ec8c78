"""What a request asks for: the same words can answer one request and merely acknowledge another."""

from itertools import pairwise
from typing import Literal

import msgspec

from omega.replies.tagger import listed, split_words
from omega.run import Deed, FlawKind

# A long request says what it wants at its start or its end.
_EDGE = 600
_SENTENCE_ENDS = frozenset(".!?;:\n¿—")
_LEAD_INS = frozenset({",", "please", "and", "so", "also", "hey", "hi", "y", "а", "и", "•"})
STEM = 5


class Request(msgspec.Struct, gc=False):
    terms: set[str]
    """Its words, and each pair of neighbours."""
    words: list[str]
    verb: str
    """The word that opens the order, if it is one."""
    yes_no: bool
    direct: bool
    """A yes/no question as such, to which "Sure" says yes; not "Check whether…"."""
    question: bool
    """It wants a fact. "Can you fix it?" is no question, but an order."""

    permits: frozenset[FlawKind] = frozenset()

    @property
    def wants(self) -> Literal["words", "deed", "unknown"]:
        return "deed" if self.orders_change else "words" if self.wants_a_name else "unknown"

    @property
    def deed(self) -> Deed | None:
        edits = ("fix", "implement", "add", "rename", "refactor", "edit")
        return "edit" if self.orders_change and self.verb in edits else None

    def mentions(self, name: str) -> bool:
        return not listed(name).isdisjoint(self.terms)

    @property
    def orders_change(self) -> bool:
        return not self.question and self.verb in listed("change")

    @property
    def closes(self) -> bool:
        """Thanks or a farewell, which asks for nothing."""
        return not self.question and not self.orders_change and self.mentions("closing")

    @property
    def wants_a_name(self) -> bool:
        return self.question or self.verb in listed("naming")


def stem(word: str) -> str:
    return word[:STEM] if word.isalpha() else word.strip('`"«»“”')


def terms_of(words: list[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(words))}


def may_want_a_promise(text: str | None) -> bool:
    """A quick test that is false for nearly every request for a fact or for work."""
    words = (text or "").lower().replace("?", " ").replace(".", " ").replace(",", " ").split()
    return not listed("special").isdisjoint(words)


def read_request(text: str | None) -> Request:
    text = text or ""
    words = split_words(text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}")
    terms = terms_of(words)
    moods, start = [], 0
    for at, word in enumerate([*words, "\n"]):
        if word in _SENTENCE_ENDS:
            if at > start:
                moods.append(_mood(words[start:at], word))
            start = at + 1
    kinds = {mood for mood, _ in moods}
    verbs = [verb for mood, verb in moods if mood == "order"]
    changes = [verb for verb in verbs if verb in listed("change")]
    whether = not listed("whether").isdisjoint(terms)
    changes = [] if whether else changes
    yes_no = "wh" not in kinds and not changes and ("yes_no" in kinds or whether)
    verb = (changes or verbs or [""])[0]
    return Request(terms, words, verb, yes_no, "yes_no" in kinds, yes_no or "wh" in kinds)


def _mood(words: list[str], end: str) -> tuple[str, str]:
    """Whether a sentence is an `order`, a `wh` question or a `yes_no` one; and an order's verb."""
    if "," in words[:3] and words[0] not in listed("change") and words[-1] != ",":
        words = words[words.index(",") + 1 :] if words[0] not in listed("wh") else words
    words = [word for word in words[:40] if word not in _LEAD_INS] or words
    first, pair = words[0], " ".join(words[:2])
    opening = 2 if pair in listed("polite") else 1 if first in listed("polite") else 0
    if opening:
        rest = words[opening:] or [""]
        if not listed("wh").isdisjoint(rest[:4]):
            return "wh", ""
        return ("order" if listed("knowing").isdisjoint(rest[:1]) else "yes_no"), rest[0]
    if end == "?":
        if first in listed("yes_no") and "know" not in words[:3]:
            return "yes_no", ""
        return ("yes_no" if listed("wh").isdisjoint(words) else "wh"), ""
    if first in listed("wh") or (first in listed("naming") and listed("wh") & {*words[1:3]}):
        return "wh", ""
    if first in listed("yes_no") and first not in ("do", "have", "ok", "okay"):
        return "yes_no", ""
    # "I want to cancel" orders a change; "Summarize the update" does not.
    verbs = (b for a, b in pairwise(["to", *words[:6]]) if a in listed("before_verb"))
    return "order", next((word for word in verbs if word in listed("change")), first)
