"""Tells a new request from a courtesy, a nudge, or the answer to a question. Pure."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from omega.requests import DEEDS, RequestKind, read_request

T = TypeVar("T")
WAKE_MARK = "[Signal Reactor]"
HOOK_MARK = "[reactor verify]"
NOTICES = (
    "<task-notification>",
    "<teammate-message",
    "<agent-notification>",
    "<subagent_notif",
    "<system_notification>",
)
"""How a prompt begins with which the host wakes the agent."""
_ADDED = re.compile(
    r"<(system-reminder|ide_\w+|system[_-]instruction|(?:hook|session)_context)>.*?(?:</\1>|\Z)"
    r"|--- Content from referenced files ---.*",
    re.DOTALL,
)
_CLAUSES = re.compile(r"(?<=[,.;!])\s+|(?<=[，。、])(?=.)").split
_ASKING = 400
_AHEAD = 200
_BRIEF, _NUDGE = 200, 40
# A request that is taken for thanks is lost, which is the worse mistake.
_SURE, _LIKELY, _EVEN = 0.9, 0.6, 0.5
_ANSWER_WORDS = 8
_NO_NEW_WORK: tuple[RequestKind, ...] = ("assent", "thanks", "go_on")


def without_additions(text: str) -> str:
    """Less what a host or an editor put round the person's words."""
    return _ADDED.sub("", text).strip()


def read_together(prompts: Iterable[str]) -> None:
    """Makes the questions below quicker about each of them. It changes no answer."""
    if len(texts := list(prompts)) > 1:
        from omega.requests.model import read_kinds

        # `is_go_on` also reads the clauses of a nudge, and a batch costs less than they do alone.
        nudges = (text for text in texts if len(text) <= _NUDGE)
        read_kinds([*texts, *(clause for text in nudges for clause in _CLAUSES(text))])


def read_ahead(items: Iterable[T], prompts_in: Callable[[T], list[str]]) -> Iterator[T]:
    """The same items, such as files. The prompts of several are first read together."""
    some: list[T] = []
    prompts: list[str] = []
    for item in items:
        some.append(item)
        prompts += prompts_in(item)
        if len(some) + len(prompts) > _AHEAD:
            read_together(prompts)
            yield from some
            some, prompts = [], []
    read_together(prompts)
    yield from some


def ends_by_asking(reply: str) -> bool:
    return "?" in (end := reply[-_ASKING:]) or "？" in end


def asks_nothing(text: str) -> bool:
    """An order may hide at the end of a courtesy, as in "Thanks for that and run it"."""
    if _chance(text, "thanks", "greeting") <= _SURE:
        return False
    return _chance(" ".join(text.split()[-2:]), *DEEDS) < _LIKELY


def is_thank_you(text: str) -> bool:
    return asks_nothing(text) and not is_greeting(text)


def is_greeting(text: str) -> bool:
    return asks_nothing(text) and _chance(text, "greeting") > _chance(text, "thanks")


def is_assent(text: str) -> bool:
    """Such as "ok" or "great", which is an order only after a question."""
    return _chance(text, "assent", "thanks") > _LIKELY and _chance(text, *_NO_NEW_WORK) > _SURE


def is_go_on(text: str) -> bool:
    """Such as "yes", "continue" or "try again", which names no work of its own."""
    if not text.strip("?.!… "):
        return True
    if _chance(text, "go_on", "assent") + _chance(text, "choice") / 2 <= _EVEN:
        return False
    # An order may hide beside the nudge, as in "Sort the index, then continue".
    clauses = _CLAUSES(text)
    return len(clauses) < 2 or all(_chance(clause, *DEEDS) < _LIKELY for clause in clauses)


def may_be_an_answer(text: str) -> bool:
    """As opposed to a question or an order that stands by itself."""
    request = read_request(text)
    is_short = len(text[:400].split()) <= _ANSWER_WORDS and request.wants != "words"
    return is_short or request.wants == "unknown"


def _chance(text: str, *kinds: RequestKind) -> float:
    """A long message is none of these."""
    return read_request(text).chance(*kinds) if len(text) <= _BRIEF else 0
