"""Whether a message surely orders a git commit or a push. Work is refused on this, so it is strict.

The models find the word, but take "push it onto the stack" and "see the commit" for orders too.
"""

import re
from collections.abc import Iterator
from typing import Literal, get_args

from omega.requests import read_request
from omega.terms.clauses import Clause
from omega.terms.reading import LIKELY, SURE, MessageReading, read_message

GitDeed = Literal["commit", "push"]

_CERTAIN = 0.95
_FEW_WORDS = 4
_CUE = re.compile(
    "push|commit|remote|origin|git|pouss|пуш|коммит|推送|提交|プッシュ|コミット|푸시|커밋"
).search
_STEPS = re.compile(r" (?=then )|[&+/] ?(?=git |commit|push)|并|[后後]に?|(?<=して)|(?<=고) ").split
_LEAD = (
    r"(?:\d+ |(?:then|and|also|now|finally|just|please|pls|ok|yes|go ahead|afterwards|let's|lets"
    r"|(?:can|could|would|will) you|you (?:should|must|need to)|make sure (?:you|to)"
    r"|(?:be sure|remember|(?:don'?t|do not|never) forget) to) )*"
)
_VERB = re.compile(rf"{_LEAD}(?:git )?(commit|push|pousse(?=-))\b(.*)").fullmatch
_GIT_PLACE = (
    r"(?:(?:\S+ ){0,3}(?:origin|remote|upstream|git\w*|branch|main|master|trunk|dev|develop"
    r"|repo|repository|fork|pr|pull request)\b|`|[\w-]+/)"
)
_OBJECT = (
    r"(?:[ -](?:it|this|that|them|these|both|everything|les?|la|all|up|again|directly|straight"
    r"|(?:[\w-]+ ){0,3}(?:fix|fixes|changes?|work|results?|branch|commits?|code|edits?|files?"
    r"|updates?|patch)|[\w/`-]+\.\w+`?))*"
)
_IS_OF_GIT = re.compile(
    rf"{_OBJECT}(?:\W*$| (?:(?:to|onto|into|on|in) {_GIT_PLACE}|-|(?:origin|upstream|when|once"
    r"|after\w*|with|as|for|using|so|now|first|please|too|locally|separately|(?:at|in) the end)\b))"
).match
_IT = r"(?:it|this|that|them|everything|anything|the \w+)"
_PARAPHRASES: dict[GitDeed, str] = {
    "commit": rf"(?:get|have|make sure) {_IT}(?:'s| is| are)? committed|ship it"
    rf"|(?:don'?t|do not) leave {_IT} uncommitted",
    "push": rf"(?:get|have|make sure) {_IT}(?:'s| is| are)? pushed"
    rf"|(?:get|send) {_IT} (?:on)?to (?:the remote|origin|github|gitlab)"
    r"|(?:open|create|make|raise|submit|ouvre|abr[ae]|crea|crie|erstelle|открой|创建)"
    r"(?:(?: \w+){0,2} )?(?:pr|pull request)(?: (?:to|for|with|against|now)\b.*)?",
}
_ONLY_SPEAKS = re.compile(
    r"\b(?:(?:the|this|that|last) commit|(?:i|we) (?:commit|push)|before)\b|commit [\da-f]{7}"
).search
# In "I'll review and commit" and "make the script commit and push", the steps are another's.
_ANOTHERS = re.compile(
    r"(?:'ll|n't|\b(?:will|can|not|never|let me|how to|(?<!you )(?:should|must)"
    r"|(?:make|have) (?:it|the \w+))) (?:commit|push|(?!work|pass)\w+(?: it)?$)"
).search
_POLITE = re.compile(r"\b(?:(?:can|could|would|will) you|please)\b").search


def speaks_of_git(message: MessageReading) -> bool:
    """If not, it orders neither."""
    said = " ".join(clause.raw for clause in message.clauses).lower()
    return message.says("commit", "push") or _CUE(said) is not None


def git_orders(message: MessageReading) -> dict[Clause, set[GitDeed]]:
    """The clauses that order either, with no condition."""
    found: dict[Clause, set[GitDeed]] = {}
    hedged = {clause.sentence for clause in message.clauses_that("hedge", LIKELY)}
    for number in {clause.sentence for clause in message.clauses} - hedged:
        sentence = [clause for clause in message.clauses if clause.sentence == number]
        said = " ".join(clause.raw for clause in sentence).lower()
        is_asked = "?" in sentence[-1].text and not _POLITE(said)
        if is_asked or not (message.says("commit", "push") or _CUE(said)):
            continue
        for clause, step in _own_steps(sentence):
            if deeds := _in_plain_words(step) or (_by_the_models(step) if message.is_short else []):
                found.setdefault(clause, set()).update(deeds)
    return found


def _own_steps(sentence: list[Clause]) -> Iterator[tuple[Clause, str]]:
    is_anothers = False
    for clause in sentence:
        for step in _STEPS(clause.raw.lower().replace("’", "'")):
            step = step.strip(" `")
            is_anothers &= not step.startswith("then ") and not _POLITE(step)
            is_anothers |= bool(_ANOTHERS(step)) and not _in_plain_words(step)
            if step and not is_anothers:
                yield clause, step


def _in_plain_words(step: str) -> list[GitDeed]:
    if verb := _VERB(step):
        return ["commit" if verb[1] == "commit" else "push"] if _IS_OF_GIT(verb[2]) else []
    said = _PARAPHRASES.items()
    return [deed for deed, words in said if re.fullmatch(rf"{_LEAD}(?:{words})\W*", step)]


def _by_the_models(step: str) -> list[GitDeed]:
    """Both must be sure, unless the reader of requests is certain of a few words."""
    reading, is_brief = read_message(step), step.count(" ") < _FEW_WORDS
    if _VERB(step) or _ONLY_SPEAKS(step) or reading.says("no_commit", "no_push"):
        return []
    least = {
        deed: SURE if reading.says(deed, least=SURE) else _CERTAIN
        for deed in get_args(GitDeed)
        if is_brief or reading.says(deed, least=SURE)
    }
    return [deed for deed in least if read_request(step).chance(deed) >= least[deed]]
