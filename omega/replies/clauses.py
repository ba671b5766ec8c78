"""Sorts the clauses of a reply by what they do: promise, refuse, ask, or state something."""

import re
from enum import IntEnum
from typing import NamedTuple

from omega.replies import tags as t


class Role(IntEnum):
    ASIDE = 0
    """Acknowledgement, courtesy, or the scene for another clause."""
    STATEMENT = 1
    PROMISE = 2
    PROGRESS = 3
    HAND_OFF = 4
    REFUSAL = 5
    QUESTION = 6
    OFFER = 7
    DONE = 8
    YES_NO = 9
    ASSENT = 10


ASIDE, STATEMENT, PROMISE, PROGRESS, HAND_OFF, REFUSAL, QUESTION, OFFER, DONE, YES_NO, ASSENT = Role


class Clause(NamedTuple):
    role: Role
    tags: str
    """Its word classes, without JOINED."""
    start: int
    end: int


_MAX_SCENE = 8  # clauses; a bound that keeps the work linear
_FILLER = t.ACK + t.ASSENT + t.ADVERB + t.ALSO
_TIME = t.SOON + t.NOW
_SKIP = f"[{t.ADVERB}{t.ALSO}{_TIME}]{{0,3}}"
_VERB = t.VERB

_CLAUSE = re.compile(f"([^{t.BOUNDARY}]*+)([{t.BOUNDARY}]*+)")
# The leftmost marker decides. Each branch looks a bounded way ahead, so a search is linear.
_MARKER = re.compile(
    f"([{t.PROMISE}{t.DEFERRAL}{t.PLAN}]"
    f"|{t.SPEAKER}{_SKIP}{t.WILL}"
    f"|{t.SPEAKER}{t.FINITE}{_SKIP}{t.LOOK}"
    f"|{t.CLITIC}{t.CLITIC}{t.PROMISE_OR_NOUN}"
    f"|{t.I_AM}{_SKIP}{t.CLITIC}?[{t.GERUND}{t.LOOKING}]"
    f"|{t.WE_ARE}{_SKIP}(?:{t.LOOKING}|{t.GERUND}.{{0,6}}[{_TIME}])"
    f"|[{t.WILL}{t.FUTURE}].{{0,8}}{t.SOON}|{t.SOON}.{{0,4}}[{t.WILL}{t.FUTURE}])"
    f"|({t.PROGRESS})|([{t.HAND_OFF}{t.DIRECTIVE}])|({t.REFUSAL})|({t.ASKING})|({t.OFFER})"
    f"|({t.COURTESY})"
)
_MARKED = (ASIDE, PROMISE, PROGRESS, HAND_OFF, REFUSAL, QUESTION, OFFER, ASIDE)
# Clauses that leave out "I": "Will check", "Te lo mando", "Running it now".
_ELIDED_PROMISE = re.compile(
    f"{t.WILL}.|{t.FUNCTION}?(?:[{t.DATE}{_TIME}{t.CLITIC}{t.SPEAKER}]{{1,4}}{t.PROMISE_OR_NOUN}"
    f"|{t.PROMISE_OR_NOUN}.{{0,4}}[{_TIME}])[^{_VERB}]*+$"
)
_ELIDED_PROGRESS = re.compile(
    f"(?:[{_TIME}]?[{t.GERUND}{t.LOOKING}]|[{t.FUNCTION}{t.WORD}{t.TASK}]{{1,3}}{t.FINITE}"
    f"{_SKIP}{t.LOOKING}{t.FUNCTION})[^{_VERB}]{{0,4}}+(?![{_VERB}])(?!.{{0,9}}{t.WILL})"
)
_HAS_VERB = re.compile(f"[{_VERB}]").search
_HAS_CONTENT = re.compile(f"[{t.CONTENT}]").search
_HAS_TIME = re.compile(f"[{_TIME}]").search
_BARE_CLAIM = re.compile(f"[{t.DONE}{t.ACTED}{t.PERFECT}{t.LOOKED}]").search
_TASK_DONE = re.compile(f"{t.FUNCTION}?{t.TASK}{t.PERFECT}?{t.PAST}{t.ADVERB}?").fullmatch
_OWN_SUBJECT = re.compile(
    f"{t.SPEAKER}{_SKIP}[{t.ACTED}{t.FINDING}]|[{t.FUNCTION}{t.CLITIC}]?"
    f"[{t.WORD}{t.TASK}]{{0,3}}[{t.FINITE}{t.PERFECT}].{{0,2}}{t.DATUM}"
).match
_OPENS_QUESTION = t.FINITE + t.WH + t.WILL + t.NOT + t.SUBORDINATOR
_LONE = {t.YES_NO: YES_NO, t.NOT: YES_NO, t.SUBORDINATOR: YES_NO, t.ASSENT: ASSENT}
_SENTENCE_END = re.compile(f"[{t.STOP}{t.QUERY}{t.LINE}]").search


def sort_clauses(tagged: str) -> list[Clause]:
    """Every clause that is more than an aside, in order."""
    clauses: list[Clause] = []
    sentence = at = 0  # where this sentence starts in `clauses`; where this clause does in `tagged`
    scope: Role | None = None  # a marker governs the rest of its sentence
    listing = planning = in_bullet = False  # a promise that ends in a colon governs its list
    for whole, end in _CLAUSE.findall(tagged):
        start, at = at, at + len(whole) + len(end)
        if whole:
            listing = listing and in_bullet
            tags = whole.replace(t.JOINED, "")
            follows = len(clauses) > sentence or (in_bullet and bool(clauses))
            role = PROMISE if listing else _role(tags, scope, follows)
            if follows and tags[0] == t.WILL and scope is None and t.FINITE in clauses[-1].tags:
                role = STATEMENT  # "It is only a hold and will lapse": the subject is not "I"
            if role is not ASIDE:
                clauses.append(Clause(role, tags, start, start + len(whole)))
            if PROMISE <= role <= OFFER:
                if scope is None and len(clauses) > sentence + 1:
                    _drop_scene(clauses, sentence)
                scope = role
                planning = planning or t.PLAN in tags
            elif t.COURTESY in tags:
                scope = ASIDE
        if end == t.COMMA or end == t.AND or not end:
            continue
        if t.BULLET in end and scope is PROMISE and (t.COLON in end or planning):
            listing = True
        if t.LINE in end or t.BULLET in end:
            in_bullet = t.BULLET in end
        if t.QUERY in end:
            _make_question(clauses, sentence)
        if _SENTENCE_END(end):
            scope, sentence = None, len(clauses)
        elif t.BUT in end or (t.COLON in end and scope is ASIDE):
            scope = None
    return _without_advice(clauses) if t.DIRECTIVE in tagged else clauses


def _without_advice(clauses: list[Clause]) -> list[Clause]:
    """After a statement, "please check your inbox" is advice, and no hand-off."""
    for at, clause in enumerate(clauses):
        if clause.role is STATEMENT and len(clause.tags) > 1:
            rest = clauses[at:]
            advises = any(c.role is HAND_OFF and t.DIRECTIVE in c.tags for c in rest)
            return clauses[:at] + [c for c in rest if not (advises and c.role is HAND_OFF)]
    return clauses


def _role(tags: str, scope: Role | None, follows: bool) -> Role:
    core = tags.lstrip(_FILLER)
    if not core:
        return ASSENT if t.ASSENT in tags else ASIDE
    if marker := _MARKER.search(core):
        role = _MARKED[marker.lastindex or 0]
        if role is PROGRESS and core[0] == t.SUBORDINATOR:
            return STATEMENT  # "when the job is in progress" reports no progress
        return role if role is not ASIDE or not _OWN_SUBJECT(core) else STATEMENT
    # "Thanks for waiting, the port is open": a clause with its own verb outlasts a courtesy.
    outlasts = scope is ASIDE and core[0] != t.SUBORDINATOR and _states(core)
    if scope is not None and not outlasts and not _OWN_SUBJECT(core):
        return scope
    if core in _LONE:
        return _LONE[core]
    if _ELIDED_PROMISE.match(core):
        return PROMISE
    if _ELIDED_PROGRESS.match(core) and (not follows or _HAS_TIME(core) or core[0] == t.LOOKING):
        return PROGRESS
    if _HAS_CONTENT(core) and not _TASK_DONE(core):
        return STATEMENT
    if t.NOT not in core and (_BARE_CLAIM(core) or _TASK_DONE(core)):
        return DONE
    if core[0] == t.YES_NO:
        return YES_NO
    return STATEMENT if t.NOT in core or t.WH in core or t.FINITE in core else ASIDE


def _states(tags: str) -> bool:
    return t.DATUM in tags or _HAS_VERB(tags) is not None


def _drop_scene(clauses: list[Clause], sentence: int) -> None:
    """Drops what only leads up to the last clause: "Once the build is done, …"."""
    for at in range(max(sentence, len(clauses) - _MAX_SCENE), len(clauses) - 1):
        role, tags, _, _ = clauses[at]
        if role is STATEMENT and tags.lstrip(_FILLER).startswith(t.SUBORDINATOR):
            del clauses[at:-1]
            return


def _make_question(clauses: list[Clause], sentence: int) -> None:
    """Turns the sentence into a question, but for a statement that comes before one."""
    asked: Role | None = None
    for at in range(sentence, len(clauses)):
        role, tags, start, end = clauses[at]
        if role is OFFER or role is QUESTION:
            asked = role
        elif asked is None:
            opens = tags.lstrip(_FILLER)[:1] in _OPENS_QUESTION and role is not YES_NO
            if opens or at == len(clauses) - 1 or (role is STATEMENT and not _states(tags)):
                asked = QUESTION
        if asked is not None:
            clauses[at] = Clause(asked, tags, start, end)
