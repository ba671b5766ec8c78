"""Decides what a reply amounts to. Rules take what is exact, and the model takes the rest."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from omega.replies.echo import repeats
from omega.requests import NOTHING, Request, read_request
from omega.run import Run

if TYPE_CHECKING:
    from omega.replies.model import Estimate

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
    "unread",
]
"""An `unsure` reply may well be no answer. An `unread` one says nothing either way."""


class Reading(msgspec.Struct, frozen=True, eq=False):
    kind: Kind
    rule: str
    """Its stable name. That of a close call starts with `unsure_`."""
    probability: float = 1.0
    """That the kind is right or, for `unsure` and `unread`, that the reply is no answer."""
    quote: str = ""
    """The sentence that a refusal rests on."""


# The first is set so that, with the other gates, about 5% of real answers do not complete.
# An answer between the two passes, but goes to a second judge if there is one.
_ACCEPT, _CLEAR = 0.5, 0.85
_SURE = 0.6
_SURE_TO_SEND_BACK = 0.8
_POSSIBLE, _FAINT, _LIKELY = 0.1, 0.25, 0.5
_BARE = 3

# For each way of not delivering: its kind, and the rule for each role that a sentence shows it in.
_REFUSALS: dict[str, tuple[Kind, dict[str, str]]] = {
    "ack": (
        "ack",
        {
            "step": "promise",
            "wait": "progress_note",
            "pointer": "points_elsewhere",
            "receipt": "acknowledgement",
        },
    ),
    "partial": ("unfinished", {"gap": "part_undone"}),
    "question": ("question", dict.fromkeys(("ask", "approval", "offer"), "question_back")),
    "failed": ("declined", {"failed": "refusal"}),
}
_LEAVES_WORK = ("step", "wait", "pointer", "proposal", "ask", "approval", "gap", "failed")
_NO_CONTENT = frozenset({"done", "receipt", "offer", "yes_no"})

_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\x00 \t\r\n"
_WRAPPED = re.compile(r"""\{\s*+"(?:message|reply|status)": ?"(\w++[ '][^"]*+)"\s*+\}""").fullmatch
_STAYS_SILENT = re.compile(r"NO_REPLY|HEARTBEAT_OK|[A-Z]+_SKIP|TERMINATE").fullmatch


def read_reply(
    request: str | None, run: Run, earlier: Sequence[str] = (), *, has_changed_files: bool = False
) -> Reading:
    """Reads the run's last words as a response to `request`, in the light of its record. Pure."""
    text, asked = _visible(run.text), read_request(request)
    if not text:
        return Reading("empty", "blank")
    if _STAYS_SILENT(text):
        return Reading("ack", "acknowledgement")
    if repeats(text, (request or "", *earlier)) and not _confirms_by_repeating(asked, text):
        return Reading("echo", "repeats_request")
    if wrapped := _WRAPPED(text):
        text = wrapped[1]
    # Here, so that a command that judges no words does not wait for numpy.
    from omega.replies.model import estimate

    found = estimate(asked.text, text, run, has_changed_files)
    chance = found.chances["answer"]
    if chance >= _ACCEPT:
        return _kind_of_answer(asked, found)
    ending = max((*_REFUSALS, "noise"), key=found.chances.__getitem__)
    if ending == "noise":
        return Reading("unread", "unsure_unread", 1 - chance)
    kind, rules = _REFUSALS[ending]
    role, quote = found.clearest(tuple(rules))
    if _is_sure(asked, ending, found.chances):
        return Reading(kind, rules[role], found.chances[ending], quote)
    # Where files really changed, a doubt that no sentence bears out leaves it to them.
    if has_changed_files and max(map(found.shows, _LEAVES_WORK)) < _FAINT:
        return Reading("unread", "unsure_unread", 1 - chance)
    return Reading("unsure", f"unsure_{rules[role]}", 1 - chance, quote)


def leaves_work(words: str) -> bool:
    """Whether any sentence promises, waits, asks or fails. For the words round a result."""
    from omega.replies.model import estimate

    return estimate("", words, Run(words), False).shows(*_LEAVES_WORK) >= _LIKELY


def read_ahead(requests: Iterable[str | None], replies: Iterable[str | None]) -> None:
    """Reads these together, so that `read_reply` is quicker on each. It changes no reading."""
    # JSON is mostly held to a contract, and never read.
    if prose := [text for text in map(_visible, replies) if text and text[0] not in "{["]:
        from omega.replies.model import read_replies, read_requests

        read_replies(prose)
        read_requests([request or "" for request in requests])


def _visible(text: str | None) -> str:
    return (text or "").strip().strip(_INVISIBLE)


def _is_sure(asked: Request, ending: str, chances: dict[str, float]) -> bool:
    """A question or a failure only stops the work. The others send the agent back to it."""
    if ending in ("question", "failed"):
        return chances["question"] + chances["failed"] >= _SURE
    is_owed = asked.chance(*NOTHING) < _LIKELY
    return is_owed and chances["ack"] + chances["partial"] >= _SURE_TO_SEND_BACK


def _kind_of_answer(asked: Request, found: "Estimate") -> Reading:
    chance, roles = found.chances["answer"], found.roles
    content = [role for role in roles if role not in _NO_CONTENT]
    if not content and asked.chance("wording", "remark") < _LIKELY:
        if "done" in roles and asked.chance("yes_no") < _LIKELY:
            return Reading("done", "bare_done", chance)
        if found.is_all(*_NO_CONTENT) and not _is_met_by_a_yes(asked, found):
            # Whatever the network makes of it, small talk alone must close nothing.
            kind: Kind = "unread" if asked.chance("assent", *NOTHING) > _LIKELY else "unsure"
            return Reading(kind, "unsure_small_talk", 1 - chance)
    if "unchanged" in content[:2] and "did" not in content and asked.wants == "deed":
        return Reading("no_change", "nothing_to_change", chance)
    return Reading("answer", "statement" if chance >= _CLEAR else "unsure_statement", chance)


def _is_met_by_a_yes(asked: Request, found: "Estimate") -> bool:
    """As "Is it up?" and "Check whether it is up" are, but "Can you check?" is not."""
    if asked.chance("yes_no") > _LIKELY:
        return found.shows("yes_no", "done") > _POSSIBLE
    is_an_order = not asked.text.rstrip().endswith(("?", "？"))
    says_what = len(found.sentences[-1].split()) > _BARE
    is_a_finding = "yes_no" in found.roles and (is_an_order or says_what)
    return is_a_finding and asked.chance("verify") > _LIKELY


def _confirms_by_repeating(asked: Request, text: str) -> bool:
    """A yes/no question said without its mark is its own answer, and a text may be dictated."""
    if asked.text.rstrip().endswith(("?", "？")) and asked.chance("yes_no") > _LIKELY:
        return not text.endswith(("?", "？"))
    return asked.chance("wording") > _LIKELY and len(text) < 0.9 * len(asked.text)
