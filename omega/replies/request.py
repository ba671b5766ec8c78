"""What a request asks for: the same words can answer one request and merely acknowledge another."""

import re
from functools import cached_property, lru_cache
from typing import Literal

from omega.replies.languages import LATIN, UNSPACED, pattern
from omega.replies.sentences import Sentence, Text, size
from omega.run import Deed

Wants = Literal["words", "deed", "unknown"]

# A long request says what it wants at its start or its end. Between them is what was pasted.
_EDGE = 1500
_RECORDED: tuple[Deed, ...] = ("commit", "push", "send", "schedule", "deploy", "run")
_FILE = re.compile(r"[\w/]\.[a-z]{1,4}(?![a-z0-9@])(?<!\.com)(?<!\.org)|\w\(\)").search
_TERSE = 250


class Request:
    """Each property is worked out when it is first needed: most verdicts need few."""

    def __init__(self, text: str) -> None:
        self.text = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"

    @cached_property
    def _read(self) -> Text:
        read = Text(self.text, 3, 2)
        for sentence in read.sentences:
            if not read.languages and sentence.languages:
                sentence.languages = LATIN  # too terse to tell
        return read

    @property
    def languages(self) -> tuple[str, ...]:
        return self._read.languages

    @cached_property
    def _orders(self) -> list[Sentence]:
        """The sentences without "please" and "can you", so that an order starts with its verb."""
        orders = []
        for sentence in self._read.sentences:
            order = sentence.with_text(sentence.text)
            for language in order.languages:
                polite = pattern(language, "polite")
                if language not in UNSPACED:
                    order.text = polite.sub("", order.text)
                elif opening := polite.match(order.text):
                    order.text = order.text[opening.end() :]
            orders.append(order)
        return orders

    def mentions(self, section: str) -> bool:
        return any(sentence.find(section) for sentence in self._read.sentences)

    @property
    def is_terse(self) -> bool:
        return size(self.text) <= _TERSE

    def asks_for(self, section: str) -> bool:
        """It wants words of this kind. A long request mentions every kind in passing."""
        sentences = self._read.sentences[: None if self.is_terse else 1]
        return self.wants == "words" and any(sentence.find(section) for sentence in sentences)

    @cached_property
    def _meaning(self) -> tuple[Wants, Deed | None]:
        deeds: list[Deed | None] = []
        wants_words = False
        for order, sentence in zip(self._orders, self._read.sentences, strict=True):
            is_polite = len(order.text) < len(sentence.text) or "か?" in order.text
            if order.end == "?" and order.find("suggestion"):
                deeds.append(None)
            elif order.end == "?" and (not is_polite or order.find("question")):
                wants_words = True
            elif order.find("schedule"):
                deeds.append("schedule")
            elif order.find("words") and not order.find("edit"):
                wants_words = True
            elif order.find("edit") or order.find("change"):
                deeds.append("edit" if self._is_surely_an_edit(order) else None)
            elif deed := next((deed for deed in _RECORDED if order.find(deed)), None):
                deeds.append(deed if order.line == 0 else None)
            elif order.find("deed"):
                deeds.append(None)
            elif order.end == "?" or (order.place == "prose" and order.find("question")):
                wants_words = True
            if deeds and not wants_words and order.end == ":":
                break  # what follows is the plan or the error that was pasted
        if "edit" in deeds and not self.mentions("hands_off"):
            return "deed", "edit"
        if wants_words:
            return "words", None
        if deeds and self.mentions("hands_off"):
            return "unknown", None
        return ("deed", deeds[0]) if deeds else ("unknown", None)

    def _is_surely_an_edit(self, order: Sentence) -> bool:
        # Further down, an order may belong to a pasted plan or review.
        if order.line > 0 and len(self.text) > 400:
            return False
        if _FILE(order.raw):
            return True
        return not order.find("not_code") and bool(order.find("edit") or order.find("code"))

    @property
    def wants(self) -> Wants:
        return self._meaning[0]

    @property
    def deed(self) -> Deed | None:
        """The deed that is ordered, if it is one that a record would show."""
        return self._meaning[1]

    @cached_property
    def is_yes_no(self) -> bool:
        return self.wants == "words" and any(o.find("yes_no_question") for o in self._orders)

    @property
    def is_met_by_a_yes(self) -> bool:
        """As "Can you look?", "Do you know where it is?" and "Is it up? Which port?" are not."""
        if not self.is_yes_no or self.mentions("can_you"):
            return False
        return not any(
            order.find("open_question")
            or (order.end == "?" and order.find("question") and not order.find("yes_no_question"))
            for order in self._orders
        )

    @property
    def is_an_order(self) -> bool:
        """As "Check whether it is up" is, so that "Sure" only agrees to check."""
        return self.mentions("can_you") or any(
            order.end != "?" and order.find("words") for order in self._orders
        )

    @property
    def closes(self) -> bool:
        """Thanks or a farewell, which asks for nothing."""
        return self.wants == "unknown" and self.mentions("closing")


@lru_cache(maxsize=32)
def read_request(text: str | None) -> Request:
    return Request(text or "")
