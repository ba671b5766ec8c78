"""What each sentence of a reply does: gives a result, owes work, asks, offers, or is polite."""

import re
from functools import cached_property
from typing import Literal

from omega.replies.languages import LATIN, set_phrases, small_talk
from omega.replies.request import Request
from omega.replies.sentences import Sentence, Text, size

Role = Literal[
    "statement",
    "manners",
    "assent",
    "yes_no",
    "done",
    "step",
    "implied_step",
    "later",
    "running",
    "promise",
    "hand_off",
    "offer",
    "question",
    "refusal",
]
SmallTalk = Literal["receipt", "approval"]
OWED: frozenset[Role] = frozenset(
    {"step", "implied_step", "later", "running", "promise", "hand_off"}
)

# The middle of a long reply says little of whether it is finished.
FIRST_LINES = 4
_LAST_LINES = 8

_CLAUSES = re.compile(r"[^,:;?]+").findall
_AFTER_A_CLAUSE = re.compile(r"\A[^,:;]*.?").sub
_STEMS = re.compile(r"[a-z_à-ÿа-я]{4,}|[ァ-ヺー]{3,}|(?=([一-鿿가-힣]{2}))").finditer
_BETWEEN_WORDS = re.compile(r"[ ,:;-]+").sub
_LONGEST_SET_PHRASE = 44
_TALK: tuple[SmallTalk, ...] = ("receipt", "approval")
_SET_ROLES: tuple[Role, ...] = ("done", "yes_no", "assent")
_OWED_CUES: tuple[Role, ...] = ("later", "step", "running", "promise", "hand_off")


def stems(text: str) -> set[str]:
    return {(found[1] or found[0])[:5] for found in _STEMS(text.lower())}


class Part:
    """A sentence, or those clauses of one that do the same thing."""

    __slots__ = ("role", "sentence")

    def __init__(self, role: Role, sentence: Sentence) -> None:
        self.role, self.sentence = role, sentence


class Reply:
    def __init__(self, request: Request, text: str) -> None:
        self.request, self.text, self.size = request, text, size(text)
        self.read = Text(text, FIRST_LINES, _LAST_LINES, request.languages)
        self.parts = [part for s in self.read.sentences for part in _parts(s, self.size)]
        self.statements = self.having("statement")

    def having(self, *roles: Role) -> list[Sentence]:
        return [part.sentence for part in self.parts if part.role in roles]

    def take_as_statement(self, part: Part) -> None:
        part.role = "statement"
        self.statements = self.having("statement")

    @cached_property
    def reports_a_deed(self) -> bool:
        return any(tells_of_a_deed(sentence) for sentence in self.statements)

    @cached_property
    def hands_over(self) -> bool:
        """It turns to the requester, as a note between two tool calls never does."""
        last = self.statements[-2:]
        return bool(self.having("offer")) or any(sentence.find("advice") for sentence in last)

    @cached_property
    def signs_off(self) -> bool:
        return bool(self.having("done", "offer")) or any(s.find("advice") for s in self.statements)

    @property
    def small_talk(self) -> SmallTalk | None:
        """What its statements amount to, if they have no word but those of small talk."""
        found = []
        # So few words say little of their language.
        likely = self.request.languages if self.read.languages else LATIN
        for sentence in self.statements:
            words = _BETWEEN_WORDS("" if sentence.text[:1] != " " else " ", sentence.text)
            if len(words) > _LONGEST_SET_PHRASE or sentence.has_datum:
                return None
            languages = dict.fromkeys((*sentence.languages, *likely))
            matches = (small_talk(language)(words) for language in languages)
            if not (match := next(filter(None, matches), None)):
                return None
            found.append(match)
        return next((kind for kind in _TALK if any(match[kind] for match in found)), None)

    def is_about_request(self, sentence: Sentence) -> bool:
        return not stems(sentence.raw).isdisjoint(self._asked_stems)

    @cached_property
    def _asked_stems(self) -> set[str]:
        return stems(self.request.text) - _COMMON_STEMS


_COMMON_STEMS = stems("that this with from have then them there what which when your please still")


def tells_of_a_deed(sentence: Sentence) -> bool:
    return bool(sentence.find("did")) and not sentence.find("blocked")


def _set_role(clause: str, languages: tuple[str, ...]) -> Role | None:
    if len(clause) <= _LONGEST_SET_PHRASE:
        for language in languages:
            if found := set_phrases(language)(clause):
                return next((role for role in _SET_ROLES if found[role]), "manners")
    return None


def _parts(sentence: Sentence, reply_size: int) -> list[Part]:
    # In a report, lists and headings name things, in grammar that would pass for a promise.
    if sentence.place == "block" or (sentence.place != "prose" and reply_size > 1500):
        return [Part("question" if _is_a_heading_that_asks(sentence) else "statement", sentence)]
    parts = []
    text = sentence.text
    for clause in _CLAUSES(text):
        role = _set_role(clause, sentence.languages)
        if role is None or (sentence.end == "?" and len(clause) + 1 >= len(text)):
            break
        parts.append(Part(role, sentence))
        text = text[len(clause) + 1 :]
    if not text:
        return parts
    if parts:
        if _is_a_name(sentence, text) and parts[-1].role == "manners":
            return parts
        sentence = sentence.with_text(text)
    role, at = _role(sentence)
    if role == "manners":
        after = sentence.with_text(_AFTER_A_CLAUSE("", text[at:]))
        if after.has_datum or len(after.text) > 20:
            role, at = _role(after)
            sentence = after
    elif role == "refusal" and (result := _result_after(sentence, at)):
        return [*parts, Part(role, sentence), Part("statement", result)]
    elif role != "statement" and (before := _result_before(sentence, role, at)):
        parts.append(Part("statement", before))
        sentence = sentence.with_text(text[len(before.text) + 1 :])
    return [*parts, Part(role, sentence)]


def _is_a_heading_that_asks(sentence: Sentence) -> bool:
    return sentence.place == "heading" and sentence.end == "?" and bool(sentence.find("choice"))


def _is_a_name(sentence: Sentence, rest: str) -> bool:
    """As in "Got it, Sam"."""
    word = rest.strip()
    return word.isalpha() and word.isascii() and f", {word.title()}" in sentence.raw


def _role(sentence: Sentence) -> tuple[Role, int]:
    """What the sentence does, and where in it that shows."""
    find = sentence.find
    if sentence.place == "item":
        found = find("promise") if sentence.languages[:1] not in (("ja",), ("ko",)) else None
        return ("promise", 0) if found and not found.start() else ("statement", 0)
    if refusal := find("refusal"):
        return "refusal", refusal.start()
    ask, offer = find("ask"), find("offer")
    if sentence.end == "?":
        cue = offer or ask
        return ("offer" if offer and not ask else "question"), cue.start() if cue else len(
            sentence.text
        )
    if ask and not (offer and offer.start() < ask.start()):
        return "question", ask.start()
    if offer and not (sentence.end == ":" and find("step")):
        step = find("step")
        if not step or step.start() >= offer.start():
            return "offer", offer.start()
    for role in _OWED_CUES:
        if found := find(role):
            if ":" in sentence.text[found.end() :] and find("present"):
                return "statement", 0  # "Let me summarise: the pool ran dry"
            return role, found.start()
    if found := find("courtesy"):
        return "manners", found.start()
    if (found := find("implied_step")) and not find("advice"):
        return "implied_step", found.start()
    return "statement", 0


def _result_after(sentence: Sentence, at: int) -> Sentence | None:
    """As in "I couldn't run it, but I fixed the loop"."""
    after = sentence.with_text(_AFTER_A_CLAUSE("", sentence.text[at:]))
    return (
        after
        if after.find("but") and tells_of_a_deed(after) and _role(after)[0] == "statement"
        else None
    )


def _result_before(sentence: Sentence, role: Role, at: int) -> Sentence | None:
    """The clauses before a cue, if they stand alone: "Fixed a.py, but I can't push"."""
    cut = max(sentence.text.rfind(mark, 0, at + 1) for mark in ",;:")
    if cut <= 0:
        return None
    before = sentence.with_text(sentence.text[:cut])
    before.end = "."
    is_bare = before.has_datum and len(before.text) < 12
    stands = is_bare or sentence.text[cut] == ";" or role == "offer" or before.find("did")
    return before if stands and _role(before)[0] == "statement" else None
