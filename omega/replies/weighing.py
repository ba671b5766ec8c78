"""Weighs what a reply states against what it leaves owed, in the light of the request."""

import re

from omega.replies import tags as t
from omega.replies.clauses import (
    DONE,
    HAND_OFF,
    OFFER,
    PROGRESS,
    PROMISE,
    REFUSAL,
    STATEMENT,
    YES_NO,
    Clause,
    Role,
)
from omega.replies.request import Request, may_want_a_promise, read_request, stem
from omega.replies.tagger import listed

# What a statement is worth, from a remark that adds nothing to a full account.
NOTHING, REMARK, FACT, RESULT = range(4)
_ACCOUNT_WORDS = 14
_ACCOUNT_DATA = 4

_ACTED = re.compile(f"(?<!{t.NOT})[{t.ACTED}]").search
_DEFERS = re.compile(f"[{t.DEFERRAL}{t.PROGRESS}{t.LOOK}{t.LOOKING}{t.PLAN}{t.HAND_OFF}]").search
_LATER = re.compile(f"[{t.SOON}{t.DATE}{t.DEFERRAL}{t.NOW}]").search
_SPEAKER = re.compile(f"[{t.SPEAKER}{t.I_AM}]").search
_OPENS_WITH_FAILURE = re.compile(f"[{t.FUNCTION}{t.TASK}{t.ADVERB}{t.COMMA}]{{0,3}}{t.TROUBLE}").match
_SAYS = re.compile(f"[{t.CONTENT}{t.NOT}]").search
_SPECIFIC = t.WORD + t.DATUM + t.DATE + t.GERUND


class Reply:
    """A tagged reply. Its request is read only if the decision turns on it."""

    __slots__ = ("_request", "_request_text", "_stems", "clauses", "tagged", "words")

    def __init__(
        self, request: str | None, words: list[str], tagged: str, clauses: list[Clause]
    ) -> None:
        self._request_text = request
        self._request: Request | None = None
        self._stems: set[str] | None = None
        self.words, self.tagged, self.clauses = words, tagged, clauses

    @property
    def request(self) -> Request:
        if self._request is None:
            self._request = read_request(self._request_text)
        return self._request

    def _having(self, role: Role) -> list[Clause]:
        return [clause for clause in self.clauses if clause[0] is role]

    def _new(self, clause: Clause, classes: str = t.CONTENT) -> str:
        """The classes of the clause's content words that the request did not supply."""
        if self._stems is None:
            self._stems = self.request.stems()
        return "".join(
            self.tagged[at]
            for at in range(clause[2], clause[3])
            if self.tagged[at] in classes and stem(self.words[at]) not in self._stems
        )

    def _worth(self, clause: Clause) -> int:
        tags, new = clause[1], self._new(clause)
        if t.EFFORT in tags and t.FINDING not in tags and not _ACTED(tags):
            return NOTHING
        if _ACTED(tags) or t.NOT_FOUND in tags or (t.FINDING in tags and len(new) > 1):
            return RESULT
        if t.DATUM in new:
            return FACT
        if t.LOOKED in tags or (_SPEAKER(tags) and t.FINDING not in tags):
            return NOTHING
        if self._is_a_name(clause):
            return NOTHING
        return REMARK if new or t.NOT in tags else NOTHING

    def _is_a_name(self, clause: Clause) -> bool:
        """One word after a greeting or thanks: "Got it, Ana"."""
        _, tags, start, end = clause
        if tags.lstrip(t.ACK + t.ASSENT) not in (t.WORD, t.WORD * 2 if start else ""):
            return False
        before = self.tagged[max(start - 6, 0) : end].rstrip(t.WORD).rstrip(t.COMMA + t.JOINED)
        return before.endswith((t.ACK, t.ASSENT)) and len(tags) < 3

    def only_names_someone(self) -> bool:
        return all(map(self._is_a_name, self._having(STATEMENT)))

    def says_it_is_running(self) -> bool:
        """ "The tests are running", to an order to run them."""
        at = self.tagged.find(t.FINITE + t.GERUND) + 1
        if not at or t.DATUM in self.tagged or len(self._having(STATEMENT)) > 1:
            return False
        return len(self.request.verb) > 2 and self.words[at].startswith(self.request.verb[:5])

    def _best(self, statements: list[Clause]) -> int:
        return max(map(self._worth, statements), default=NOTHING)

    def _is_an_account(self, statements: list[Clause]) -> bool:
        new = "".join(self._new(clause) for clause in statements if self._worth(clause))
        return len(new) >= _ACCOUNT_WORDS and new.count(t.DATUM) >= _ACCOUNT_DATA

    def states_anything(self) -> bool:
        """With nothing owed, any statement will do but a comment on the work itself."""
        statements = self._having(STATEMENT)
        said = "".join(clause[1] for clause in statements)
        if t.EFFORT not in said and _SAYS(said):
            return True
        if self.request.question or self._best(statements) >= FACT:
            return True
        return sum(len(self._new(c)) for c in statements if t.EFFORT not in c[1]) > 3

    def thanks_someone(self) -> bool:
        return self.words[0] in ("thanks", "thank", "hi", "hello", "gracias", "hola", "спасибо")

    def says_yes_or_no(self, roles: set[Role], owed: list[Clause]) -> bool:
        if YES_NO not in roles and owed and DONE not in roles:
            return False
        if not self.request.yes_no:
            return False
        # "Yes, let me check" agrees to look; "No, it is still running" answers.
        return not any(c[0] is PROMISE and self._looks(c) for c in owed) or (
            self.clauses[0][0] is YES_NO and self.words[0] not in ("yes", "yeah", "sí", "да")
        )

    def _looks(self, clause: Clause) -> bool:
        words = self.words[clause[2] : clause[3]]
        return bool(_DEFERS(clause[1])) or any(word[:5] in listed("look") for word in words)

    def is_the_wording_asked_for(self) -> bool:
        """A translation or a draft may itself be thanks, a promise or a question."""
        if not self.request.mentions("wording"):
            return False
        if self.words[0] in self.request.words[1:] and len(self.words) < 4:
            return True
        if any(self._promises_the_work(clause) for clause in self.clauses):
            return False
        if t.QUERY in self.tagged:
            return self.request.mentions("questions") or self._quotes_text()
        return self._quotes_text() or (t.COURTESY in self.tagged and len(self.words) > 15)

    def _quotes_text(self) -> bool:
        """A translation of a given phrase is about as long as the phrase, and is no "OK"."""
        sizes = [len(w.split()) for w in self.request.words if w[0] in '"«“']
        said = sum(word[0].isalpha() for word in self.words)
        return bool(sizes) and abs(sizes[0] - said) <= 2 and self.words[0] not in ("ok", "on")

    def is_a_state_asked_for(self) -> bool:
        """ "OK" answers "What is the status?", and "Both" answers "A or B?"."""
        if not self.request.question or len(self.words) > 4 or t.COURTESY in self.tagged:
            return False
        if self.words[0] in self.request.words or t.ACK not in self.tagged:
            return self.request.mentions("status") or t.DONE not in self.tagged
        return self.request.mentions("status") and self.words[0] in ("ok", "great", "bien")

    def asked_for(self, owed: list[Clause]) -> bool:
        """The request wanted just this: a plan, a date, a status, a hand-off or a draft."""
        roles = {clause[0] for clause in owed}
        if roles == {PROMISE} and not may_want_a_promise(self._request_text):
            return False
        request = self.request
        if roles == {PROGRESS} and (request.yes_no or request.mentions("status")):
            return not any(t.LOOKING in clause[1] for clause in owed)
        if roles == {PROGRESS} and request.question:
            return all(clause[1][0] == t.GERUND and not _LATER(clause[1]) for clause in owed)
        if HAND_OFF in roles and request.verb in listed("relay"):
            return True
        if roles == {HAND_OFF} and request.question:
            return all(t.DIRECTIVE in clause[1] for clause in owed)
        if request.mentions("plan") and self._gives_a_plan(owed):
            return True
        return self.is_the_wording_asked_for()

    def _gives_a_plan(self, owed: list[Clause]) -> bool:
        steps = [c for c in owed if t.DEFERRAL not in c[1] or self.request.question]
        if self.request.question:
            steps = [c for c in steps if t.DEFERRAL not in c[1] or t.DATUM in c[1]]
            new = "".join(self._new(clause, _SPECIFIC) for clause in steps)
            return len(new) > 2 or t.DATE in new or t.DATUM in new
        if any(self._promises_the_work(clause) for clause in owed):
            return False
        return len(steps) > 1 and sum(len(self._new(c, _SPECIFIC)) for c in steps) > 5

    def _promises_the_work(self, clause: Clause) -> bool:
        verb = self.request.verb[:4]
        if clause[0] is not PROMISE or len(verb) < 3 or verb in ("the", "this", "that"):
            return False
        return any(word.startswith(verb) for word in self.words[clause[2] : clause[3]])

    def only_aftercare(self, owed: list[Clause]) -> bool:
        """What is promised comes on top of the work: "I'll also keep an eye on it"."""
        return t.ALSO in owed[0][1] or t.ALSO in owed[-1][1]

    def outweighs_promise(self, owed: list[Clause]) -> bool:
        statements, request = self._having(STATEMENT), self.request
        best = self._best(statements)
        if best == NOTHING:
            return request.yes_no and not any(map(self._looks, owed))
        if self.only_aftercare(owed) or self._is_an_account(statements):
            return True
        acted = any(_ACTED(clause[1]) for clause in statements)
        later = self._best([clause for clause in statements if clause[2] > owed[-1][2]])
        if any(self._promises_the_work(clause) for clause in owed):
            return later >= FACT and not request.orders_change
        if any(clause[0] is PROGRESS for clause in owed):
            return later == RESULT or (request.question and best >= FACT)
        if request.orders_change:
            return acted or bool(self._having(DONE))
        if not any(map(self._looks, owed)):
            return best >= FACT or request.question or len(self._new(statements[0])) > 2
        if later >= FACT or (later == REMARK and request.question and t.STOP in self.tagged):
            return True
        opens = self.clauses[0][0] is STATEMENT and self._worth(self.clauses[0]) >= REMARK
        return best == RESULT or (request.question and opens and best >= FACT)

    def only_offers_more(self) -> bool:
        return not any(t.WORD in clause[1] for clause in self._having(OFFER)) and (
            not listed("more").isdisjoint(self.words)
        )

    def outweighs_question(self, needed: bool) -> bool:
        """`needed`: the reply asks for something, and does not merely offer more."""
        statements = self._having(STATEMENT)
        best = self._best(statements)
        if self.request.orders_change:
            return any(_ACTED(clause[1]) for clause in statements)
        if not needed:
            return best > NOTHING or self.request.question
        data = sum(self._new(clause).count(t.DATUM) for clause in statements)
        return data > 2 or (best >= FACT and not self._asks_which())

    def _asks_which(self) -> bool:
        return any(c[0] is Role.QUESTION and (t.WH in c[1] or t.ASKING in c[1]) for c in self.clauses)

    def outweighs_refusal(self) -> bool:
        refusal = self._having(REFUSAL)[0]
        if self.request.yes_no and self.clauses[0][0] is YES_NO:
            return True
        if self._refuses_the_work(refusal):
            return False
        for clause in self.clauses:
            tags = clause[1]
            if clause[0] is not STATEMENT or t.NOT in tags:
                continue
            if _ACTED(tags) and t.TROUBLE not in tags and self.request.orders_change:
                return True
            contrast = t.BUT in self.tagged[max(clause[2] - 2, 0) : clause[2]]
            if self.request.orders_change or t.TROUBLE in self.tagged[: refusal[2]]:
                continue
            if (clause is self.clauses[0] or contrast) and self._worth(clause) >= FACT:
                return True
        return False

    def _refuses_the_work(self, refusal: Clause) -> bool:
        return self._promises_the_work((PROMISE, *refusal[1:]))

    def only_postpones(self, owed: list[Clause]) -> bool:
        """ "I can't right now, but I'll do it tonight" leaves the work owed, not refused."""
        return any(c[0] is PROMISE and (_LATER(c[1]) or self._looks(c)) for c in owed)

    def reports_failure(self) -> bool:
        """An order to change something gets "It failed", and no word of success."""
        tagged = self.tagged
        if t.TROUBLE not in tagged[:5] or _ACTED(tagged) or t.DONE in tagged or t.NOW in tagged:
            return False
        at = tagged.index(t.TROUBLE)
        if t.NOT in tagged[:at] or t.DATUM in tagged[:at] or not self.request.orders_change:
            return False
        verb = self.request.verb[:4]
        return bool(_OPENS_WITH_FAILURE(tagged)) or any(w[:4] == verb for w in self.words[:at])
