"""Tells the prompts that ask for nothing. Pure."""

import re

WAKE_MARK = "[Signal Reactor]"
_THANKS = (
    "thanks?|thx|ty|cheers|appreciated?|bye|goodbye|gracias|adi[oó]s|спасибо|благодарю|пока"
    "|merci|danke|obrigad[oa]|[🙏👍]"
)
_PLEASANTRY = (
    "you|so|very|much|many|a|lot|again|all|everyone|team|i|it|that|this|s|is|was|really|ok|okay"
    "|great|good|nice|perfect|awesome|excellent|cool|brilliant|got|work|works|worked|job|well|done"
    "|looks|helps|helped|helpful|makes|sense|noted|understood|what|needed|exactly|muchas|mil|vale"
    "|perfecto|genial|большое|огромное|отлично|понял|поняла|супер|тебе|вам|ок"
)
_CLAUSE = re.compile(r"[^.,;:!\n—–]+")
_WORD = re.compile(r"[^\W_]+|[🙏👍]")
_is_thanks = re.compile(_THANKS).fullmatch
_is_pleasantry = re.compile(f"{_THANKS}|{_PLEASANTRY}").fullmatch
_GRATEFUL_FOR = frozenset({"for", "por", "за"})
_GOES_ON = frozenset(
    {"and", "but", "now", "then", "also", "please", "pls", "can", "could", "next", "advance"}
    | {"y", "pero", "ahora", "favor", "и", "но", "теперь", "пожалуйста"}
)


def is_thank_you(text: str) -> bool:
    """Thanks and nothing else. In doubt it is not one: a lost request is the worse mistake."""
    if len(text) > 200 or "?" in text:
        return False
    clauses = [_WORD.findall(clause) for clause in _CLAUSE.findall(text.lower())]
    return all(map(_is_courtesy, clauses)) and any(_is_thanks(w) for c in clauses for w in c)


def _is_courtesy(words: list[str]) -> bool:
    for at, word in enumerate(words):
        if word in _GRATEFUL_FOR:
            return any(map(_is_thanks, words[:at])) and _GOES_ON.isdisjoint(words)
        if not _is_pleasantry(word):
            return False
    return True
