"""Decides what a reply amounts to: is anything left once the asides are set aside?"""

import re
from collections.abc import Sequence

from omega.replies import requested, weighing
from omega.replies import tags as t
from omega.replies.clauses import (
    ASSENT,
    DONE,
    HAND_OFF,
    OFFER,
    PROGRESS,
    PROMISE,
    QUESTION,
    REFUSAL,
    YES_NO,
)
from omega.replies.reading import Kind, Reading
from omega.replies.reply import Reply
from omega.replies.request import may_want_a_promise, read_request
from omega.replies.tagger import listed, split_words, tag_words


def _unsure(kind: Kind, rule: str) -> Reading:
    return Reading(kind, f"unsure_{rule}", sure=False)


_BLANK = Reading("empty", "blank")
_ECHO = Reading("echo", "repeats_request")
_STATEMENT = Reading("answer", "statement")
_YES_NO = Reading("answer", "yes_or_no")
_ACK = Reading("ack", "acknowledgement")
_DONE = Reading("done", "bare_done")
_QUESTION = Reading("question", "question_back")
_REFUSAL = Reading("declined", "refusal")
_OWED = {
    PROMISE: Reading("ack", "promise"),
    PROGRESS: Reading("ack", "progress_note"),
    HAND_OFF: Reading("ack", "hand_off"),
}
_UNKNOWN_WORDS = _unsure("answer", "unknown_words")
_AS_REQUESTED = _unsure("answer", "as_requested")
_BESIDE_PROMISE = _unsure("answer", "result_beside_promise")
_BESIDE_QUESTION = _unsure("answer", "result_beside_question")
_BESIDE_REFUSAL = _unsure("answer", "result_beside_refusal")
_REMARK_AND_PROMISE = _unsure("ack", "remark_and_promise")
_REMARK_AND_QUESTION = _unsure("question", "remark_and_question")
_REMARK = _unsure("ack", "remark")
_FAILURE = _unsure("declined", "reported_failure")

# Classes that can open or make up anything other than a plain statement.
_CUE = re.compile(
    f"[{t.QUERY}{t.ACK}{t.ASSENT}{t.YES_NO}{t.COURTESY}{t.OFFER}{t.PROMISE}"
    f"{t.PLAN}{t.DEFERRAL}{t.PROGRESS}{t.HAND_OFF}{t.DIRECTIVE}{t.LOOKING}{t.GERUND}{t.WILL}{t.FUTURE}"
    f"{t.SOON}{t.EFFORT}{t.REFUSAL}{t.ASKING}{t.DONE}{t.NOW}{t.I_AM}]"
    f"|[{t.CLITIC}{t.DATE}{t.SPEAKER}]{t.PROMISE_OR_NOUN}|{t.TASK}{t.PERFECT}"
).search
# Without one of these, a short statement may be a mere remark: the request decides.
_EVIDENCE = re.compile(f"[{t.DATUM}{t.ACTED}{t.FINDING}{t.PAST}{t.NOT_FOUND}{t.TROUBLE}]").search
_CONTENT = re.compile(f"[{t.CONTENT}]").search
_KNOWN_WORD = re.compile(f"[^{t.WORD}{t.PROMISE_OR_NOUN}{t.BOUNDARY}]").search
# The commonest non-answer, told without sorting its clauses: each sentence only promises.
_ONLY_PROMISES = re.compile(
    f"(?:[{t.ACK}{t.ASSENT}{t.ADVERB}{t.JOINED}{t.COMMA}{t.STOP}]*+[{t.PROMISE}{t.DEFERRAL}]"
    f"[{t.PROMISE}{t.DEFERRAL}{t.JOINED}{t.COMMA}{t.AND}{t.FUNCTION}{t.ADVERB}{t.SUBORDINATOR}"
    f"{t.CLITIC}{t.TASK}{t.SOON}{t.NOW}{t.LOOKING}{t.CONTENT}]*+{t.STOP}*+)++"
).fullmatch
# A wrapper makes no answer of what is inside: quotes, a bare fence, a host's tag or status.
_WRAPPER_STARTS = '"«“`[<{'
_WRAPPED = re.compile(
    r"""["«“`]([^"«»“”`]++)["»”`]|```\n([^`\n]{1,80})\n```|\[\[[\w :]{1,40}\]\](.*)"""
    r"""|<think>(?>.*?</think>)(.*)|\{\s*+"(?:message|reply|status)": ?"(\w++[ '][^"]*+)"\s*+\}""",
    re.DOTALL,
).fullmatch
_SIGNS_OF_YES_OR_NO = ("👍", "👎", "✅", "❌", "✔")
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\x00 \t\r\n"
_SHORT = 5
_LAST_CYRILLIC = "\u052f"


def read_reply(request: str | None, reply: str, earlier: Sequence[str] = ()) -> Reading:
    """Reads `reply` as a response to `request`. Pure, and linear in the length of both."""
    if reply[:1] in _WRAPPER_STARTS and (wrapped := _WRAPPED(reply.rstrip())):
        reply = wrapped[wrapped.lastindex or 0]
    words = split_words(reply)
    tagged = tag_words(words)
    if len(words) > 2 and words[0] in ("plan", "план") and words[1] in ":\n":
        tagged = t.PLAN + tagged[1:]  # a heading; elsewhere the word is a plain noun
    if request and _repeats(request, words, tagged):
        return _AS_REQUESTED if _wants_it_back(request, words) else _ECHO
    if not _CUE(tagged) and _CONTENT(tagged):
        if t.TROUBLE in tagged and weighing.reports_failure(request, words, tagged):
            return _FAILURE
        if t.DATUM in tagged or (len(words) > _SHORT and _EVIDENCE(tagged)):
            return _STATEMENT
        if not _KNOWN_WORD(tagged) and (len(words) > 3 or max(reply) > _LAST_CYRILLIC):
            return _UNKNOWN_WORDS
    if _ONLY_PROMISES(tagged) and not may_want_a_promise(request):
        return _OWED[PROMISE]
    if not tagged.strip(t.BOUNDARY):
        return _read_wordless(request, reply)
    return _decide(Reply(request, words, tagged))


def _read_wordless(request: str | None, reply: str) -> Reading:
    if not reply.strip().strip(_INVISIBLE):
        return _BLANK
    if any(sign in reply for sign in _SIGNS_OF_YES_OR_NO) and read_request(request).yes_no:
        return _YES_NO
    return _QUESTION if "?" in reply else _ACK


def _repeats(request: str, words: list[str], tagged: str) -> bool:
    """The reply holds the request's words in their order, and next to nothing else."""
    lowered = request.lower().replace("ё", "е")
    # Nearly every reply is cleared here, by a long word of its own in its second half.
    for word in words[len(words) // 2 :][:4]:
        if word not in lowered and word.isalpha() and len(word) > 2:
            return False
    asked = [word for word in split_words(request) if word[0].isalnum() or len(word) > 2]
    said = [word for word in words if word[0].isalnum() or len(word) > 2]
    if len(asked) < 2 or not 0 <= len(said) - len(asked) <= 3:
        return bool(said) and said == asked
    lead = len(said) - len(asked)
    if said[lead:] != asked:
        return False
    # What comes before the copy may be the answer: "Yes, the port is open".
    return lead == 0 or (t.YES_NO not in tagged and t.NOT not in tagged and t.DONE not in tagged)


def _wants_it_back(request: str, words: list[str]) -> bool:
    """In Spanish and Russian, a yes/no question said without its mark is its own answer."""
    if "?" in words or "?" not in request or words[0] in listed("yes_no"):
        return False
    return read_request(request).yes_no


def _decide(reply: Reply) -> Reading:
    roles = reply.roles
    if REFUSAL in roles:
        return _decide_refusal(reply)
    if not roles.isdisjoint((YES_NO, ASSENT, DONE)) and requested.says_yes_or_no(reply):
        return _YES_NO
    if QUESTION in roles or (OFFER in roles and not reply.owed):
        return _decide_question(reply)
    if reply.owed:
        return _decide_owed(reply)
    if not all(map(reply.is_a_name, reply.statements)):
        return _decide_statement(reply)
    return _decide_bare(reply)


def _decide_statement(reply: Reply) -> Reading:
    tagged = reply.tagged
    if weighing.says_it_is_running(reply):
        return _OWED[PROGRESS]
    if weighing.says_it_will_be_done(reply):
        return _OWED[PROMISE]
    if weighing.reports_failure(reply.request_text, reply.words, tagged):
        return _FAILURE
    if reply.words[0] in listed("which") and len(reply.words) < 5:
        return _QUESTION
    if weighing.states_anything(reply):
        return _STATEMENT
    return _DONE if t.DONE in tagged and t.NOT not in tagged else _REMARK


def _decide_bare(reply: Reply) -> Reading:
    """Nothing but a few set words, or those and a name."""
    roles, tagged = reply.roles, reply.tagged
    if requested.is_the_wording_asked_for(reply) or requested.is_the_state_asked_for(reply):
        return _AS_REQUESTED
    if reply.statements and reply.request.wants_a_name and reply.words[0] not in listed("greeting"):
        return _STATEMENT
    if DONE in roles:
        return _OWED[PROMISE] if t.FUTURE in tagged or t.WILL in tagged else _DONE
    if YES_NO in roles and t.NOT in tagged:
        return _REFUSAL if reply.request.orders_change else _YES_NO
    return _AS_REQUESTED if YES_NO in roles and not reply.request.words else _ACK


def _decide_owed(reply: Reply) -> Reading:
    if requested.owes_what_was_asked_for(reply):
        return _AS_REQUESTED
    if reply.statements:
        return _BESIDE_PROMISE if weighing.outweighs_promise(reply) else _REMARK_AND_PROMISE
    if DONE in reply.roles and weighing.only_aftercare(reply):
        return _DONE
    return _OWED[reply.owed[0].role]


def _decide_question(reply: Reply) -> Reading:
    needs_something = QUESTION in reply.roles
    if requested.is_the_wording_asked_for(reply):
        return _AS_REQUESTED
    if reply.statements and weighing.outweighs_question(reply):
        return _BESIDE_QUESTION if needs_something else _STATEMENT
    if not needs_something and DONE in reply.roles:
        return _DONE
    if not needs_something and not listed("more").isdisjoint(reply.words):
        return _ACK  # "Anything else?" waits for nothing
    return _REMARK_AND_QUESTION if reply.statements else _QUESTION


def _decide_refusal(reply: Reply) -> Reading:
    if weighing.outweighs_refusal(reply):
        return _BESIDE_REFUSAL
    if weighing.only_postpones(reply):
        return _OWED[PROMISE]
    return _QUESTION if QUESTION in reply.roles else _REFUSAL
