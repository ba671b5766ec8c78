"""Replies that look like no answer, but are just what the request asked for."""

from omega.replies import tags as t
from omega.replies.clauses import DONE, HAND_OFF, PROGRESS, PROMISE, YES_NO
from omega.replies.reply import Reply
from omega.replies.request import may_want_a_promise
from omega.replies.tagger import listed

_SPECIFIC = t.WORD + t.PROMISE_OR_NOUN + t.DATUM + t.DATE + t.GERUND
_DRAFT_WORDS = 15


def says_yes_or_no(reply: Reply) -> bool:
    only_assent = YES_NO not in reply.roles and DONE not in reply.roles
    if (only_assent and reply.owed) or not reply.request.yes_no:
        return False
    if only_assent:
        return reply.request.direct
    # "Yes, let me check" agrees to look; "No, I'll do it now" has answered.
    if reply.clauses[0].role is YES_NO and reply.words[0] not in listed("agreeing"):
        return True
    return not any(reply.defers(clause) for clause in reply.having(PROMISE))


def is_the_state_asked_for(reply: Reply) -> bool:
    """As "OK" answers "What is the status?", and "Both" answers "A or B?"."""
    request, tagged = reply.request, reply.tagged
    if not request.question or len(reply.words) > 5 or t.COURTESY in tagged:
        return False
    if reply.words[0] in request.words or (t.ACK not in tagged and t.ASSENT not in tagged):
        return request.mentions("status") or t.DONE not in tagged
    if t.SOON in tagged and request.mentions("timing"):
        return True
    return request.mentions("status") and reply.words[0] in ("ok", "great", "bien", "хорошо")


def is_the_wording_asked_for(reply: Reply) -> bool:
    """A translation or a draft may itself be thanks, a promise or a question."""
    request, words = reply.request, reply.words
    if not request.mentions("wording"):
        return False
    if words[0] in request.words[1:] and len(words) < 4:
        return True
    if any(map(reply.has_the_verb, reply.owed)):
        return False
    if t.QUERY in reply.tagged and request.mentions("questions"):
        return True
    if t.COURTESY in reply.tagged and len(words) > _DRAFT_WORDS and t.QUERY not in reply.tagged:
        return True
    # The translation of a quoted phrase is about as long as the phrase.
    sizes = [len(word.split()) for word in request.words if word[0] in '"«“']
    size = sum(word[0].isalpha() for word in words)
    return bool(sizes) and abs(sizes[0] - size) <= 2 and not reply.owed and words[0] != "ok"


def owes_what_was_asked_for(reply: Reply) -> bool:
    """The request wanted a plan, a date, a status, a hand-off or a draft."""
    roles = {clause.role for clause in reply.owed}
    if roles == {PROMISE} and not may_want_a_promise(reply.request_text):
        return False
    request = reply.request
    if roles == {PROGRESS} and (request.question or request.mentions("status")):
        return _gives_a_status(reply)
    if HAND_OFF in roles and request.verb in listed("relay"):
        return True
    if roles == {HAND_OFF} and request.question:
        return request.mentions("how") and t.DIRECTIVE in reply.tagged
    return (request.mentions("plan") and _gives_a_plan(reply)) or is_the_wording_asked_for(reply)


def _gives_a_status(reply: Reply) -> bool:
    request, notes = reply.request, [clause.tags for clause in reply.owed]
    # "Querying the API" tells of the search, and not of what was sought.
    if any(t.LOOKING in tags or t.GERUND + t.FUNCTION in tags[:3] for tags in notes):
        return False
    if notes[0] == t.GERUND and (request.verb or request.mentions("who")):
        return False
    if request.yes_no or request.mentions("status") or reply.tagged[0] == t.DATUM:
        return True
    return all(tags[0] == t.GERUND and t.NOW not in tags and t.SOON not in tags for tags in notes)


def _gives_a_plan(reply: Reply) -> bool:
    request, owed = reply.request, reply.owed
    if len(owed) > 1 and t.DEFERRAL in owed[-1].tags and len(owed[-1].tags) < 5:
        return False  # it ends with "please hold on"
    if not request.question:
        steps = [clause for clause in owed if t.DEFERRAL not in clause.tags]
        if len(steps) < 2 or any(map(reply.has_the_verb, reply.having(PROMISE))):
            return False
        return len(reply.new(*steps, classes=_SPECIFIC)) > 5
    stalls = reply.defers(owed[0]) or not listed("me").isdisjoint(reply.words[:4])
    if stalls and not request.mentions("timing") and (len(owed) < 3 or request.yes_no):
        return False
    steps = [clause for clause in owed if t.DEFERRAL not in clause.tags or t.DATUM in clause.tags]
    new = reply.new(*steps, classes=_SPECIFIC)
    return len(new) > 1 or t.DATE in new or t.DATUM in new
