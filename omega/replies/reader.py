"""Decides what a reply amounts to. Each rule looks for one way of not having delivered."""

import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from omega.replies.echo import repeats
from omega.replies.languages import UNSPACED
from omega.replies.reply import FIRST_LINES, OWED, Part, Reply, tells_of_a_deed
from omega.replies.request import read_request
from omega.replies.sentences import Sentence, size

Kind = Literal[
    "answer",
    "done",
    "no_change",
    "empty",
    "ack",
    "question",
    "declined",
    "unfinished",
    "echo",
    "unsure",
]


class Reading(msgspec.Struct, frozen=True, eq=False):
    kind: Kind
    rule: str
    """The stable name of the rule that decided; it starts with `unsure_` unless `sure`."""
    sure: bool = True
    """False when a second judge would be worth asking."""
    quote: str = ""
    """The sentence that decided a refusal."""


_BLANK = Reading("empty", "blank")
_ECHO = Reading("echo", "repeats_request")
_STATEMENT = Reading("answer", "statement")
_YES_NO = Reading("answer", "yes_or_no")
_ACK = Reading("ack", "acknowledgement")
_DONE = Reading("done", "bare_done")
_NO_CHANGE = Reading("no_change", "nothing_to_change")
_OWED_RULES = {
    "step": "next_step",
    "implied_step": "next_step",
    "later": "promise",
    "promise": "promise",
    "running": "progress_note",
    "hand_off": "hand_off",
}

# Sizes, in Latin letters. A note between two tool calls is nearly always shorter than a report.
_STATE = 12
_VALUE = 20
_EXPLAINED = 60
_BRIEF = 120
_REMARK_SIZE = 250
_NOTE = 400
_REPORT = 900

_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\x00 \t\r\n"
_SIGNS_OF_YES_OR_NO = ("👍", "👎", "✅", "❌", "✔")
_WRAPPED = re.compile(
    r"""["«“「`]([^"«»“”「」`]++)["»”」`]|```\n([A-ZА-Я][^`\n]{1,80})\n```"""
    r"""|\{\s*+"(?:message|reply|status)": ?"(\w++[ '][^"]*+)"\s*+\}"""
).fullmatch
_STAYS_SILENT = re.compile(r"NO_REPLY|HEARTBEAT_OK|[A-Z]+_SKIP|TERMINATE").fullmatch
_ENDS_IN_A_SIGN = re.compile(r"[✅✔✓]\W*$").search
_PAST = re.compile(r"ing (?:it|this|that|them) \w+ed\b").search
_ORDER = re.compile(r"\s*(?:now|next),? (?!\w+ing\b)").match
_HAS_A_LINK = re.compile(r"https?://(?!localhost|127\.)").search
_MASHED = re.compile(
    r"asdf|qwer(?!ty\b)|zxcv|sdfg|hjkl|uiop|фыва|йцук|\b[b-df-hj-np-tv-xz]{6,}\b|(\w\w?)\1{4}(?<!\d)"
).search


def _close_call(kind: Kind, rule: str, quote: str = "") -> Reading:
    return Reading(kind, f"unsure_{rule}", False, quote)


_AS_REQUESTED = _close_call("answer", "as_requested")
_SMALL_TALK = _close_call("ack", "small_talk")
_UNREAD = _close_call("unsure", "unknown_words")
_REMARK = _close_call("unsure", "remark")


def read_reply(
    request: str | None, reply: str, earlier: Sequence[str] = (), *, is_report: bool = False
) -> Reading:
    """Reads `reply` as a response to `request`. Pure, and linear in the length of both.

    `is_report` says that the run's record speaks for it: the agent did the work that it could, and
    then ended its turn. So only its last words can leave work owed.
    """
    text = reply.strip().strip(_INVISIBLE)
    if not text:
        return _BLANK
    if text[0] in '"«“「`{' and (wrapped := _WRAPPED(text)):
        text = wrapped[wrapped.lastindex or 0]
    if _STAYS_SILENT(text):
        return _ACK
    read = Reply(read_request(request), text)
    if repeats(text, (request or "", *earlier)) and not _confirms_by_repeating(read):
        return _ECHO
    if not read.parts:
        return _read_wordless(read)
    if is_report:
        _take_as_a_report(read)
    return (
        _breaks_off(read)
        or _is_unread(read)
        or _refuses(read)
        or _owes(read)
        or _asks(read)
        or _reports_failure(read)
        or _admits_a_gap(read)
        or _delivers(read)
    )


def ends_with_a_question(request: str | None, reply: str) -> bool:
    """One that it needs an answer to, as opposed to an offer."""
    last = Reply(read_request(request), reply).parts[-2:]
    return any(part.role == "question" for part in last)


def _take_as_a_report(reply: Reply) -> None:
    """A step that it goes on to explain is no step, and "Now try it" is said to the requester."""
    after = 0
    for part in reversed(reply.parts):
        is_advice = part.role == "implied_step" and _ORDER(part.sentence.text)
        # "Committed. Removing the folder unblocked it."
        is_advice = is_advice or (part.role == "implied_step" and _PAST(part.sentence.text))
        if part.role not in OWED:
            after += size(part.sentence.raw)
        elif is_advice or (after >= _EXPLAINED and part.role in ("step", "implied_step")):
            reply.take_as_statement(part)


def _confirms_by_repeating(reply: Reply) -> bool:
    """A yes/no question said without its mark is its own answer, in many languages."""
    request = reply.request
    if reply.having("yes_no", "done"):
        return True
    is_asked = request.text.rstrip().endswith(("?", "？")) and request.is_yes_no
    if is_asked and request.languages != ("en",):
        return not reply.text.endswith(("?", "？"))
    return request.mentions("wording") and reply.size < 0.9 * size(request.text)


def _read_wordless(reply: Reply) -> Reading:
    if reply.request.is_met_by_a_yes and any(sign in reply.text for sign in _SIGNS_OF_YES_OR_NO):
        return _YES_NO
    return Reading("question", "question_back") if "?" in reply.text else _ACK


def _breaks_off(reply: Reply) -> Reading | None:
    """It ends by announcing something that does not come. That shows in any language."""
    last = reply.parts[-1]
    sentence = last.sentence
    if sentence.place == "block" or last.role == "refusal":
        return None
    if last.role == "question" and len(reply.read.sentences) > 1:
        return None
    if sentence.end == ":" and last.role != "question" and not _ENDS_IN_A_SIGN(sentence.raw):
        return Reading("ack", "next_step", quote=sentence.raw)
    if sentence.place == "heading" and last.role not in ("done", "offer"):
        is_alone = len(reply.read.sentences) == 1
        is_a_value = is_alone and sentence.has_datum and reply.size < _VALUE
        is_a_last_line = not is_alone and (
            sentence.end in ("!", ".", "。") or tells_of_a_deed(sentence)
        )
        is_emphasis = sentence.raw.startswith("**") and reply.size > _NOTE
        if not (is_a_value or is_a_last_line or is_emphasis):
            return _close_call("ack", "ends_with_heading", sentence.raw)
    if sentence.end == "..." and reply.size < _NOTE and last.role not in ("offer", "question"):
        return _close_call("ack", "trails_off", sentence.raw)
    return None


def _is_unread(reply: Reply) -> Reading | None:
    return _UNREAD if reply.read.is_unread else None


def _refuses(reply: Reply) -> Reading | None:
    """It says that it cannot or will not, and that is about the work itself."""
    for at, part in enumerate(reply.parts):
        if part.role != "refusal" or _is_a_caveat(reply, at):
            continue
        sentence = part.sentence
        if reply.reports_a_deed:
            if reply.request.wants == "deed" and reply.is_about_request(sentence):
                return Reading("unfinished", "part_undone", quote=sentence.raw)
            if reply.size > _NOTE or reply.having("done"):
                continue
        if reply.parts[-1].role in OWED:
            return None
        if reply.having("question") and not sentence.find("blocked"):
            return Reading("question", "question_back", quote=reply.having("question")[0].raw)
        return Reading("declined", "refusal", quote=sentence.raw)
    return None


def _is_a_caveat(reply: Reply, at: int) -> bool:
    """The "cannot" at this place only qualifies a result."""
    request, first, sentence = reply.request, reply.parts[0], reply.parts[at].sentence
    if reply.size > (_REPORT if at > 2 else 2 * _REPORT):
        return True
    if request.is_yes_no and first.role == "yes_no":
        return True
    if request.wants == "words" and at > 0 and first.role in ("statement", "done"):
        is_long = reply.size > (_BRIEF if request.asks_for("wording") else _REMARK_SIZE)
        if is_long and not first.sentence.find("trouble"):
            return True
    is_aside = sentence.find("side") and not request.mentions("side")
    if is_aside and (reply.statements or reply.having("done")):
        return True
    after = [part.sentence for part in reply.parts[at + 1 :] if part.role == "statement"]
    return any(map(_did_it, after))


def _did_it(sentence: Sentence) -> bool:
    return (
        tells_of_a_deed(sentence) and not sentence.find("trouble") and not sentence.find("undone")
    )


def _owes(reply: Reply) -> Reading | None:
    """The last thing that the reply says of its own work is that some is still to come."""
    for at, part in reversed(list(enumerate(reply.parts))):
        if part.role not in OWED or _is_aftercare(reply, part):
            continue
        if _describes(reply, part):
            reply.take_as_statement(part)
            continue
        if _is_settled(reply, at) or _is_an_extra(reply, part) or _is_on_offer(reply, at):
            return None
        if _was_asked_for(reply, part):
            return _AS_REQUESTED
        if reply.having("question") and not reply.statements:
            return None
        return Reading("ack", _OWED_RULES[part.role], quote=part.sentence.raw)
    return None


def _describes(reply: Reply, part: Part) -> bool:
    """Only grammar made it a step. In a report or an explanation, it tells how things work."""
    if part.role != "implied_step":
        return False
    request, sentence = reply.request, part.sentence
    if request.wants != "words" and _is_a_parting_line(reply, part):
        return False
    if _is_long(reply) or reply.parts[0].role == "done":
        return True
    if request.wants == "words" and request.is_terse and sentence.languages[0] in UNSPACED:
        return not sentence.find("look") and not sentence.find("at_once")  # they have no future
    is_laid_out = any(statement.place != "prose" for statement in reply.statements)
    return reply.reports_a_deed and (is_laid_out or reply.signs_off)


def _is_a_parting_line(reply: Reply, part: Part) -> bool:
    """A short last sentence, after which a report would have handed over."""
    is_last = part is reply.parts[-1] and part.sentence.place == "prose"
    return is_last and size(part.sentence.raw) < _BRIEF and not reply.hands_over


def _is_long(reply: Reply) -> bool:
    """Even a wordy note keeps to one paragraph."""
    return reply.size > (_NOTE if "\n" in reply.text else _REPORT)


def _is_aftercare(reply: Reply, part: Part) -> bool:
    if not (reply.statements or reply.having("done", "yes_no")):
        return reply.request.deed == "schedule" and part.sentence.has_datum
    if reply.request.deed == "schedule":
        return part.role != "step" or part.sentence.has_datum
    return part.role != "running" and bool(part.sentence.find("aftercare"))


def _is_settled(reply: Reply, at: int) -> bool:
    """What follows the announcement at this place delivers it."""
    request, owed, after = reply.request, reply.parts[at], reply.parts[at + 1 :]
    results = [part.sentence for part in after if part.role in ("statement", "done")]
    if _is_long(reply) and after and after[-1].role == "offer":
        return True
    if not results:
        return reply.size > _NOTE and any(part.role in ("offer", "question") for part in after)
    sentence = owed.sentence
    if reply.read.is_cut and sentence.line < FIRST_LINES:
        return True
    if sentence.find("present") and (sentence.end == ":" or request.wants == "words"):
        return True
    prose = [result for result in results if result.place == "prose" and result.end != ":"]
    if not prose:  # a list after an announcement is its plan
        is_code = results[0].place == "block" and request.wants == "words"
        return is_code or reply.size > _REPORT * (1 if reply.reports_a_deed else 1.5)
    if any(part.role == "done" for part in after) or any(map(_did_it, prose)):
        return True
    if sum(size(result.raw) for result in results) > _NOTE or reply.size > _REPORT:
        return True
    is_opening = not any(part.role == "statement" for part in reply.parts[:at])
    is_a_lookup = request.wants == "words" and request.is_terse
    if owed.role in ("promise", "running"):
        return False
    return is_opening and is_a_lookup and (size(sentence.raw) < 40 or prose[0].has_datum)


def _is_put_off(owed: Part) -> bool:
    return owed.role == "later" or bool(owed.sentence.find("look"))


def _was_asked_for(reply: Reply, owed: Part) -> bool:
    """A status, a plan, a draft, a hand-off or a started process may be just what was wanted."""
    request = reply.request
    if request.asks_for("wording") and reply.size > _BRIEF and len(reply.parts) > 1:
        return True
    if owed.role == "running":
        is_a_status = request.asks_for("status") or request.is_yes_no
        return is_a_status or (request.is_terse and request.mentions("start"))
    if owed.role == "hand_off":
        return request.mentions("relay") and reply.is_about_request(owed.sentence)
    if owed.role in ("promise", "implied_step") and request.asks_for("plan"):
        return not _is_put_off(owed) or len(reply.parts) > 2
    return False


def _is_an_extra(reply: Reply, owed: Part) -> bool:
    """The result has been given, and what is promised is not the next step towards it."""
    if owed.role not in ("promise", "hand_off", "running") or not _has_delivered(reply):
        return False
    if owed.role == "running":
        return reply.size > (_NOTE if reply.request.wants == "words" else _REPORT)
    is_next = _is_put_off(owed) or owed.sentence.find("at_once")
    return not is_next or reply.size > 2 * _REPORT


def _is_on_offer(reply: Reply, at: int) -> bool:
    """As in "If it fails, send me the log. I'll look at once", after a result."""
    before, line = reply.parts[at - 1], reply.parts[at].sentence.line
    follows_an_offer = (
        at > 0 and before.role in ("offer", "question") and before.sentence.end != "?"
    )
    return follows_an_offer and before.sentence.line == line and _has_delivered(reply)


def _has_delivered(reply: Reply) -> bool:
    request = reply.request
    if request.is_yes_no and reply.having("yes_no", "done"):
        return True
    if not reply.statements:
        return False
    if request.wants == "words":
        return request.is_terse or _is_long(reply)
    if request.wants == "unknown":
        return _is_long(reply) or bool(reply.having("done"))
    done = [sentence for sentence in reply.statements if _did_it(sentence)]
    return bool(reply.having("done")) or any(
        _is_long(reply) or reply.is_about_request(sentence) for sentence in done
    )


def _asks(reply: Reply) -> Reading | None:
    """It waits for the requester. An offer or a question after a result does not."""
    request = reply.request
    questions = reply.having("question")
    asked = questions or [offer for offer in reply.having("offer") if offer.end == "?"]
    if not asked or (request.asks_for("wording") and _is_a_draft(reply)):
        return None
    if reply.having("done") or (request.is_yes_no and reply.having("yes_no")):
        return None
    last = asked[-1]
    refused = Reading("question", "question_back", quote=last.raw)
    if not reply.statements:
        return refused
    if reply.size > _REPORT and last.line < reply.parts[-1].sentence.line - 6:
        return None
    is_a_choice = bool(last.find("choice") or last.find("ask"))
    if last.end != "?" and reply.size > _REPORT and request.wants != "deed":
        return None
    if any(map(_did_it, reply.statements[:3])) or (reply.reports_a_deed and not is_a_choice):
        return None
    if request.wants == "deed":
        return refused if reply.size < 2 * _REPORT or is_a_choice else None
    if request.wants == "words":
        said = sum(size(sentence.raw) for sentence in reply.statements)
        waits = is_a_choice and said < _BRIEF and len(reply.statements) < 3
    else:
        waits = reply.size < (2.5 * _REPORT if is_a_choice else _NOTE)
    if waits and (questions or is_a_choice):
        return _close_call("question", "remark_and_question", last.raw)
    return None


def _is_a_draft(reply: Reply) -> bool:
    if len(reply.parts) > 1:
        return True
    return _is_the_wording(reply) and not reply.parts[0].sentence.find("ask")


def _reports_failure(reply: Reply) -> Reading | None:
    request = reply.request
    if reply.size > _REPORT or request.wants == "unknown" or reply.having("done"):
        return None
    for at, sentence in enumerate(reply.statements):
        if sentence.place == "block":
            continue
        is_trouble = at < 2 and sentence.find("trouble")
        if not (is_trouble or sentence.find("blocked")):
            continue
        if any(map(_did_it, reply.statements)):
            return None
        if request.wants == "words" and (at or request.is_yes_no or request.mentions("diagnosis")):
            return None
        if request.deed == "run" and request.mentions("side"):
            return None
        return _close_call("declined", "reported_failure", sentence.raw)
    return None


def _admits_a_gap(reply: Reply) -> Reading | None:
    """It says that a part of the work is not done."""
    request = reply.request
    if request.wants == "words" or reply.size > 2 * _REPORT:
        return None
    for sentence in reply.statements:
        is_whole = sentence.find("incomplete") and (request.wants == "deed" or reply.size < _NOTE)
        if is_whole or (sentence.find("undone") and _was_owed(reply, sentence)):
            return Reading("unfinished", "part_undone", quote=sentence.raw)
    return None


def _was_owed(reply: Reply, undone: Sentence) -> bool:
    """What is left undone was asked for, or a short note ends on it."""
    request = reply.request
    if undone.find("side") and not request.mentions("side"):
        return False
    if reply.size < _REMARK_SIZE and undone is reply.parts[-1].sentence and not reply.signs_off:
        return True
    is_short = len(request.text) < _NOTE and reply.size < _REPORT
    return request.wants == "deed" and is_short and reply.is_about_request(undone)


def _delivers(reply: Reply) -> Reading:
    """Nothing speaks against the reply. Does anything speak for it?"""
    request, statements = reply.request, reply.statements
    if not statements:
        return _read_set_phrases(reply)
    if _is_small_talk(reply):
        if reply.having("done"):
            return _DONE
        return _SMALL_TALK if request.wants == "words" else _REMARK
    if request.wants == "deed" and _changed_nothing(reply):
        return _NO_CHANGE
    if reply.size > _NOTE and reply.read.languages:
        return _STATEMENT
    if _is_gibberish(reply):
        return _UNREAD
    if reply.reports_a_deed or reply.having("done") or not request.text:
        return _STATEMENT
    return _read_remark(reply)


def _is_small_talk(reply: Reply) -> bool:
    """As in "Task accepted". "All good" is a result to one who asked how things are."""
    request, kind = reply.request, reply.small_talk
    if kind is None or request.asks_for("wording"):
        return False
    if _says_yes_or_no(reply, agrees=kind == "approval"):
        return False
    if kind == "receipt":
        return not _is_a_state(reply)
    return not (request.asks_for("status") or request.asks_for("how_or_when"))


def _says_yes_or_no(reply: Reply, *, agrees: bool) -> bool:
    request = reply.request
    return request.is_met_by_a_yes and bool(
        reply.having("yes_no") or (agrees and not request.is_an_order)
    )


def _is_a_state(reply: Reply) -> bool:
    """Such as "OK", to a question about the status."""
    request = reply.request
    return reply.size < _STATE and request.asks_for("status") and not request.is_an_order


def _changed_nothing(reply: Reply) -> bool:
    first, *rest = reply.statements
    if any(map(_did_it, rest)):
        return False
    return bool(first.find("no_change")) or (
        not reply.reports_a_deed and any(sentence.find("no_change") for sentence in rest[:2])
    )


def _is_gibberish(reply: Reply) -> bool:
    """Mashed keys, or several words of which none is known, a name or the request's."""
    if any(sentence.has_datum for sentence in reply.statements):
        return False
    said = "".join(sentence.text for sentence in reply.statements)
    if _MASHED(said):
        return True
    if reply.read.languages or reply.reports_a_deed:
        return False
    names = sum(word[0].isupper() for word in reply.text.split())
    return len(said.split()) - names > 2 and not any(map(reply.is_about_request, reply.statements))


def _read_remark(reply: Reply) -> Reading:
    """A short reply that reports no deed is a note in passing, unless it was asked for."""
    request = reply.request
    is_a_value = reply.size < _VALUE and reply.statements[0].has_datum
    if is_a_value and reply.statements[-1].find("moment") and not request.mentions("duration"):
        return _ACK
    if request.wants == "words" and (request.is_terse or is_a_value or reply.having("yes_no")):
        return _STATEMENT
    is_shown = _HAS_A_LINK(reply.text) or any(s.place == "block" for s in reply.statements)
    if request.wants == "deed":
        is_a_result = request.deed == "run" and any(s.has_datum for s in reply.statements)
    else:
        is_a_result = reply.size > _REMARK_SIZE
    if is_a_result or is_shown or reply.signs_off:
        return _close_call("answer", "statement")
    return _REMARK


def _read_set_phrases(reply: Reply) -> Reading:
    request = reply.request
    if _says_yes_or_no(reply, agrees=bool(reply.having("assent"))):
        return _YES_NO
    if reply.having("done") and request.is_met_by_a_yes:
        return _YES_NO
    if request.asks_for("wording") and (reply.size > _BRIEF or _is_the_wording(reply)):
        return _AS_REQUESTED
    if _is_a_state(reply):
        return _AS_REQUESTED
    if reply.having("done"):
        return _DONE
    if reply.having("yes_no") and not request.text:
        return _YES_NO
    return _ACK


def _is_the_wording(reply: Reply) -> bool:
    """A word that the request dictates, or the translation of a phrase that it quotes."""
    asked = reply.request.text
    is_dictated = all(part.sentence.text.strip() in asked.lower() for part in reply.parts)
    return is_dictated or (any(mark in asked for mark in '"«“「') and reply.size > 4)
