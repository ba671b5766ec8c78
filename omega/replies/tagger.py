"""Splits text into words and gives each its class, longest phrase first."""

import os.path
import re
from functools import cache
from itertools import product
from typing import Any

from omega.replies import tags
from omega.replies.tags import DATUM, JOINED, WORD

LANGUAGES = ("en", "es", "ru")
CODE_BLOCK = "0code"

# Every quantifier is possessive or stops at its own opener, so a scan is linear.
_TOKEN = re.compile(
    r"\w++(?:['./@-]\w++|[,:]\d++)*+|[.,!?;:\n—–…¿•]|-(?<= -)(?= )|\+1\b"
    r"""|"[^"\n]++"|`[^`\n]++`|«[^«»\n]++»|“[^“”\n]++”"""
)
_BULLET = re.compile(r"^[ \t]*+(?:[-*+•]|\d\d?[.)]|#*+ ?(?:step|paso|шаг) \d\d?[.:]?) ", re.M)
_STALL_AS_WORD = re.compile(f"{tags.STALL}(?<=[{tags.CONTENT}{tags.ACTED}{tags.FUNCTION}].)")
_OPENING_VERB = re.compile(
    f"(?<![^{tags.BOUNDARY}{tags.ADVERB}{tags.ACK}])"
    f"(?:{tags.FIRST_PERSON}(?=[^{tags.BOUNDARY}])"
    f"|{tags.PROMISE_OR_NOUN}(?=[{tags.ARTICLE}{tags.CLITIC}]))"
    f"(?![^{tags.BOUNDARY}]{{0,8}}[{tags.VERB}{tags.DATUM}{tags.NOT}])"
)
_CHOICE = re.compile(r"\(([^()]*)\)")
_UNACCENTED = str.maketrans("áéíóúñ", "aeioun")
_PUNCTUATION = {
    **dict.fromkeys(".!;…—–-", tags.STOP),
    "?": tags.QUERY,
    "¿": tags.STOP,
    "\n": tags.LINE,
    "•": tags.BULLET,
    ",": tags.COMMA,
    ":": tags.COLON,
}

Node = list[Any]
"""A trie node: the class of the phrase that ends here, if any, and the next words, if any."""


def sections(language: str) -> dict[str, list[str]]:
    """The entries of one lexicon file by section, with each `(a|b|)` written out."""
    found: dict[str, list[str]] = {}
    entries: list[str] = []
    # `os.path`, since importing `pathlib` would cost more than reading the file.
    path = os.path.join(os.path.dirname(__file__), "lexicon", f"{language}.txt")  # noqa: PTH118, PTH120
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        for line in map(str.strip, file):
            if line.startswith("["):
                entries = found.setdefault(line.strip("[]"), [])
            elif line and not line.startswith("#"):
                for entry in line.rstrip(",").split(", "):
                    choices = [part.split("|") for part in _CHOICE.split(entry)]
                    entries += (" ".join("".join(c).split()) for c in product(*choices))
    return found


@cache
def lexicon() -> tuple[dict[str, Node], dict[str, str], dict[str, frozenset[str]]]:
    """The phrase trie, the classes of word endings, and the `list` sections by name."""
    phrases: dict[str, str] = dict(_PUNCTUATION)
    endings: dict[str, str] = {}
    lists: dict[str, frozenset[str]] = {}
    for language in LANGUAGES:
        for name, entries in sections(language).items():
            if name.startswith("list "):
                lists[name[5:]] = lists.get(name[5:], frozenset()).union(entries)
                continue
            tag = getattr(tags, name.upper())
            for entry in entries:
                if entry.startswith("-"):
                    endings[entry[1:]] = tag
                else:
                    phrases[entry] = tag
                    # Typed without its accent, a past verb would be another word.
                    if language == "es" and tag not in tags.ACTED + tags.LOOKED + tags.PAST:
                        phrases.setdefault(entry.translate(_UNACCENTED), tag)
    special = lists["plan"] | lists["wording"]
    # One word of each entry: a quick test of whether a request is worth reading in full.
    keys = {max(entry.split(), key=len) for entry in special}
    lists["special"] = frozenset(keys | {f"¿{key}" for key in keys} | {f"{key}:" for key in keys})
    return _trie(phrases), endings, lists


def _trie(phrases: dict[str, str]) -> dict[str, Node]:
    root: Node = [None, {}]
    for phrase, tag in phrases.items():
        node, words = root, phrase.split(" ")
        for word in words:
            if node[1] is None:
                node[1] = {}
            node = node[1].setdefault(word, [None, None])
        node[0] = tag + (tag if tag in tags.BOUNDARY else JOINED) * (len(words) - 1)
    return root[1]  # type: ignore[no-any-return]


def listed(name: str) -> frozenset[str]:
    return lexicon()[2][name]


def split_words(text: str) -> list[str]:
    """Lower-case words and punctuation. A quotation or a code block is one word."""
    text = text.lower()
    if not text.isascii():
        text = text.replace("’", "'").replace("ё", "е")
    if "```" in text:
        text = f"\n{CODE_BLOCK}\n".join(text.split("```")[::2])
    if "\n" in text:
        text = _BULLET.sub("• ", text)
    return _TOKEN.findall(text)


def tag_words(words: list[str]) -> str:
    """One class for each word."""
    trie, endings, _ = lexicon()
    known, ending = trie.get, endings.get
    tagged, count, done = "", len(words), 0
    for at, word in enumerate(words, 1):
        if at <= done:
            continue
        node = known(word)
        if node is not None:
            tag, following = node
            while following and at < count and (node := following.get(words[at])):
                at += 1
                following = node[1]
                if node[0]:
                    tag, done = node[0], at
            if tag:
                tagged += tag
                continue
        if not word.isalpha():
            tagged += WORD if word.replace("-", "").replace("'", "").isalpha() else DATUM
        elif len(word) > 4:
            tagged += ending(word[-4:]) or ending(word[-3:]) or ending(word[-2:], WORD)
        else:
            tagged += WORD
    return _in_context(tagged)


def _in_context(tagged: str) -> str:
    """Settles the classes that depend on a word's neighbours."""
    if tags.STALL in tagged:
        tagged = _STALL_AS_WORD.sub(WORD, tagged).replace(tags.STALL, tags.DEFERRAL)
    if tags.FIRST_PERSON in tagged or tags.PROMISE_OR_NOUN in tagged:
        tagged = _OPENING_VERB.sub(tags.PROMISE, tagged)
        tagged = tagged.replace(tags.FIRST_PERSON, tags.PROMISE_OR_NOUN)
    return tagged.replace(tags.ARTICLE, tags.FUNCTION)
