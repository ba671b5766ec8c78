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
from omega.replies.request import Request, may_want_a_promise, read_request, stem, terms_of
from omega.replies.tagger import listed

# What a statement is worth, from a remark that adds nothing to a full account.
NOTHING, REMARK, FACT, RESULT = range(4)
_ACCOUNT_WORDS = 14
_ACCOUNT_DATA = 4

_ACTED = re.compile(f"(?<!{t.NOT})[{t.ACTED}]").search
_DEFERS = re.compile(f"[{t.DEFERRAL}{t.PROGRESS}{t.LOOK}{t.LOOKING}{t.PLAN}{t.HAND_OFF}]").search
_LATER = re.compile(f"[{t.SOON}{t.DATE}{t.DEFERRAL}{t.NOW}]").search
_FUTURE = re.compile(f"[{t.WILL}{t.FUTURE}]").search
_NAMES_WHAT = re.compile(f"[{t.CONTENT}{t.ACTED}{t.TASK}{t.FINDING}{t.ALSO}]").search
_FORECAST = re.compile(f"[^{t.SPEAKER}]*?{t.FUTURE}|[^{t.SPEAKER}]+?{t.WILL}").match
_SPEAKER = re.compile(f"[{t.SPEAKER}{t.I_AM}{t.WE_ARE}]").search
_POLITE = re.compile(f"[{t.ACK}{t.ASSENT}{t.COURTESY}]|^{t.YES_NO}").search
_HAS_VERB = re.compile(f"[{t.FINITE}{t.PERFECT}{t.PAST}{t.NOT}{t.FINDING}{t.TROUBLE}]").search
_OPENS_WITH_FAILURE = re.compile(
    f"[{t.FUNCTION}{t.TASK}{t.ADVERB}{t.COMMA}]{{0,3}}{t.TROUBLE}"
).match
_SAYS = re.compile(f"[{t.CONTENT}{t.NOT}]").search
_NAME_PART = t.WORD + t.PROMISE_OR_NOUN
_NAME = re.compile(f"[{t.ACK}{t.ASSENT}]?[{_NAME_PART}]{{1,2}}").fullmatch
_BY_SPEAKER = re.compile(
    f"[{t.ACK}{t.ADVERB}{t.NOW}{t.CLITIC}]*+[{t.SPEAKER}{t.PAST}{t.ACTED}{t.LOOKED}]"
).match
_REPORTS = re.compile(
    f"[{t.DATUM}{t.ACTED}{t.FINDING}{t.PAST}{t.NOT_FOUND}{t.TROUBLE}{t.NOT}{t.PERFECT}{t.NOW}]"
).search
_SPECIFIC = t.PROMISE_OR_NOUN + t.WORD + t.DATUM + t.DATE + t.GERUND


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
        if self._only_prepares(clause):
            return NOTHING
        if _ACTED(tags) or t.NOT_FOUND in tags or (t.FINDING in tags and len(new) > 1):
            return RESULT
        if t.DATUM in new:
            return NOTHING if self._is_an_addressee(clause) else FACT
        if (t.LOOKED in tags or _SPEAKER(tags)) and len(new) < 4 and t.FINDING not in tags:
            return REMARK if t.PAST in new or (t.NOT in tags and len(new) > 1) else NOTHING
        if self._is_a_name(clause) or self._is_small_talk(clause, new):
            return NOTHING
        return REMARK if new or t.NOT in tags else NOTHING

    def _is_an_addressee(self, clause: Clause) -> bool:
        """ "Data_Expert, please…"."""
        _, tags, start, end = clause
        following = self.tagged[end : end + 2]
        asked = following in (t.COMMA + t.ASKING, t.COMMA + t.DIRECTIVE, t.COMMA + t.FINITE)
        return len(tags) == 1 and asked and self.words[start][0].isalpha()

    def _is_small_talk(self, clause: Clause, new: str) -> bool:
        """About you, us or the time of day, with no event and no datum in it."""
        if _REPORTS(clause[1].replace(t.NOW, "")):
            return False
        if not new.strip(t.DATE):
            return not self.request.question
        personal = not listed("personal").isdisjoint(self.words[clause[2] : clause[3]])
        return personal and t.FINITE not in clause[1] and len(new) < 4

    def _only_prepares(self, clause: Clause) -> bool:
        """ "I have pulled the logs" is a step towards the work, unless that was the order."""
        _, tags, start, end = clause
        steps = listed("prep").intersection(self.words[start:end])
        if not steps or t.NOT in tags or t.FINDING in tags or not _BY_SPEAKER(tags):
            return False
        return not any(step[:4] == self.request.verb[:4] for step in steps)

    def wants_a_name(self) -> bool:
        return self.request.question or self.request.verb in listed("naming")

    def asks_without_a_mark(self) -> bool:
        return self.words[0] in listed("which") and len(self.words) < 5

    def _is_a_name(self, clause: Clause) -> bool:
        """One word after a greeting or thanks: "Got it, Ana"."""
        _, tags, start, end = clause
        if not _NAME(tags):
            return False
        before = self.tagged[max(start - 6, 0) : end].rstrip(_NAME_PART + t.COMMA + t.JOINED)
        return before.endswith((t.ACK, t.ASSENT, t.YES_NO))

    def only_names_someone(self) -> bool:
        return all(map(self._is_a_name, self._having(STATEMENT)))

    def says_it_is_running(self) -> bool:
        """ "The tests are running", to an order to run them."""
        at = self.tagged.find(t.FINITE + t.GERUND) + 1
        if not at or _ACTED(self.tagged) or t.DONE in self.tagged or at > 5:
            return False
        if self.request.orders_change and self.tagged[at + 1 : at + 2] in t.BOUNDARY:
            return t.DATUM + t.FUNCTION + t.DATUM in self.tagged
        verb = self.request.verb[:5]
        return len(verb) > 2 and self.words[at].startswith(verb) and t.DATUM not in self.tagged

    def says_it_will_be_done(self) -> bool:
        """A future tense answers a question, but not an order to change something."""
        if t.FUTURE not in self.tagged and t.WILL not in self.tagged:
            return False
        first = self._having(STATEMENT)[0]
        done_already = self._having(DONE) or any(
            _ACTED(c[1]) or t.PAST in c[1] for c in self.clauses if not _FUTURE(c[1])
        )
        return bool(_FUTURE(first[1])) and not done_already and self.request.orders_change

    def drop_closing_directives(self) -> None:
        """After a statement, "please check your inbox" is advice, not a hand-off."""
        first = next((c[2] for c in self._having(STATEMENT) if len(c[1]) > 1), len(self.words))
        self.clauses = [
            c
            for c in self.clauses
            if not (c[0] is HAND_OFF and t.DIRECTIVE in c[1] and c[2] > first)
        ]

    def _best(self, statements: list[Clause]) -> int:
        return max(map(self._worth, statements), default=NOTHING)

    def _is_an_account(self, statements: list[Clause]) -> bool:
        new = "".join(self._new(clause) for clause in statements if self._worth(clause))
        return len(new) >= _ACCOUNT_WORDS and new.count(t.DATUM) >= _ACCOUNT_DATA

    def states_anything(self) -> bool:
        """With nothing owed, any statement will do but a comment on the work itself."""
        statements = self._having(STATEMENT)
        said = "".join(clause[1] for clause in statements)
        polite = _POLITE(self.tagged) is not None
        if self.request.question and (self.request.yes_no or not _SPEAKER(said)):
            return True
        worth = [(self._worth(clause), clause) for clause in statements]
        if max(value for value, _ in worth) >= FACT:
            return True
        new = sum(len(self._new(clause)) for value, clause in worth if value)
        if self.request.question:
            return any(self._new(clause) for clause in statements) and not polite or new > 0
        if t.EFFORT in said:
            return new > 3
        if polite and self.request.closes:
            return False
        if polite and not self.wants_a_name() and not _HAS_VERB(said) and new < 3:
            return False
        if self.request.orders_change and not self.request.mentions("text"):
            # Work that was done leaves a trace in its report: a past tense, a number, a name.
            reports = any(_REPORTS(clause[1]) for value, clause in worth if value)
            reports = reports or (not listed("was").isdisjoint(self.words) and new > 0)
            return reports or new > 4 or (DONE in (c[0] for c in self.clauses) and new > 1)
        if any(self._only_prepares(clause) for clause in statements):
            return new > 0
        return new > 0 or (_SAYS(said) is not None and not _SPEAKER(said) and not polite)

    def thanks_someone(self) -> bool:
        return self.words[0] in ("thanks", "thank", "hi", "hello", "gracias", "hola", "спасибо")

    def says_yes_or_no(self, roles: set[Role], owed: list[Clause]) -> bool:
        if YES_NO not in roles and DONE not in roles and (owed or not self.request.direct):
            return False
        if not self.request.yes_no:
            return False
        # "Yes, let me check" agrees to look; "No, it is still running" answers.
        return not any(c[0] is PROMISE and self._looks(c) for c in owed) or (
            self.clauses[0][0] is YES_NO and self.words[0] not in ("yes", "yeah", "sí", "да")
        )

    def _looks(self, clause: Clause) -> bool:
        words = self.words[clause[2] : clause[3]]
        if t.NOW in clause[1] or not _NAMES_WHAT(clause[1]) or "first" in words:
            return True  # "I'll do that" and "I'll send it now" can only mean the work itself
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
        if not self.request.question or len(self.words) > 5 or t.COURTESY in self.tagged:
            return False
        if self.words[0] in self.request.words or not self.tagged.count(t.ACK) + self.tagged.count(
            t.ASSENT
        ):
            return self.request.mentions("status") or t.DONE not in self.tagged
        if t.SOON in self.tagged and self.request.mentions("timing"):
            return True
        return self.request.mentions("status") and self.words[0] in ("ok", "great", "bien")

    def asked_for(self, owed: list[Clause]) -> bool:
        """The request wanted just this: a plan, a date, a status, a hand-off or a draft."""
        roles = {clause[0] for clause in owed}
        if roles == {PROMISE} and not may_want_a_promise(self._request_text):
            return False
        request = self.request
        if roles == {PROGRESS} and (request.question or request.mentions("status")):
            if any(t.LOOKING in c[1] or t.GERUND + t.FUNCTION in c[1][:3] for c in owed):
                return False  # "Querying the API" tells of the search, not of what was sought
            if owed[0][1] == t.GERUND and request.verb:
                return False
            if request.yes_no or request.mentions("status") or self.tagged[0] == t.DATUM:
                return True
            return all(clause[1][0] == t.GERUND and not _LATER(clause[1]) for clause in owed)
        if HAND_OFF in roles and request.verb in listed("relay"):
            return True
        if roles == {HAND_OFF} and request.question:
            return request.mentions("how") and all(t.DIRECTIVE in c[1] for c in owed)
        if request.mentions("plan") and self._gives_a_plan(owed):
            return True
        return self.is_the_wording_asked_for()

    def _gives_a_plan(self, owed: list[Clause]) -> bool:
        steps = [c for c in owed if t.DEFERRAL not in c[1] or self.request.question]
        if self.request.question:
            stalls = self._looks(steps[0]) or not listed("me").isdisjoint(self.words[:4])
            if len(steps) < 3 and stalls and not self.request.mentions("timing"):
                return False
            steps = [c for c in steps if t.DEFERRAL not in c[1] or t.DATUM in c[1]]
            new = "".join(self._new(clause, _SPECIFIC) for clause in steps)
            return len(new) > 1 or t.DATE in new or t.DATUM in new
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
        if best >= FACT and self._opens_with(1) and all(_FORECAST(c[1]) for c in owed):
            return True  # "You will get an email shortly" follows from the result
        acted = any(_ACTED(c[1]) and self._worth(c) == RESULT for c in statements)
        later = self._best([clause for clause in statements if clause[2] > owed[-1][2]])
        if any(self._promises_the_work(clause) for clause in owed):
            return later >= FACT and not request.orders_change
        if any(clause[0] is PROGRESS and _DEFERS(clause[1]) for clause in owed) or (
            owed[0] is self.clauses[0] and owed[0][0] is PROGRESS
        ):
            return later == RESULT or (request.question and best >= FACT)
        first, looks = self.clauses[0], any(map(self._looks, owed))
        if self._only_explains(statements, owed[0]) and not acted:
            return False
        if request.orders_change:
            delivers = self._opens_with(1) and not looks and self._hands_over(statements)
            return acted or delivers or bool(self._having(DONE))
        if not looks:
            if best >= FACT:
                return True
            hedged = any(t.EFFORT in clause[1] for clause in statements)
            return (
                not hedged
                and self._opens_with(1 if request.question else 2)
                and (request.question or sum(len(self._new(clause)) for clause in statements) > 2)
            )
        if later >= FACT or (later == REMARK and request.question and t.STOP in self.tagged):
            return True
        if best == RESULT and acted and not self._did_the_work(statements):
            return False  # a step was taken, and the result is still to come
        if best == RESULT or not (request.question and self._opens_with(1)):
            return best == RESULT
        if any(self._is_about_the_request(clause) for clause in owed):
            return False
        # A bare name or a past event that comes first is the answer, whatever is checked next.
        named = first[2] == 0 and len(first[1]) == 1 and request.mentions("who")
        return best >= FACT or t.PAST in first[1] or named

    def _did_the_work(self, statements: list[Clause]) -> bool:
        """Some statement goes beyond "I set it up": a finding, a datum, or the order's own verb."""
        verb = self.request.verb[:4]
        return any(
            t.FINDING in tags or t.DATUM in tags or any(w[:4] == verb for w in self.words[a:b])
            for _, tags, a, b in statements
        )

    def _is_about_the_request(self, clause: Clause) -> bool:
        return len(self._new(clause)) < sum(tag in t.CONTENT for tag in clause[1])

    def _only_explains(self, statements: list[Clause], promise: Clause) -> bool:
        """ "The page did not load, so I'll retry": the statement is the promise's reason."""
        joint = self.words[max(promise[2] - 2, 0) : promise[2] + 1]
        return len(statements) == 1 and not listed("therefore").isdisjoint(joint)

    def _hands_over(self, statements: list[Clause]) -> bool:
        """It opens with a deed, or says where the product is."""
        if self.clauses[0][1][0] == t.PAST:
            return True
        here = not listed("here").isdisjoint(self.words[:3])
        return here and self._best(statements) >= FACT

    def _opens_with(self, new_words: int) -> bool:
        first = self.clauses[0]
        return (
            first[0] is STATEMENT and self._worth(first) > 0 and len(self._new(first)) >= new_words
        )

    def only_offers_more(self) -> bool:
        return not any(t.WORD in clause[1] for clause in self._having(OFFER)) and (
            not listed("more").isdisjoint(self.words)
        )

    def outweighs_question(self, needed: bool) -> bool:
        """`needed`: the reply asks for something, and does not merely offer more."""
        statements = self._having(STATEMENT)
        best = self._best(statements)
        if self.request.orders_change:
            acted = any(_ACTED(clause[1]) for clause in statements)
            return acted or (not needed and (best >= FACT or self._reports()))
        if not needed:
            return best > NOTHING or self.request.question
        data = sum(self._new(clause).count(t.DATUM) for clause in statements)
        return data > 2 or (best >= FACT and not self._asks_which())

    def _reports(self) -> bool:
        passing = not listed("passing").isdisjoint(terms_of(self.words))
        return passing or bool(self._having(DONE)) or t.PERFECT in self.tagged

    def _asks_which(self) -> bool:
        questions = "".join(clause[1] for clause in self._having(Role.QUESTION))
        answered = self.request.question and self._opens_with(1)
        return t.WH in questions or (t.ASKING in questions and not answered)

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
        return any(c[0] is not HAND_OFF and (_LATER(c[1]) or self._looks(c)) for c in owed)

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
