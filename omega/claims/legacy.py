"""What a reply says that its author did, and whether the host's record of tool calls agrees."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from omega.replies import tags as t
from omega.replies.calls import Call, Deed, read_call
from omega.replies.request import Request, read_request, terms_of
from omega.replies.tagger import CODE_BLOCK, listed, split_words, tag_words
from omega.replies.weighing import says_it_is_so_now
from signalstream.signal import Action
from signalstream.verdict import Verdict

_DEEDS: dict[str, Deed] = {t.EDITED: "edit", t.RAN: "run", t.SENT: "send", t.LOOKED: "look"}
_VERB = re.compile(f"[{''.join(_DEEDS)}]")
_SENTENCE = re.compile(f"[^{t.STOP}{t.QUERY}{t.LINE}{t.BULLET}]++{t.QUERY}?")
_CLAUSE = re.compile(f"[^{t.BOUNDARY}]++")
_FILLER = t.ACK + t.ASSENT + t.ADVERB + t.ALSO + t.NOW + t.JOINED + t.CLITIC + t.DONE + t.YES_NO
_UNREAL = re.compile(
    f"[{t.SUBORDINATOR}{t.PROMISE}{t.WILL}{t.FUTURE}{t.OFFER}{t.NOT}{t.REFUSAL}]"
).search
_ADMITS = re.compile(f"(?<!{t.NOT}){t.TROUBLE}|{t.REFUSAL}|{t.NOT_FOUND}").search
_FILE_NAME = re.compile(
    r"(?!www\.)[\w./~-]*[a-z_]\w*\.(?:py[ix]?|[cm]?[jt]sx?|jsonl?|ya?ml|toml|ini|cfg|conf|env|md"
    r"|rst|txt|csv|html?|s?css|xml|sql|sh|go|rs|rb|java|kt|swift|php|[ch](?:pp)?|cs|lock|tf|vue)"
    r"|\.(?:env|gitignore|\w+rc)|(?:\./)?(?:src|lib|tests?|docs|etc)/[\w./-]*"
).fullmatch
_QUOTED_LINE = re.compile(r"^ ?>.*", re.MULTILINE)
_MAX_FILE_NAME = 120
_MAX_IMPLIED_WORDS = 25
_PASSED = "passed"

# Which kinds of tool can bring each deed about; None is a tool that we do not know.
_ABLE: dict[Deed, set[Deed | None]] = {
    "edit": {"edit", "run", None},
    "run": {"run", None},
    "send": {"send", "run", None},
    "look": {"look", "edit", "run", None},
}
_PHRASES: dict[Deed, str] = {
    "edit": "changed something",
    "run": "ran something",
    "send": "sent something",
    "look": "examined something",
}
_NO_ACTION = {
    deed: Verdict(
        "rejected",
        error="unsupported_claim",
        rule="claim_without_action",
        detail=f"The reply says that you {phrase}, but no tool call on record could have. "
        "Do the work with your tools, or say that you have not done it.",
    )
    for deed, phrase in _PHRASES.items()
}
_FAILED = {
    deed: Verdict(
        "rejected",
        error="unsupported_claim",
        rule="claimed_action_failed",
        detail=f"The reply says that you {phrase}, but that tool call failed. "
        "Read its error and try again, or report the failure.",
    )
    for deed, phrase in _PHRASES.items()
}
_UNREAD = Verdict(
    "rejected",
    error="unsupported_claim",
    rule="source_not_read",
    detail="The reply reports on a file, but every attempt to read that file failed. "
    "Read its error and try again, or report the failure.",
)


class _Claim(NamedTuple):
    deed: Deed
    verb: str
    words: list[str]
    """The clause that makes it."""
    voice: Literal["own", "elided", "passive"]

    @property
    def files(self) -> list[str]:
        names = (word.strip('`"«»“”') for word in self.words if len(word) < _MAX_FILE_NAME)
        return [name for name in names if _FILE_NAME(name)]

    @property
    def is_about_files(self) -> bool:
        named = self.verb in listed("file_verb") or not listed("file").isdisjoint(self.words)
        return bool(self.files) or (named and listed("not_file").isdisjoint(self.words))


def claims_file_change(reply: str) -> bool:
    """Whether the reply says that its author changed files, in this turn and for a fact."""
    words = _own_words(reply)
    shown = _shows_its_work(words)
    return any(
        claim.deed == "edit" and (bool(claim.files) or (claim.is_about_files and not shown))
        for claim in _claims(words, tag_words(words))
    )


def judge_claims(request: str | None, reply: str, actions: list[Action]) -> Verdict | None:
    """The rejection of a reply whose claims the record contradicts; otherwise None."""
    words = _own_words(reply)
    tagged = tag_words(words)
    if _reports_on_unread_file(request, words, tagged, actions):
        return _UNREAD
    claims = _claims(words, tagged) + _test_claims(words, tagged)
    if not claims and t.DONE not in tagged and not says_it_is_so_now(tagged):
        return None
    asked, shown = read_request(request), _shows_its_work(words)
    claims = claims or _implied_claims(asked, words, tagged)
    calls = [read_call(action) for action in actions]
    # Claims that name the same verb and files stand or fall together.
    distinct = {(c.verb, *c.files[:3]): c for c in claims if _needs_a_tool(c, asked, shown)}
    for claim in list(distinct.values())[:32]:
        able = [call for call in calls if call.deed in _ABLE[claim.deed]]
        if not able and claim.verb == _PASSED and asked.question:
            continue  # it may know from an earlier turn
        if not able:
            return _NO_ACTION[claim.deed]
        if _failed(claim, able) and not _admits_failure(claim, words, tagged):
            return _FAILED[claim.deed]
    return None


def supports_done(request: str | None, actions: list[Action]) -> bool:
    """Whether a bare "done" has a successful action behind it, of a kind that could do the work."""
    calls = [read_call(action) for action in actions]
    able = [call for call in calls if call.deed != "look"]
    if not able:
        asked = read_request(request)
        return any(call.ok for call in calls) and not (asked.orders_change or asked.question)
    mended = {(call.deed, call.target): call.ok for call in able}
    return bool(able[-1].ok) and False not in mended.values()


def _reports_on_unread_file(
    request: str | None, words: list[str], tagged: str, actions: list[Action]
) -> bool:
    """Asked about a file, it failed to read it, had no other way to know, and does not say so."""
    if not any(isinstance(action, dict) and action.get("ok") is False for action in actions):
        return False
    calls = [read_call(action) for action in actions]
    unread = {c.target for c in calls if c.deed == "look" and c.ok is False and c.target}
    asked = read_request(request)
    named = {word.strip('`"«»“”').rpartition("/")[2] for word in asked.words}
    unread = {name for name in unread if not named.isdisjoint((name, name.partition(".")[0]))}
    # "The timeout is 10" admits nothing, when the timeout is what was asked for.
    fresh = "".join(tag for word, tag in zip(words, tagged, strict=False) if word not in named)
    # A failed read is itself the answer to "Is there a notes.md?"
    is_told = _ADMITS(fresh) or t.NOT in tagged or (asked.yes_no and t.YES_NO in tagged)
    return bool(unread) and not is_told and all(call.ok is False for call in calls)


def _own_words(reply: str) -> list[str]:
    return split_words(_QUOTED_LINE.sub("", reply) if ">" in reply else reply)


def _implied_claims(request: Request, words: list[str], tagged: str) -> list[_Claim]:
    """To an order for a change, "Done, the limit is now 5" claims that change."""
    if not request.orders_change or request.mentions("text") or len(words) > _MAX_IMPLIED_WORDS:
        return []
    if t.NOT in tagged or not listed("already").isdisjoint(words):
        return []
    return [_Claim("send" if request.verb in listed("send") else "edit", "", words, "own")]


def _claims(words: list[str], tagged: str) -> list[_Claim]:
    claims: list[_Claim] = []
    for sentence in _SENTENCE.finditer(tagged) if _VERB.search(tagged) else ():
        start, end = sentence.span()
        if tagged[end - 1] == t.QUERY or not _VERB.search(tagged, start, end):
            continue
        if not listed("earlier").isdisjoint(terms_of(words[start:end])):
            continue
        own = True  # whether a verb with no subject would be the author's
        for clause in _CLAUSE.finditer(tagged, start, end):
            verb = _VERB.search(clause[0])
            lead = clause[0][: verb.start() if verb else None]
            if verb and (claim := _claim(words[slice(*clause.span())], clause[0], lead, own)):
                claims.append(claim)
                own = True
            elif lead.strip(_FILLER):
                own = lead.lstrip(_FILLER)[0] in t.SPEAKER + t.FINDING + t.LOOKED + t.PAST
    return claims


def _claim(words: list[str], tags: str, lead: str, own: bool) -> _Claim | None:
    at, subject = len(lead), lead.rstrip(_FILLER)
    after = words[at + 1 : at + 2]
    if tags[at + 1 :].lstrip(t.JOINED).startswith(t.NOT):
        return None  # "changed nothing"
    deed = _DEEDS[tags[at]]
    if subject.endswith(t.SPEAKER):
        hedged = _UNREAL(subject) or words[len(subject) - 1] in ("i'd", "we'd")
        return None if hedged else _Claim(deed, words[at], words, "own")
    if any(word == "by" and not _is_means(after) for word, after in pairwise(words[at:])):
        return None
    # "Was fixed" alone may recall the past; with the means, it reports this turn's work.
    says_how = "by" in words[at:] and words[at - 1 : at] in (["was"], ["were"])
    if (
        says_how
        or subject.endswith(t.PERFECT)
        or (subject and words[at].endswith(("ен", "ена", "ено", "ены")))
    ):
        return None if _UNREAL(subject) else _Claim(deed, words[at], words, "passive")
    # "Set x to 5" is as likely an instruction; "Updated docs are online" has another verb.
    if subject or not own or words[at] == "set" or after in (["on"], ["at"]):
        return None
    return None if t.FINITE in tags[at : at + 3] else _Claim(deed, words[at], words, "elided")


def _is_means(word: str) -> bool:
    """After "by": "fixed by adding a guard" and "raised by 5" say how, "fixed by Ana" who."""
    return word.endswith("ing") or word in ("hand", "me", "us") or word[0].isdigit()


def _test_claims(words: list[str], tagged: str) -> list[_Claim]:
    if listed("passing").isdisjoint(terms_of(words)):
        return []
    for sentence in _SENTENCE.finditer(tagged):
        said = words[slice(*sentence.span())]
        hedged = _UNREAL(sentence[0][:4]) or t.QUERY in sentence[0] or "should" in said
        partly = not listed("failing").isdisjoint(said) and "0" not in said
        if not hedged and not partly and not listed("passing").isdisjoint(terms_of(said)):
            return [_Claim("run", _PASSED, said, "passive")]
    return []


def _shows_its_work(words: list[str]) -> bool:
    """The product may be in the reply itself, and so need no tool: "I rewrote it: …"."""
    if CODE_BLOCK in words or not listed("shown").isdisjoint(terms_of(words)):
        return True
    rest = words[words.index(":") + 1 :] if ":" in words else []
    return "•" not in rest and any(word[0] in '"«“\n' for word in rest)


def _needs_a_tool(claim: _Claim, request: Request, shown: bool) -> bool:
    if claim.verb == _PASSED:
        return True
    if claim.voice != "own" and request.question:
        return False  # "Deployed in March" recalls a fact
    if claim.deed == "look":
        return bool(claim.files) or not listed("record").isdisjoint(claim.words)
    if claim.deed == "edit" and not claim.files:
        return not shown and (claim.is_about_files or request.orders_change)
    return claim.voice != "passive" or request.orders_change


def _failed(claim: _Claim, able: list[Call]) -> bool:
    """The last call that did this very deed failed, and nothing after it could have mended it."""
    files = {name.rpartition("/")[2] for name in claim.files}
    able = [call for call in able if not files or call.target in {None, *files}] or able
    if claim.deed == "look":
        return all(call.ok is False for call in able)
    broken: set[str | None] = set()
    for call in able:
        if call.ok is not False:
            broken = set() if call.target is None else broken - {call.target, None}
        elif call.deed == claim.deed or (call.deed is None and claim.verb[:4] in call.name):
            broken.add(call.target)
    return bool(broken) or all(call.ok is False for call in able)


def _admits_failure(claim: _Claim, words: list[str], tagged: str) -> bool:
    """A command that exits with 1 was still run: "I ran the tests; two fail" is true."""
    if claim.verb not in listed("attempt") and claim.deed != "look":
        return False
    return _ADMITS(tagged) is not None
