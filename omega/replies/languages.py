"""The languages that are read: which one a sentence is in, and its patterns from `lexicon/`."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from pathlib import Path

LATIN = ("en", "es", "pt", "fr", "de")
UNSPACED = ("zh", "ja", "ko")
LANGUAGES = (*LATIN, "ru", *UNSPACED)
UNREAD = "unread"

Finder = Callable[[str], re.Match[str] | None]

_LEXICON = Path(__file__).parent / "lexicon"
_PART = re.compile(r"(?<!\?)<([a-z_]+)>")
_CLAUSE_START = re.compile(r"(?<!\[)\^")
_SMALL_TALK = ("receipt", "approval", "padding", "filler", "assent")
_SET_PHRASES = ("filler", "assent", "yes_no", "done")

# Wide ranges are slow to compile, so `re` does that when they are first needed.
_HANGUL = partial(re.search, "[가-힣]")
_KANA = re.compile("[ぁ-ヺ]").search
_HAN = partial(re.search, "[一-鿿]")
_CYRILLIC = re.compile("[а-я]{2}").search
_NOT_RUSSIAN = re.compile("[іїєґўђјљњћџәғқңөұү]").search
_OTHER_SCRIPT = partial(re.search, "[\u0370-\u03ff\u0530-\u1cff]{2}")
_LETTERS = {
    "es": re.compile("[ñ¿¡]|ón\\b").search,
    "pt": re.compile("[ãõ]").search,
    "fr": re.compile("[œèëîû]|ée").search,
    "de": re.compile("[ßäöü]").search,
    UNREAD: re.compile("[ąćęłńśźżčďěňřšťůžğışășțőűåøæđơưìò\u1ea0-\u1ef9]").search,
}
_WORDS = re.compile(r"\b(?:[cdjlmns]|qu)'(?=\w{2}|[ay]\b)|[^\W\d_]+(?:'[a-z]{1,2}\b)?").findall


@cache
def sections(name: str) -> dict[str, list[str]]:
    """The lines of one lexicon file, by section."""
    found: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in (_LEXICON / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("[") and line[1:-1].isidentifier():
            lines = found.setdefault(line[1:-1], [])
        elif line and not line.startswith("#"):
            lines.append(line)
    return found


def _source(language: str, section: str) -> str:
    lines = "|".join(sections(language)[section])
    return _PART.sub(lambda part: f"(?:{_source(language, part[1])})", lines)


@cache  # Each pattern is compiled when it is first needed, so that commands start quickly.
def pattern(language: str, section: str) -> re.Pattern[str]:
    """Text in a spaced language starts with a space, which lets a search skip from word to word."""
    source = _source(language, section).replace("$", r"(?=\??\Z)")
    if language in UNSPACED:
        source = _CLAUSE_START.sub("(?<![^,:;])", source)
        return re.compile(f"(?:(?:{source}),?)+" if section == "polite" else source)
    source = _CLAUSE_START.sub("(?<![^,:;] )", source).replace(r"\A", r"(?<=\A )")
    if section == "polite":
        return re.compile(f"(?<![^,:;])(?: (?:{source})(?![\\w'-]),?)+(?= )")
    return re.compile(f" (?:{source})(?:(?!\\w)|(?<=[ ']))")


@cache
def set_phrases(language: str) -> Finder:
    """Matches a clause of nothing but set phrases. Each group names a section that one is from."""
    return _made_of(language, _SET_PHRASES, 4)


@cache
def small_talk(language: str) -> Finder:
    """The same for the single words, in any order, from which such phrases are made up."""
    return _made_of(language, _SMALL_TALK, 8)


def _made_of(language: str, names: tuple[str, ...], most: int) -> Finder:
    gap = "" if language in UNSPACED else " "
    choices = "|".join(f"(?P<{name}>{_source(language, name)})" for name in names)
    return re.compile(f"(?:{gap}(?:{choices})){{1,{most}}}").fullmatch


@cache
def _languages_of_words() -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for language, lines in sections("words").items():
        for word in " ".join(lines).split():
            index.setdefault(word, []).append(language)
    return index


@lru_cache(maxsize=8192)
def _votes_of(token: str) -> list[str]:
    index = _languages_of_words()
    return [language for word in _WORDS(token) for language in index.get(word, ())]


def by_script(text: str) -> str | None:
    """The language of lower-case text that is not in Latin letters."""
    if text.isascii():
        return None
    if _HANGUL(text):
        return "ko"
    if _KANA(text):
        return "ja"
    if _HAN(text):
        return "zh"
    if _CYRILLIC(text):
        return UNREAD if _NOT_RUSSIAN(text) else "ru"
    return UNREAD if _OTHER_SCRIPT(text) else None


def by_words(text: str, likely: Iterable[str] = ()) -> tuple[str, ...]:
    """The Latin languages with the most common words in `text`; none if it has no such word."""
    votes: dict[str, float] = {}
    for languages in filter(None, map(_votes_of, text.split())):
        for language in languages:
            votes[language] = votes.get(language, 0) + 1
    if not text.isascii():
        for language, has_letter in _LETTERS.items():
            if has_letter(text):
                votes[language] = votes.get(language, 0) + 1.5
    if len(votes) < 2:
        return tuple(votes)
    for language in likely:
        if language in votes:
            votes[language] += 0.75
    most = max(votes.values())
    best = tuple(language for language, count in votes.items() if count == most)
    return tuple(language for language in best if language != UNREAD) or best
