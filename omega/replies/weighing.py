"""Weighs what a reply states against what it promises, asks or refuses."""

import re

from omega.replies import tags as t
from omega.replies.clauses import DONE, HAND_OFF, PROGRESS, PROMISE, QUESTION, REFUSAL, YES_NO
from omega.replies.reply import FACT, NOTHING, REMARK, RESULT, Reply, acted, reports, speaks_of_self
from omega.replies.request import read_request, terms_of
from omega.replies.tagger import listed

# So many new words are an account of something, whatever is promised beside them.
_ACCOUNT_WORDS, _ACCOUNT_DATA, _PROSE_WORDS = 14, 4, 40

_LATER = re.compile(f"[{t.SOON}{t.DATE}{t.DEFERRAL}{t.NOW}]").search
_FUTURE = re.compile(f"[{t.WILL}{t.FUTURE}]").search
_FORECAST = re.compile(f"[^{t.SPEAKER}]*?{t.FUTURE}|[^{t.SPEAKER}]+?{t.WILL}").match
_POLITE = re.compile(f"[{t.ACK}{t.ASSENT}{t.COURTESY}]|^{t.YES_NO}").search
_HAS_VERB = re.compile(f"[{t.FINITE}{t.PERFECT}{t.PAST}{t.NOT}{t.FINDING}{t.TROUBLE}]").search
_SAYS = re.compile(f"[{t.CONTENT}{t.NOT}]").search
_OPENS_WITH_FAILURE = re.compile(
    f"[{t.FUNCTION}{t.TASK}{t.ADVERB}{t.COMMA}]{{0,3}}{t.TROUBLE}"
).match


def states_anything(reply: Reply) -> bool:
    """With nothing owed, any statement will do but small talk and comments on the task."""
    request, said = reply.request, "".join(clause.tags for clause in reply.statements)
    polite = _POLITE(reply.tagged) is not None
    if request.question and (request.yes_no or not speaks_of_self(said)):
        return True
    if reply.best(reply.statements) >= FACT:
        return True
    telling = list(filter(reply.worth, reply.statements))
    new = len(reply.new(*telling))
    if request.question:
        return new > 0 or (not polite and bool(reply.new(*reply.statements)))
    if t.EFFORT in said:
        return new > 3
    if polite and (request.closes or not (request.wants_a_name or _HAS_VERB(said) or new > 2)):
        return False
    if request.orders_change and not request.mentions("text"):
        # Work that was done leaves a trace in its report: a past tense, a number, a "now".
        traced = any(reports(clause.tags) or t.NOW in clause.tags for clause in telling)
        traced = traced or not listed("was").isdisjoint(reply.words) or DONE in reply.roles
        return (
            new > (4 if polite else 2)
            or (traced and bool(telling))
            or says_it_is_so_now(reply.tagged)
        )
    if polite or speaks_of_self(said) or any(map(reply.only_prepares, reply.statements)):
        return new > 0
    return _SAYS(said) is not None


def says_it_is_so_now(tagged: str) -> bool:
    """As in "The limit is now 5"."""
    return t.DATUM in tagged and (t.NOW in tagged or t.PERFECT in tagged)


def says_it_is_running(reply: Reply) -> bool:
    """As in "The tests are running", to an order to run them."""
    tagged = reply.tagged
    at = tagged.find(t.FINITE + t.GERUND) + 1
    if not 0 < at <= 5 or acted(tagged) or t.DONE in tagged:
        return False
    if reply.request.orders_change and t.DATUM + t.FUNCTION + t.DATUM in tagged:
        return True  # "batch 12 of 80"
    verb = reply.request.verb[:5]
    return len(verb) > 2 and reply.words[at].startswith(verb) and t.DATUM not in tagged


def says_it_will_be_done(reply: Reply) -> bool:
    """A future tense answers a question, but not an order to change something."""
    if t.SOON in reply.tagged and len(reply.words) < 12 and not reports(reply.tagged):
        return not (reply.request.yes_no or reply.request.mentions("timing"))
    if not _FUTURE(reply.statements[0].tags) or DONE in reply.roles:
        return False
    past = (clause.tags for clause in reply.clauses if not _FUTURE(clause.tags))
    return not any(acted(tags) or t.PAST in tags for tags in past) and reply.request.orders_change


def only_aftercare(reply: Reply) -> bool:
    """What is promised comes on top of the work, as in "I'll also keep an eye on it"."""
    first, last = reply.owed[0], reply.owed[-1]
    # "I'll tell you if it rises", but not "I'll check if it rose".
    words = reply.words_of(first)
    watches = not listed("if").isdisjoint(words) and t.DEFERRAL in first.tags and first is last
    return t.ALSO in first.tags or t.ALSO in last.tags or (watches and reply.request.question)


def outweighs_promise(reply: Reply) -> bool:
    request, owed, statements = reply.request, reply.owed, reply.statements
    best, defers = reply.best(statements), any(map(reply.defers, owed))
    if best == NOTHING:
        return request.yes_no and not defers
    if only_aftercare(reply) or _is_an_account(reply) or _presents_a_list(reply):
        return True
    if best >= FACT and reply.opens_with_statement() and all(_FORECAST(c.tags) for c in owed):
        return True  # "You will get an email shortly" follows from the result
    later = reply.best([clause for clause in statements if clause.start > owed[-1].start])
    if any(map(reply.has_the_verb, reply.having(PROMISE))):
        return later >= FACT and not request.orders_change
    if _ends_with_next_steps(reply):
        return True
    if t.PROGRESS in reply.tagged or reply.clauses[0].role is PROGRESS:
        tabled = later >= FACT and t.COLON in reply.tagged and t.PROGRESS not in reply.tagged
        return later == RESULT or tabled or (request.question and best >= FACT)
    did = any(acted(clause.tags) and reply.worth(clause) == RESULT for clause in statements)
    did = did or (request.orders_change and not defers and t.PERFECT in reply.clauses[0].tags)
    if not did and _only_explains_the_promise(reply):
        return False
    if request.orders_change:
        return did or DONE in reply.roles or (not defers and _delivers(reply))
    if not defers:
        return best >= FACT or _opens_with_an_answer(reply)
    if later >= FACT or (later == REMARK and request.question and t.STOP in reply.tagged):
        return True
    return _goes_beyond_a_step(reply) if did else best == RESULT or _answers_first(reply, best)


def _is_an_account(reply: Reply) -> bool:
    new = reply.new(*filter(reply.worth, reply.statements))
    if len(new) < _ACCOUNT_WORDS:
        return False
    # "Let's see how it works", and then the explanation.
    introduces = reply.clauses[-1] in reply.statements[-1:] and t.DEFERRAL not in reply.tagged
    prose = len(reply.owed) <= 2 and (introduces or len(new) >= _PROSE_WORDS)
    return prose or new.count(t.DATUM) >= _ACCOUNT_DATA


def _presents_a_list(reply: Reply) -> bool:
    """As in "Here is what I found:" and its items, all before anything is promised."""
    colon = reply.tagged.find(t.COLON + t.LINE, 0, reply.owed[0].start)
    if colon < 0 or reply.tagged.count(t.BULLET, colon, reply.owed[0].start) < 2:
        return False
    lead = reply.words[:colon]
    presents = t.FINDING in reply.tagged[:colon] or not listed("here").isdisjoint(lead)
    waits = t.DEFERRAL in reply.tagged or "plan" in lead
    return presents and not waits and not reply.request.orders_change


def _ends_with_next_steps(reply: Reply) -> bool:
    heading = reply.owed[0]
    if reply.words[heading.start] not in ("next", "próximos", "siguientes", "следующие"):
        return False
    events = (c for c in reply.statements if c.start < heading.start and reports(c.tags))
    return t.PLAN in heading.tags and any(map(reply.worth, events))


def _only_explains_the_promise(reply: Reply) -> bool:
    """As in "The page did not load, so I'll retry"."""
    start = reply.owed[0].start
    joint = reply.words[max(start - 2, 0) : start + 1]
    return len(reply.statements) == 1 and not listed("therefore").isdisjoint(joint)


def _delivers(reply: Reply) -> bool:
    """It opens with a deed, or says where the product is."""
    if not reply.opens_with_statement():
        return False
    here = not listed("here").isdisjoint(reply.words[:3])
    return reply.clauses[0].tags[0] == t.PAST or (here and reply.best(reply.statements) >= FACT)


def _opens_with_an_answer(reply: Reply) -> bool:
    if any(t.EFFORT in clause.tags for clause in reply.statements):
        return False
    if reply.request.question:
        return reply.opens_with_statement()
    apart = t.STOP in reply.tagged[: reply.owed[0].start] or t.LINE in reply.tagged
    return apart and reply.opens_with_statement(2) and len(reply.new(*reply.statements)) > 2


def _goes_beyond_a_step(reply: Reply) -> bool:
    """More than "I set it up": a finding, a datum, or the order's own verb."""
    return any(
        t.FINDING in clause.tags or t.DATUM in clause.tags or reply.has_the_verb(clause)
        for clause in reply.statements
    )


def _answers_first(reply: Reply, best: int) -> bool:
    """A datum, a name or an event comes first, and what is checked next is something else."""
    first, request = reply.clauses[0], reply.request
    if not reply.opens_with_statement():
        return False
    for clause in reply.owed:
        if len(reply.new(clause)) < sum(tag in t.CONTENT for tag in clause.tags):
            return False
    named = first.start == 0 and len(first.tags) == 1 and request.mentions("who")
    return request.question and (best >= FACT or t.PAST in first.tags or named)


def outweighs_question(reply: Reply) -> bool:
    request, best = reply.request, reply.best(reply.statements)
    only_offers = QUESTION not in reply.roles
    if request.orders_change:
        passing = not listed("passing").isdisjoint(terms_of(reply.words))
        reported = best >= FACT or passing or DONE in reply.roles or t.PERFECT in reply.tagged
        return any(acted(c.tags) for c in reply.statements) or (only_offers and reported)
    if only_offers:
        return best > NOTHING or request.question
    if reply.new(*reply.statements).count(t.DATUM) > 2:
        return True
    asked = "".join(clause.tags for clause in reply.having(QUESTION))
    answered = request.question and reply.opens_with_statement()
    if t.WH in asked or (t.ASKING in asked and not answered):
        return False
    # An account, and then a brief "Merge them?".
    brief = len(asked) < 4 and t.ASKING not in asked and len(reply.new(*reply.statements)) > 2
    return best >= FACT or (brief and reply.opens_with_statement(0))


def outweighs_refusal(reply: Reply) -> bool:
    request, refusal = reply.request, reply.having(REFUSAL)[0]
    if request.yes_no and reply.clauses[0].role is YES_NO:
        return True
    if reply.has_the_verb(refusal):
        return False
    statements = [clause for clause in reply.statements if t.NOT not in clause.tags]
    if request.orders_change:
        return any(acted(c.tags) and t.TROUBLE not in c.tags for c in statements)
    if t.TROUBLE in reply.tagged[: refusal.start]:
        return False  # what came first was the reason for the refusal
    return any(
        reply.worth(clause) >= FACT
        for clause in statements
        if clause is reply.clauses[0] or reply.tagged[clause.start - 1] == t.BUT
    )


def only_postpones(reply: Reply) -> bool:
    """As in "I can't right now, but I'll do it tonight": the work is owed, not refused."""
    return any(c.role is not HAND_OFF and (_LATER(c.tags) or reply.defers(c)) for c in reply.owed)


def reports_failure(request: str | None, words: list[str], tagged: str) -> bool:
    """An order to change something gets "It failed", and no word of success."""
    at = tagged.find(t.TROUBLE, 0, 5)
    if at < 0 or acted(tagged) or t.DONE in tagged or t.NOW in tagged:
        return False
    if t.NOT in tagged[:at] or t.DATUM in tagged[:at] or words[at] not in listed("failed"):
        return False
    asked = read_request(request)
    about_it = _OPENS_WITH_FAILURE(tagged) or any(w[:4] == asked.verb[:4] for w in words[:at])
    return asked.orders_change and bool(about_it)
