"""Finds the sentences of a reply that are its author's own, and the claims that they make."""

import re
from collections.abc import Iterator
from typing import Literal

from omega.claims.file_names import file_name
from omega.claims.grammar import EDITS, TOKEN, ReplyClaim, spaced_claims
from omega.claims.lexicon import Lexicon, Unspaced, spaced, unspaced
from omega.claims.unspaced import unspaced_claims
from signalstream.redaction import start_of

Topic = Literal["files", "record", "failing", "denial", "recalling", "shown", "tests"]

_MAX_QUOTE = 200
_MAX_SENTENCE = 600
_MAX_CLAIMS = 200
_MAX_HEADING = 50
_PUNCTUATION_TO_SPACE = bytes(c if chr(c).isalnum() or c > 127 else 32 for c in range(256))
# Patterns of whole scripts are slow to compile, so they are left to be compiled on first use.
_WIDE_PUNCTUATION = "[\xa0-\xbf\u2000-\u2bff\u3000-\u303f\ufe0f\U0001f000-\U0001faff]"
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_SENTENCE_END = re.compile(r"[.!?。！？](?:(?<=[。！？])|\s(?<![ei]\.[ge]\.\s))")
_BULLET = re.compile(r"\s*(?:[-*•+|]|\d+[.)])\s")
_MARKER = re.compile(r"[\s#*•+|-]*(?:\d+[.)]\s)?(?:\[[xX]\])?\s*")
_CJK = "[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]"
_KANA = "[\u3040-\u30ff]"
_HANGUL = "[\uac00-\ud7a3]"
_PRESENTED = re.compile(r'```|\n>|[:：]\s{0,9}["“«「]|[:：]\**\n\s{0,9}[^-*•\s\d]')
_SUMMARY = re.compile(r"summary|what (?:I|was|changed)|resum|résumé|Zusammenfassung|итог|总结")
_LEAD = 200
_DONE = 25
"""A first sentence as short as this, such as "Done!", leaves the second to open the reply."""


def read_claims(text: str) -> list[ReplyClaim]:
    lexicon, script = spaced(), script_of(text)
    if script and not (
        script.verbs.search(text)
        or script.passing.search(text)
        or _has_cue(words_of(text), lexicon)
    ):
        return []
    claims: list[ReplyClaim] = []
    heading: ReplyClaim | None = None  # "Files changed:" claims the files that are listed under it
    passed = 0  # characters before this sentence
    for line in _own_lines(text):
        words = words_of(line)
        if not (heading and _BULLET.match(line)):
            heading = _heading(line, words, lexicon) if len(line) <= _MAX_HEADING else None
            if heading and not (
                script or _has_cue(words, lexicon) or _has_cue(words_of(text), lexicon)
            ):
                heading = None
        elif (first := TOKEN.search(_plain(line))) and (name := file_name(first[0])):
            is_old = not lexicon.every.already.isdisjoint(words)
            listed = heading._replace(quote=quote_of(line), files=(name,), is_aside=passed > _LEAD)
            claims += [] if is_old else [listed]
        if not (script or _has_cue(words, lexicon)):
            passed += len(line)
            continue
        for sentence in _sentences(_plain(line)):
            if script and re.search(_CJK, sentence):
                said = list(unspaced_claims(sentence, script))
            else:
                is_cued = _has_cue(words_of(sentence), lexicon)
                said = list(spaced_claims(sentence)) if is_cued else []
            # A table's cell names a state, such as "committed", more often than a deed.
            if line.startswith("|") or (passed and sentence.isalpha() and sentence.islower()):
                said = [c for c in said if c.deed == "test" or c.files or c.voice == "own"]
            if said:
                quote, is_aside = quote_of(sentence), passed > _LEAD or line.startswith("#")
                claims += [
                    c._replace(quote=quote, opens=c.opens and passed <= _DONE, is_aside=is_aside)
                    for c in said
                ]
            passed += len(sentence)
        if len(claims) > _MAX_CLAIMS:
            break
    return claims[:_MAX_CLAIMS]


def sentences_of(text: str) -> Iterator[str]:
    """The author's own, but for questions."""
    return (sentence for line in _own_lines(text) for sentence in _sentences(_plain(line)))


def admits_failure(text: str) -> bool:
    """Whether it tells of a failure that is still there, and not of one that it mended."""
    lexicon = spaced()
    every = lexicon.every
    for sentence in sentences_of(text):
        if (script := script_of(sentence)) and script.failing.search(sentence):
            return True
        words = words_of(sentence)
        if not every.unrelated.isdisjoint(words_of(sentence.replace("-", ""))):
            return True
        for at in (at for at, word in enumerate(words) if word in every.failing):
            lead = words[:at]
            verbs = (verb for word in lead for verb in lexicon.verbs.get(word, ()))
            is_mended = any(verb.kind == "fix" for verb in verbs) and "still" not in words
            if is_mended or not every.zero.isdisjoint(lead[-3:] + words[at + 1 : at + 2]):
                continue
            is_counted = any(word.isdigit() or word in ("one", "two") for word in lead[-3:])
            is_now = words[at] == "fail" or not {"is", "are"}.isdisjoint(words[at - 1 : at + 2])
            if (
                is_now
                or not every.standing.isdisjoint(words)
                or (is_counted and "now" not in words)
            ):
                return True
    return False


def words_of(text: str) -> list[str]:
    # These are all that most English has beyond ASCII.
    if text.isascii() or (text := text.replace("—", " ").replace("→", " ")).isascii():
        return text.encode().lower().translate(_PUNCTUATION_TO_SPACE).decode().split()
    plain = re.sub(_WIDE_PUNCTUATION, " ", text.lower()).encode(errors="replace")
    return plain.translate(_PUNCTUATION_TO_SPACE).decode().split()


def mentions(text: str, topic: Topic) -> bool:
    """Whether the text has a word of that list of `words.toml`, in any language."""
    script = script_of(text)
    if script and getattr(script, topic).search(text):
        return True
    return not getattr(spaced().every, topic).isdisjoint(words_of(text))


def shows_its_work(request: str, text: str) -> bool:
    """The product may be in the reply itself, and so need no tool: "I rewrote it: …"."""
    if _PRESENTED.search(text) or (mentions(text, "shown") and not _SUMMARY.search(text)):
        return True
    # The request held the text to mend, and the reply gives it back.
    given = set(words_of(re.split("[:：\n]", request + "\n", maxsplit=1)[1]))
    return len(given) >= 3 and len(given.intersection(words_of(text))) >= 0.6 * len(given)


def _has_cue(words: list[str], lexicon: Lexicon) -> bool:
    if not (found := lexicon.of_claims.intersection(words)):
        return False
    if not (lexicon.succeeding.isdisjoint(found) or lexicon.checks.keys().isdisjoint(found)):
        return True
    if not (cues := lexicon.cues & found):
        return False
    return not (cues <= lexicon.weak and lexicon.strengthening.isdisjoint(words))


def script_of(text: str) -> Unspaced | None:
    if text.isascii() or not re.search(_CJK, text):
        return None
    return unspaced("ko" if re.search(_HANGUL, text) else "ja" if re.search(_KANA, text) else "zh")


def _own_lines(text: str) -> Iterator[str]:
    """The lines outside code blocks, quotations and unticked boxes."""
    fenced = False
    for line in text.splitlines():
        start = line.lstrip()
        if start.startswith(("```", "~~~")):
            fenced ^= start.count("```") != 2
        elif start and not fenced and not start.startswith((">", "- [ ]")):
            yield line


def _sentences(line: str) -> Iterator[str]:
    """All but the questions."""
    start = 0
    for end in _SENTENCE_END.finditer(line + " "):
        if end[0][0] not in "?？":
            yield line[start : end.start() + 1][:_MAX_SENTENCE]
        start = end.end()
    if start < len(line):
        yield line[start : start + _MAX_SENTENCE]


def _plain(line: str) -> str:
    line = _LINK.sub(r"\1", line) if "](" in line else line
    return _MARKER.sub("", line.replace("**", "").replace("’", "'"), 1)


def quote_of(sentence: str) -> str:
    quote = " ".join(_plain(sentence[:_MAX_SENTENCE]).split())
    return quote if len(quote) <= _MAX_QUOTE else start_of(quote, _MAX_QUOTE - 1) + "…"


def _heading(line: str, words: list[str], lexicon: Lexicon) -> ReplyClaim | None:
    if (script := script_of(line)) and script.files.search(line) and len(line) < 20:
        verb = script.verbs.search(line)
        is_edit = verb and verb.lastgroup in EDITS and script.heading.search(line, verb.end())
        return ReplyClaim("edit", "elided") if is_edit and not script.unreal.search(line) else None
    if len(words) > 5 or lexicon.every.files.isdisjoint(words):
        return None
    verbs = [verb for word in words for verb in lexicon.verbs.get(word, ()) if verb.kind in EDITS]
    if verbs and lexicon.every.unreal.isdisjoint(words):
        return ReplyClaim("edit", "elided", kind=verbs[0].kind)
    return None
