"""A request's interaction kind, from what each of its clauses does."""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Literal

from signalstream.signals import Contract

Act = Literal["change", "verify", "analyse", "complaint", "again"]

# A long request says what it wants at its start or its end.
_EDGE = 600
_QUOTED = re.compile(r'```.*?```|`[^`\n]*`|"[^"\n]*"|«[^»\n]*»|“[^”\n]*”|^>[^\n]*', re.S | re.M)
_SENTENCE = re.compile(r"(?:[^.!?;\n]|[.!?](?=\w))+[.!?;]*")
_JOINT = re.compile(r"[,:—]| - | (?:and|then|but|so|y|e|luego|pero|и|а|но|затем|потом) ")
_NAME = re.compile(r"\w+(?:[./_]\w+)+")
_NOT_WORD = re.compile(r"[^\w']+")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]")
_CONTRADICTS = re.compile(r"\s*(?:no|нет)[,.!](?!\s*(?:thank|gracias|спасибо))")
_ORDERS: tuple[Act, ...] = ("analyse", "verify", "change")

InteractionKind = Literal[
    "direct_instruction",
    "corrective_feedback",
    "verification_request",
    "analysis_request",
    "mixed_turn",
]


def acts_in(text: str) -> set[Act]:
    """An order counts only where it opens a clause, so "don't edit it" orders no change."""
    acts: set[Act] = set()
    for sentence in _SENTENCE.findall(_plain(text)):
        is_question, is_supposed = "?" in sentence, False
        if _CONTRADICTS.match(sentence):
            acts.add("complaint")
        for place, part in enumerate(_JOINT.split(sentence)):
            clause = _NOT_WORD.sub(" ", part).strip()
            if _listed("again").search(clause):
                acts.add("again")
            bare = _without_lead_in(clause)
            act = _act_of(bare, is_question and place < 2 and not acts - {"again"})
            # What is only asked about or supposed is no complaint: "check that it still fails".
            is_supposed |= act == "verify" or bool(_listed("supposing").match(bare))
            if not is_supposed and _complains(clause, act):
                acts.add("complaint")
            if act:
                acts.add(act)
    return acts


def _act_of(clause: str, is_question: bool) -> Act | None:
    for act in _ORDERS:
        if _listed(act).match(clause):
            return act
    if not clause or _listed("negation").match(clause) or not is_question:
        return None
    if _listed("fact_question").match(clause):
        return None
    return "analyse" if _listed("open_question").search(clause) else "verify"


def _complains(clause: str, act: Act | None) -> bool:
    found = _listed("blame").search(clause) or (None if act else _listed("fault").search(clause))
    return found is not None and not _listed("denial").search(clause[: found.start()])


def _without_lead_in(clause: str) -> str:
    while found := _listed("lead_in").match(clause):
        clause = clause[found.end() :].lstrip()
    return clause


def _plain(text: str) -> str:
    """Lower case with no accents, and with quotations and file names reduced to one word."""
    text = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    text = _NAME.sub("x", _QUOTED.sub(" x ", text)).lower().replace("’", "'").replace("ё", "е")
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


@cache
def _listed(name: str) -> re.Pattern[str]:
    lexicon = Path(__file__).with_name("interaction.txt").read_text(encoding="utf-8")
    section = lexicon.partition(f"\n[{name}]\n")[2].partition("\n\n")[0]
    phrases = [phrase.strip() for phrase in re.split("[,\n]", section) if phrase.strip()]
    either = "|".join(sorted(phrases, key=len, reverse=True)).replace("*", r"\w*")
    return re.compile(rf"(?<![\w'])(?:{either.replace('…', '(?: [^ ]+){0,4}')})(?![\w'])")


def interaction_kind(
    text: str | None, contract: Contract | None = None, *, after_failure: bool = False
) -> InteractionKind:
    """Pure, and never raises. `after_failure` says that the agent's previous work failed."""
    acts = acts_in(text or "")
    if "complaint" in acts or (after_failure and "again" in acts):
        return "corrective_feedback"
    has_targets = contract is not None and (contract.paths or contract.creates or contract.deletes)
    if "change" in acts or has_targets:
        return "mixed_turn" if acts & {"verify", "analyse"} else "direct_instruction"
    if "analyse" in acts:
        return "analysis_request"
    return "verification_request" if "verify" in acts else "direct_instruction"
