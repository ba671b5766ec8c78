"""Decides what a reply amounts to. Each rule looks for one way of not having delivered."""

import re
from collections.abc import Sequence

from omega.replies.echo import repeats
from omega.replies.reading import Kind, Reading
from omega.replies.reply import OWED, Part, Reply, size, tells_of_a_deed
from omega.replies.request import read_request
from omega.replies.sentences import Sentence

_BLANK = Reading("empty", "blank")
_ECHO = Reading("echo", "repeats_request")
_STATEMENT = Reading("answer", "statement")
_YES_NO = Reading("answer", "yes_or_no")
_ACK = Reading("ack", "acknowledgement")
_DONE = Reading("done", "bare_done")
_NO_CHANGE = Reading("no_change", "nothing_to_change")
_OWED_RULES = {
    "step": "next_step",
    "later": "promise",
    "promise": "promise",
    "running": "progress_note",
    "hand_off": "hand_off",
}

# Sizes, in Latin letters. A note between two tool calls is nearly always shorter than a report.
_BRIEF = 120
_NOTE = 400
_REPORT = 900

_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\x00 \t\r\n"
_SIGNS_OF_YES_OR_NO = ("👍", "👎", "✅", "❌", "✔")
_WRAPPED = re.compile(
    r"""["«“「`]([^"«»“”「」`]++)["»”」`]|```\n([^`\n]{1,80})\n```"""
    r"""|\{\s*+"(?:message|reply|status)": ?"(\w++[ '][^"]*+)"\s*+\}"""
).fullmatch
_MASHED = re.compile(
    r"asdf|qwer(?!ty\b)|zxcv|sdfg|hjkl|uiop|фыва|йцук|\b[b-df-hj-np-tv-xz]{6,}\b|(\w\w?)\1{4}(?<!\d)"
).search


def _close_call(kind: Kind, rule: str, quote: str = "") -> Reading:
    return Reading(kind, f"unsure_{rule}", False, quote)


_AS_REQUESTED = _close_call("answer", "as_requested")
_UNREAD = _close_call("unsure", "unknown_words")
_REMARK = _close_call("unsure", "remark")


def read_reply(request: str | None, reply: str, earlier: Sequence[str] = ()) -> Reading:
    """Reads `reply` as a response to `request`. Pure, and linear in the length of both."""
    text = reply.strip().strip(_INVISIBLE)
    if not text:
        return _BLANK
    if text[0] in '"«“「`{' and (wrapped := _WRAPPED(text)):
        text = wrapped[wrapped.lastindex or 0]
    read = Reply(read_request(request), text)
    if repeats(text, (request or "", *earlier)) and not _confirms_by_repeating(read):
        return _ECHO
    if not read.parts:
        return _read_wordless(read)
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
    if reply.request.is_yes_no and any(sign in reply.text for sign in _SIGNS_OF_YES_OR_NO):
        return _YES_NO
    return Reading("question", "question_back") if "?" in reply.text else _ACK


def _breaks_off(reply: Reply) -> Reading | None:
    """It ends by announcing something that does not come. That shows in any language."""
    last = reply.parts[-1]
    sentence = last.sentence
    if sentence.place == "block" or last.role in ("question", "offer", "refusal"):
        return None
    if sentence.end == ":":
        return Reading("ack", "next_step", quote=sentence.raw)
    if sentence.place == "heading" and not sentence.end and sentence.raw[:2] != "**":
        is_alone = len(reply.read.sentences) == 1
        if (
            not tells_of_a_deed(sentence)
            and last.role != "done"
            and not (is_alone and sentence.has_datum and reply.size < 20)
        ):
            return _close_call("ack", "ends_with_heading", sentence.raw)
    if sentence.end == "..." and reply.size < _NOTE and not reply.reports_a_deed:
        return _close_call("ack", "trails_off", sentence.raw)
    return None


def _is_unread(reply: Reply) -> Reading | None:
    return _UNREAD if reply.read.is_unread else None


def _refuses(reply: Reply) -> Reading | None:
    request = reply.request
    for at, part in enumerate(reply.parts):
        if part.role != "refusal":
            continue
        sentence = part.sentence
        if reply.size > _REPORT and (at > 2 or reply.size > 2 * _REPORT):
            return None
        if request.is_yes_no and reply.parts[0].role == "yes_no":
            return None
        if request.mentions("wording") and reply.size > _BRIEF and at > 0:
            return None
        is_aside = sentence.find("side") and not request.mentions("side")
        if is_aside and (reply.statements or reply.having("done")):
            continue
        after = [p.sentence for p in reply.parts[at + 1 :] if p.role == "statement"]
        if _turns_to_a_result(sentence) or any(map(_did_it, after)):
            continue
        if reply.reports_a_deed:
            if request.wants == "deed" and reply.is_about_request(sentence):
                return Reading("unfinished", "part_undone", quote=sentence.raw)
            if reply.size > _NOTE or reply.having("done"):
                continue
        elif request.wants == "words" and at > 0 and reply.parts[0].role == "statement":
            if not reply.parts[0].sentence.find("trouble") and reply.size > _NOTE:
                continue
        if reply.parts[-1].role in OWED:
            return None
        if reply.having("question") and not sentence.find("blocked"):
            return Reading("question", "question_back", quote=reply.having("question")[0].raw)
        return Reading("declined", "refusal", quote=sentence.raw)
    return None


def _did_it(sentence: Sentence) -> bool:
    return (
        tells_of_a_deed(sentence) and not sentence.find("trouble") and not sentence.find("undone")
    )


def _turns_to_a_result(refusal: Sentence) -> bool:
    """As in "I couldn't run it, but I fixed the loop"."""
    found = refusal.find("refusal")
    rest = refusal.text[found.end() if found else 0 :].partition(",")[2]
    return bool(rest) and _did_it(refusal.with_text(rest))


def _owes(reply: Reply) -> Reading | None:
    """The last thing that the reply says of its own work is that some is still to come."""
    after: list[Part] = []
    for part in reversed(reply.parts):
        if part.role in OWED and not _is_aftercare(reply, part):
            return None if _is_settled(reply, part, after[::-1]) else _owed(reply, part)
        after.append(part)
    return None


def _is_aftercare(reply: Reply, part: Part) -> bool:
    if not (reply.statements or reply.having("done", "yes_no")):
        return reply.request.deed == "schedule" and part.sentence.has_datum
    if reply.request.deed == "schedule":
        return part.role != "step" or part.sentence.has_datum
    return part.role != "running" and bool(part.sentence.find("aftercare"))


def _is_settled(reply: Reply, owed: Part, after: list[Part]) -> bool:
    """What follows the announcement delivers it."""
    results = [part.sentence for part in after if part.role in ("statement", "done")]
    if not results:
        return reply.size > _NOTE and any(part.role in ("offer", "question") for part in after)
    sentence = owed.sentence
    if reply.read.is_cut and sentence.line < 4:
        return True
    if sentence.find("present") and (sentence.end == ":" or reply.request.wants == "words"):
        return True
    if all(result.place != "prose" for result in results):
        is_code = results[0].place == "block" and reply.request.wants == "words"
        return (
            is_code or reply.size > _REPORT * 1.5 or (reply.reports_a_deed and reply.size > _REPORT)
        )
    if any(part.role == "done" for part in after):
        return True
    if any(_did_it(result) for result in results if result.place == "prose"):
        return True
    if sum(size(result.raw) for result in results) > _NOTE or reply.size > _REPORT:
        return True
    is_opening = not any(p.role == "statement" for p in reply.parts[: reply.parts.index(owed)])
    return reply.request.wants == "words" and is_opening and owed.role in ("step", "later")


def _owed(reply: Reply, owed: Part) -> Reading | None:
    request, sentence, role = reply.request, owed.sentence, owed.role
    is_put_off = role == "later" or bool(sentence.find("look"))
    if request.wants == "words":
        if role in ("running", "step") and not is_put_off and request.mentions("status"):
            if role == "running" or reply.size < _BRIEF:
                return _AS_REQUESTED
        if role == "running" and (request.is_yes_no or reply.size > _NOTE):
            return _AS_REQUESTED
        if role == "promise" and request.mentions("plan"):
            if not is_put_off or len(reply.parts) > 2:
                return _AS_REQUESTED
        if request.mentions("wording") and reply.size > _BRIEF and len(reply.parts) > 1:
            return _AS_REQUESTED
    if role == "hand_off" and (request.wants == "deed" and reply.is_about_request(sentence)):
        return _AS_REQUESTED if request.mentions("relay") else _ack(owed)
    if role == "running" and request.mentions("start"):
        return _AS_REQUESTED
    if role in ("promise", "hand_off", "running") and _has_delivered(reply):
        is_next = is_put_off or sentence.find("at_once")
        if role == "running":
            is_next = reply.size < _REPORT
        if not is_next or reply.size > 2 * _REPORT:
            return None
    if role == "step" and reply.size > _NOTE and not sentence.find("step"):
        return None  # only its grammar made it a step, and in a report that grammar describes
    if reply.having("question") and not reply.statements:
        return None
    return _ack(owed)


def _ack(owed: Part) -> Reading:
    return Reading("ack", _OWED_RULES[owed.role], quote=owed.sentence.raw)


def _has_delivered(reply: Reply) -> bool:
    request = reply.request
    if request.is_yes_no and reply.having("yes_no", "done"):
        return True
    if request.wants == "words":
        return bool(reply.statements)
    if reply.reports_a_deed or (reply.having("done") and reply.statements):
        return True
    return request.wants == "unknown" and reply.size > _NOTE and bool(reply.statements)


def _asks(reply: Reply) -> Reading | None:
    request = reply.request
    asked = [part for part in reply.parts if part.role in ("question", "offer")]
    if not asked or (
        request.wants == "words" and request.mentions("wording") and _is_a_draft(reply)
    ):
        return None
    questions = [part.sentence for part in asked if part.role == "question"]
    last = (questions or [asked[-1].sentence])[-1]
    refused = Reading("question", "question_back", quote=last.raw)
    if reply.having("done") or (request.is_yes_no and reply.having("yes_no")):
        return None
    if not reply.statements:
        if questions or last.end == "?":
            return refused
        return None
    if not questions and last.end != "?":
        return None
    if reply.size > _REPORT and last.line < reply.parts[-1].sentence.line - 6:
        return None
    opens_with_deed = any(map(_did_it, reply.statements[:3]))
    if opens_with_deed or (reply.reports_a_deed and not last.find("choice")):
        return None
    is_a_choice = bool(last.find("choice") or last.find("ask"))
    if request.wants == "words":
        said = sum(size(sentence.raw) for sentence in reply.statements)
        if questions and is_a_choice and said < _BRIEF and len(reply.statements) < 3:
            return _close_call("question", "remark_and_question", last.raw)
        return None
    if request.wants == "deed":
        return refused if reply.size < 2 * _REPORT or is_a_choice else None
    if (questions and is_a_choice and reply.size < 2.5 * _REPORT) or (
        questions and reply.size < _NOTE
    ):
        return _close_call("question", "remark_and_question", last.raw)
    return None


def _is_a_draft(reply: Reply) -> bool:
    return len(reply.parts) > 1 or not reply.parts[0].sentence.find("ask")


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
    request = reply.request
    if request.wants == "words" or reply.size > 2 * _REPORT:
        return None
    for sentence in reply.statements:
        if sentence.find("incomplete") and (request.wants == "deed" or reply.size < _NOTE):
            return Reading("unfinished", "part_undone", quote=sentence.raw)
        if request.wants == "deed" and (found := sentence.find("undone")):
            if sentence.find("side") and not request.mentions("side"):
                continue
            is_short = len(request.text) < _NOTE and reply.size < _REPORT
            if (is_short and reply.is_about_request(sentence)) or reply.size < _BRIEF / 3:
                return Reading("unfinished", "part_undone", quote=sentence.raw)
    return None


def _delivers(reply: Reply) -> Reading:
    """Nothing speaks against the reply. Does anything speak for it?"""
    request, statements = reply.request, reply.statements
    if not statements:
        return _read_set_phrases(reply)
    if request.wants == "deed" and not any(map(_did_it, statements[1:])):
        if any(sentence.find("no_change") for sentence in statements[:3]):
            first = statements[0]
            if first.find("no_change") or not reply.reports_a_deed:
                return _NO_CHANGE
    if reply.size > _NOTE and reply.read.languages:
        return _STATEMENT
    said = "".join(sentence.text for sentence in statements)
    has_datum = any(sentence.has_datum for sentence in statements)
    if not has_datum and _MASHED(said):
        return _UNREAD
    if reply.reports_a_deed:
        return _STATEMENT
    is_related = any(map(reply.is_about_request, statements))
    if not reply.read.languages and not has_datum and not is_related:
        names = sum(word[0].isupper() for word in reply.text.split())
        if len(said.split()) - names > 2 or request.wants == "deed":
            return _UNREAD
    if not is_related and any(sentence.find("small_talk") for sentence in statements):
        if not request.mentions("small_talk") and request.text:
            return _REMARK
    if request.wants == "words" or reply.having("done") or not request.text:
        return _STATEMENT
    if has_datum or (is_related and reply.size > _BRIEF / 3) or reply.size > _BRIEF:
        return _close_call("answer", "statement") if request.wants == "deed" else _STATEMENT
    return _REMARK if request.wants == "deed" else _close_call("answer", "statement")


def _read_set_phrases(reply: Reply) -> Reading:
    request = reply.request
    if request.is_yes_no and reply.having("yes_no", "assent", "done"):
        return _YES_NO
    if request.wants == "words":
        if request.mentions("wording") and (reply.size > _BRIEF or _is_the_wording(reply)):
            return _AS_REQUESTED
        if request.mentions("status") and reply.size < 12:
            return _AS_REQUESTED
    if reply.having("done"):
        return _DONE
    if reply.having("yes_no") and not request.text:
        return _YES_NO
    return _ACK


def _is_the_wording(reply: Reply) -> bool:
    """A word that the request dictates, or the translation of a phrase that it quotes."""
    asked = reply.request.text
    is_dictated = reply.text.strip(".!").lower() in asked.lower()
    return is_dictated or (any(mark in asked for mark in '"«“「') and reply.size > 4)
