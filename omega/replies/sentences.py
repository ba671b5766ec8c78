"""Splits Markdown into sentences, with code, quotations and decoration set aside."""

import re
import unicodedata
from functools import partial
from typing import Literal

from omega.replies.languages import LATIN, UNREAD, UNSPACED, by_script, by_words, pattern

Place = Literal["prose", "item", "heading", "block"]
"""A block is fenced code or a table: it is shown, and says nothing itself."""

DATUM = "0"
"""Stands for a name in code, a path, a link or a quotation."""

# Only the two ends of a long line or sentence are read, which keeps every search short.
_LINE_END = 1200
_SENTENCE_END = 160

_OPENER = re.compile(
    r"(?P<heading>#{1,6} +)|(?P<item>(?:[-*+•·・]|\d\d?[.)]|[A-D][.)]) +|\d\d?、|・)"
    r"|(?P<block>[|>│┌└├╔║╚])"
).match
_RULE = re.compile(r"[-*_=─━]{3,}").fullmatch
_BOLD_LINE = re.compile(r"\*\*[^*]{1,80}(?<![.!?。！？])\*\*").fullmatch
_QUOTED = r"""`[^`]{1,200}`|"[^"]{1,200}"|“[^“”]{1,200}”|«[^«»]{1,200}»|「[^「」]{1,200}」"""
_ASIDE = r"\([^()]{1,300}\)|（[^（）]{1,300}）"
_SENTENCES = re.compile(
    rf"(?:[^.!?。！？…`\"“«「(（]++|{_QUOTED}|{_ASIDE}|[`\"“«「(（]"
    r"|(?<=\b(?:e\.g|i\.e|z\.B|etc))\.(?! [A-Z])|(?<=\bvs)\."
    r"|\.++(?![\s*.]|$)|[!?](?=[A-Za-z0-9=(])|(?<!\S)\?\?(?= \S))++"
    r"[.!?。！？…]*+\**+"
).findall
_DATA = re.compile(
    rf"{_QUOTED}|(?<!\w)'[^']{{2,120}}'(?!\w)|\]\([^()\s]{{1,300}}\)|https?://[!-~]+"
    r"|(?<=\d)[,:](?=\d)|(?<![a-z0-9_])[a-z0-9_~-]*+(?:[./\\][a-z0-9_-]++)++(?:\(\))?"
).sub
_MAY_HAVE_DATA = re.compile(r"""[`"“«「'\]/\\]|[.,:][a-z0-9_\d-]""").search
_DECORATION = re.compile(
    rf"{_ASIDE}|\[(?:emoji|ok|warn|x| )\]|\[\[[\w :]{{1,40}}\]\]|[^\w\s,:;'%+?$€—–、-]+"
).sub
_DASH = re.compile(r" ?[—–]+ ?| -+ | ?;").sub
_END = re.compile(r"(?:\.\.\.|[.!?:。…])(?=[^\w`\"”»)]*(?:\[emoji\]\W*)*\Z)").search
_LATIN_PAIRS = re.compile(r" [a-z']+(?= [a-z])").findall
# Wide ranges are slow to compile, so `re` does that when they are first needed.
_NOT_LATIN = partial(re.findall, "[\u0370-\ud7ff]")
_DIGIT = re.compile(r"\d").search
_HAN = partial(re.subn, "[一-鿿]")
_HANGUL = partial(re.subn, "[가-힣]")
_KANA = re.compile("[぀-ヿ]").subn


def size(text: str) -> int:
    """Length in Latin letters: a Han character says about 3, a Hangul one 2, and a kana 1.5."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * _HAN("", text)[1] + _HANGUL("", text)[1] + _KANA("", text)[1] // 2


class Sentence:
    __slots__ = ("end", "languages", "line", "place", "raw", "text")

    def __init__(self, raw: str, place: Place, line: int) -> None:
        self.raw, self.place, self.line = raw, place, line
        self.text = self.end = ""
        """Lower case, and without its last mark, unless that is `?`."""
        self.languages: tuple[str, ...] = ()

    def find(self, section: str) -> re.Match[str] | None:
        """The first match of a section of the lexicon."""
        for language in self.languages:
            if found := pattern(language, section).search(self.text):
                return found
        return None

    def with_text(self, text: str) -> "Sentence":
        part = Sentence(self.raw, self.place, self.line)
        part.text, part.end, part.languages = text, self.end, self.languages
        return part

    @property
    def has_datum(self) -> bool:
        return self.place == "block" or _DIGIT(self.text) is not None


class Text:
    """The sentences of the first and last lines of a text."""

    __slots__ = ("is_cut", "is_unread", "languages", "sentences")

    def __init__(self, text: str, first: int, last: int, likely: tuple[str, ...] = ()) -> None:
        lines = _lines(text)
        self.is_cut = len(lines) > first + last
        if self.is_cut:
            lines = lines[:first] + lines[-last:]
        found = []
        for number, (place, line) in enumerate(lines):
            if place == "block":
                found.append(Sentence(line, place, number))
            else:
                found += [Sentence(raw.strip(), place, number) for raw in _SENTENCES(line)]
        if len(found) > 2 * (first + last):
            found, self.is_cut = found[: 2 * first] + found[-2 * last :], True
        for sentence in found:
            if sentence.place != "block":
                _normalise(sentence)
        self.sentences = [s for s in found if s.place == "block" or s.text.strip(" ?")]
        self.languages, self.is_unread = _set_languages(self.sentences, likely)


def _lines(text: str) -> list[tuple[Place, str]]:
    lines: list[tuple[Place, str]] = []
    is_fenced = False
    for indented in text.splitlines():
        line = indented.strip()
        if line.startswith(("```", "~~~")) and line.count("```") < 2:
            is_fenced = not is_fenced
            if is_fenced:
                lines.append(("block", line))
        elif line and not is_fenced and not (line[0] in "-*_=─━" and _RULE(line)):
            if len(line) > 2 * _LINE_END:
                line = f"{line[:_LINE_END]}. {line[-_LINE_END:]}"
            if opener := _OPENER(line):
                if opener.lastgroup != "block":
                    place: Place = "item" if opener.lastgroup == "item" else "heading"
                    lines.append((place, line[opener.end() :]))
                elif not lines or lines[-1][0] != "block":
                    lines.append(("block", line))
            elif lines and indented.startswith("  ") and lines[-1][0] == "item":
                lines.append(("item", line))
            else:
                lines.append(("heading" if lines and _BOLD_LINE(line) else "prose", line))
    return lines


def _normalise(sentence: Sentence) -> None:
    text = sentence.raw.lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("ё", "е")
    if end := _END(text, max(len(text) - 30, 0)):
        sentence.end = "?" if "?" in text[end.start() :] else end[0]
    text = _DECORATION(" ", _DATA(DATUM, text) if _MAY_HAVE_DATA(text) else text)
    if ";" in text or " -" in text or not text.isascii():
        text = _DASH("; ", text).replace("、", ",")
    text = " ".join(text.split()).strip(" ,:;?-").replace(" ,", ",").replace(" :", ":")
    if len(text) > 2 * _SENTENCE_END:
        text = f"{text[:_SENTENCE_END]} {text[-_SENTENCE_END:]}"
    sentence.text = f" {text}?" if sentence.end == "?" else f" {text}"


def _is_mostly_latin(text: str) -> bool:
    """As when an English sentence names a Chinese label."""
    return len(_LATIN_PAIRS(text)) > len(_NOT_LATIN(text))


def _set_languages(
    sentences: list[Sentence], likely: tuple[str, ...]
) -> tuple[tuple[str, ...], bool]:
    """Returns the languages of the whole, and whether most of it is in one that is not read."""
    said = [sentence for sentence in sentences if sentence.text]
    whole = "".join([sentence.text for sentence in said])
    script = by_script(whole)
    latin = by_words(whole, likely)
    if script is None and latin == (UNREAD,):
        return (), True
    guess = latin or tuple(dict.fromkeys(("en", *(name for name in likely if name in LATIN))))
    guess = ("en",) if guess == (UNREAD,) else guess
    unread = 0
    for sentence in said:
        own = by_script(sentence.text) if script and not _is_mostly_latin(sentence.text) else None
        if own == UNREAD or (own == "ru" and script == UNREAD):
            unread += len(sentence.text)
        elif own:
            # A Japanese heading may have no kana.
            is_japanese = own == "zh" and "ja" in (script, *likely) and size(sentence.text) < 45
            sentence.languages = ("ja", "zh") if is_japanese else (own,)
            if own in UNSPACED:
                sentence.text = sentence.text.replace(" ", "")
        else:
            own_words = by_words(sentence.text, guess) if len(said) > 1 else ()
            sentence.languages = own_words if own_words and own_words[0] != UNREAD else guess
    return ((script,) if script and script != UNREAD else latin), 2 * unread > len(whole)
