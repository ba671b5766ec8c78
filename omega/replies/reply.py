"""A reply sorted into clauses, and what each of its statements is worth."""

import re
from functools import cached_property

from omega.replies import tags as t
from omega.replies.clauses import HAND_OFF, PROGRESS, PROMISE, STATEMENT, Clause, Role, sort_clauses
from omega.replies.request import Request, read_request, stem
from omega.replies.tagger import listed

NOTHING, REMARK, FACT, RESULT = range(4)
"""A statement adds no word; new words; a new number or name; or a deed or a finding."""

acted = re.compile(f"(?<!{t.NOT})[{t.ACTED}]").search
speaks_of_self = re.compile(f"[{t.SPEAKER}{t.I_AM}{t.WE_ARE}]").search
reports = re.compile(
    f"[{t.DATUM}{t.ACTED}{t.FINDING}{t.PAST}{t.NOT_FOUND}{t.TROUBLE}{t.NOT}{t.PERFECT}]"
).search

_DEFERS = re.compile(
    f"[{t.DEFERRAL}{t.PROGRESS}{t.LOOK}{t.LOOKING}{t.PLAN}{t.HAND_OFF}{t.NOW}]"
).search
_NAMES_WHAT = re.compile(f"[{t.CONTENT}{t.ACTED}{t.TASK}{t.FINDING}{t.ALSO}]").search
_NAME_PART = t.WORD + t.PROMISE_OR_NOUN
_NAME = re.compile(f"[{t.ACK}{t.ASSENT}]?[{_NAME_PART}]{{1,2}}").fullmatch
_BY_SPEAKER = re.compile(
    f"[{t.ACK}{t.ADVERB}{t.NOW}{t.CLITIC}]*+[{t.SPEAKER}{t.PAST}{t.ACTED}{t.LOOKED}]"
).match


class Reply:
    """Its request is read only if the decision turns on it."""

    def __init__(self, request: str | None, words: list[str], tagged: str) -> None:
        self.request_text, self.words, self.tagged = request, words, tagged
        self.clauses = sort_clauses(tagged)
        self.roles = {clause.role for clause in self.clauses}
        self.statements = self.having(STATEMENT)
        self.owed = [c for c in self.clauses if c.role in (PROMISE, PROGRESS, HAND_OFF)]
        self._request: Request | None = None

    @property
    def request(self) -> Request:
        if self._request is None:
            self._request = read_request(self.request_text)
        return self._request

    @cached_property
    def _asked_stems(self) -> set[str]:
        return {stem(word) for word in self.request.words}

    def having(self, role: Role) -> list[Clause]:
        return [clause for clause in self.clauses if clause.role is role]

    def words_of(self, clause: Clause) -> list[str]:
        return self.words[clause.start : clause.end]

    def new(self, *clauses: Clause, classes: str = t.CONTENT) -> str:
        """The classes of the content words that the request did not supply."""
        tagged, words, asked = self.tagged, self.words, self._asked_stems
        return "".join(
            tagged[at]
            for clause in clauses
            for at in range(clause.start, clause.end)
            if tagged[at] in classes and stem(words[at]) not in asked
        )

    def has_the_verb(self, clause: Clause) -> bool:
        """The clause uses the verb of the order."""
        verb = self.request.verb[:4]
        if len(verb) < 3 or verb in ("the", "this", "that"):
            return False
        return any(word.startswith(verb) for word in self.words_of(clause))

    def defers(self, clause: Clause) -> bool:
        """What is promised is the work itself, and not something that follows from it."""
        if _DEFERS(clause.tags) or not _NAMES_WHAT(clause.tags):
            return True
        return any(word[:5] in listed("look") for word in self.words_of(clause))

    def best(self, statements: list[Clause]) -> int:
        return max(map(self.worth, statements), default=NOTHING)

    def opens_with_statement(self, new_words: int = 1) -> bool:
        first = self.clauses[0]
        return (
            first.role is STATEMENT and self.worth(first) > 0 and len(self.new(first)) >= new_words
        )

    def worth(self, clause: Clause) -> int:
        tags, new = clause.tags, self.new(clause)
        if t.EFFORT in tags and t.FINDING not in tags and not acted(tags):
            return NOTHING
        if self.only_prepares(clause):
            return NOTHING
        if acted(tags) or t.NOT_FOUND in tags or (t.FINDING in tags and len(new) > 1):
            return RESULT
        if t.DATUM in new:
            return NOTHING if self._is_an_addressee(clause) else FACT
        if (t.LOOKED in tags or speaks_of_self(tags)) and len(new) < 4 and t.FINDING not in tags:
            return REMARK if t.PAST in new or (t.NOT in tags and len(new) > 1) else NOTHING
        if self.is_a_name(clause) or self._is_small_talk(clause, new):
            return NOTHING
        return REMARK if new or t.NOT in tags else NOTHING

    def only_prepares(self, clause: Clause) -> bool:
        """A step towards the work, as in "I have pulled the logs", unless that was the order."""
        steps = listed("prep").intersection(self.words_of(clause))
        if not steps or t.NOT in clause.tags or t.FINDING in clause.tags:
            return False
        return bool(_BY_SPEAKER(clause.tags)) and not self.has_the_verb(clause)

    def is_a_name(self, clause: Clause) -> bool:
        """A word or two after a greeting or thanks, as in "Got it, Ana"."""
        if not _NAME(clause.tags):
            return False
        before = self.tagged[max(clause.start - 6, 0) : clause.end]
        return before.rstrip(_NAME_PART + t.COMMA + t.JOINED).endswith((t.ACK, t.ASSENT, t.YES_NO))

    def _is_an_addressee(self, clause: Clause) -> bool:
        """As in "Data_Expert, please…"."""
        following = self.tagged[clause.end : clause.end + 2]
        asked = following in (t.COMMA + t.ASKING, t.COMMA + t.DIRECTIVE, t.COMMA + t.FINITE)
        return len(clause.tags) == 1 and asked and self.words[clause.start][0].isalpha()

    def _is_small_talk(self, clause: Clause, new: str) -> bool:
        """About you, us or the time of day, with no event and no datum in it."""
        if reports(clause.tags):
            return False
        if not new.strip(t.DATE):
            return not self.request.question
        personal = not listed("personal").isdisjoint(self.words_of(clause))
        return personal and t.FINITE not in clause.tags and len(new) < 4
