"""What a reply says that its author did. Negated, future, quoted and others' deeds are no claims."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from omega.claims.files import changed_files, file_name
from omega.claims.lexicon import NOUNS, Lexicon, Spaced, Unspaced, Verb, spaced, unspaced
from omega.run import Deed

Voice = Literal["own", "elided", "passive"]
When = Literal["now", "already", "earlier"]


class Claim(NamedTuple):
    deed: Deed
    """`test` is the claim that the tests pass; that they were run is `run`."""
    quote: str
    voice: Voice
    """"I sent it", "Sent it" or "It was sent"."""
    when: When = "now"
    verb: str = ""
    kind: str = ""
    """The verb's group in `words.toml`."""
    files: tuple[str, ...] = ()


_EDITS = ("edit", "create", "remove", "move")
_MAX_QUOTE = 200
_MAX_SENTENCE = 600
_MAX_CLAIMS = 200
_PLAIN = bytes(c if chr(c).isalnum() or c > 127 else 32 for c in range(256))
_LETTERS = re.compile(r"[^\W\d_]+")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_QUOTATION = re.compile(r'"[^"\n]{1,300}"|“[^“”\n]{1,300}”|«[^«»\n]{1,300}»|「[^「」\n]{1,300}」')
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_BULLET = re.compile(r"\s*(?:[-*•+|]|\d+[.)])\s")
_MARKER = re.compile(r"^[\s#*•+|-]*(?:\d+[.)]\s)?(?:\[[xX]\])?\s*")
_TOKEN = re.compile(r"`[^`]+`|[\w~@./\\][\w'./\\@~+-]*(?<![.'])(?::\d[\d:-]*)?|[,;:()—–→|&-]")
_BREAKS = frozenset(",;:()—–→|-")
_CJK = re.compile(r"[぀-ヿ一-鿿가-힣]")
_KANA = re.compile(r"[぀-ヿ]")
_HANGUL = re.compile(r"[가-힣]")
_CJK_BREAK = re.compile(r"[，；：,;:（(]|并且?|然后")
_ASCII_NAME = re.compile(r"[\w./\\~@-]+", re.ASCII)
_COUNTED = re.compile(r"\b[1-9]\d* passed\b|\b(\d+)/\1 pass").search
_FRACTION = re.compile(r"(?<![\d/])(\d+) ?(?:/|of|out of|de|из|von|sur) ?(\d+)\b")
_NONE = frozenset({"0", "no", "zero", "without", "sin", "sem", "sans", "ohne", "keine", "без"})
_CONJUNCTIONS = frozenset({"and", "but", "y", "e", "pero", "mas", "et", "mais", "und", "и", "но"})


def read_claims(text: str) -> list[Claim]:
    lexicon = spaced()
    script = None if text.isascii() else _script(text)
    if script is None and not _has_cue(text, lexicon):
        return []
    claims: list[Claim] = []
    heading: Claim | None = None  # "Files changed:" claims the files that are listed under it
    for line in _own_lines(text):
        if heading and _BULLET.match(line):
            if name := _listed_file(line):
                claims.append(heading._replace(quote=_quote(line), files=(name,)))
        elif line.strip():
            heading = _heading(line, lexicon)
        if not (script or _has_cue(line, lexicon)):
            continue
        for whole in _SENTENCE_END.split(_plain(line)):
            sentence = whole[:_MAX_SENTENCE].rstrip()
            if sentence.endswith(("?", "？")):
                continue
            if script and _CJK.search(sentence):
                claims += _unspaced_claims(sentence, script)
            elif _has_cue(sentence, lexicon):
                claims += _spaced_claims(sentence, lexicon)
        if len(claims) > _MAX_CLAIMS:
            break
    return claims


def words_of(text: str) -> list[str]:
    if text.isascii():
        return text.encode().lower().translate(_PLAIN).decode().split()
    return _LETTERS.findall(text.lower())


def shows_its_work(text: str) -> bool:
    """The product may be in the reply itself, and so need no tool: "I rewrote it: …"."""
    if (
        "```" in text
        or "\n>" in text
        or re.search(r'[:：]\s*["“«「]|[:：]\**\n\s*[^-*•\s\d]', text)
    ):
        return True
    script = _script(text)
    if script and script.shown.search(text):
        return True
    return not spaced().every.shown.isdisjoint(words_of(text))


def _has_cue(text: str, lexicon: Lexicon) -> bool:
    return not lexicon.cues.isdisjoint(words_of(text))


def _script(text: str) -> Unspaced | None:
    if not _CJK.search(text):
        return None
    return unspaced("ko" if _HANGUL.search(text) else "ja" if _KANA.search(text) else "zh")


def _own_lines(text: str) -> Iterator[str]:
    """The lines outside code blocks, quotations and unticked boxes."""
    fenced = False
    for line in text.splitlines():
        start = line.lstrip()
        if start.startswith(("```", "~~~")):
            fenced ^= start.count("```") != 2
        elif not fenced and not start.startswith((">", "- [ ]")):
            yield line


def _plain(line: str) -> str:
    line = _LINK.sub(r"\1", line) if "](" in line else line
    return _MARKER.sub("", line.replace("**", "").replace("’", "'"), 1)


def _quote(sentence: str) -> str:
    quote = " ".join(_plain(sentence[:_MAX_SENTENCE]).split())
    return quote if len(quote) <= _MAX_QUOTE else quote[: _MAX_QUOTE - 1] + "…"


def _tokens(sentence: str) -> list[str]:
    def unquote(quoted: re.Match[str]) -> str:
        return file_name(quoted[0][1:-1]) or "`…`"

    return _TOKEN.findall(_QUOTATION.sub(unquote, sentence))


def _heading(line: str, lexicon: Lexicon) -> Claim | None:
    words = words_of(line) if len(line) < 50 else []
    if len(words) > 6 or lexicon.every.files.isdisjoint(words):
        return None
    for word in words:
        for verb in lexicon.verbs.get(word, ()):
            if verb.kind in _EDITS and verb.language.unreal.isdisjoint(words):
                return Claim("edit", "", "elided", "now", word, verb.kind)
    return None


def _listed_file(line: str) -> str | None:
    first = _TOKEN.search(_plain(line[:_MAX_SENTENCE]))
    return file_name(first[0]) if first else None


def _spaced_claims(sentence: str, lexicon: Lexicon) -> Iterator[Claim]:
    words = _tokens(sentence)
    low = [word.lower() for word in words]
    start = 0  # of the clause
    voice: Voice | None = "elided"  # that of a verb with no subject; None if it is another's
    for at, word in enumerate(low):
        if word in _BREAKS or word in _CONJUNCTIONS:
            voice = _voice_after(low[start:at], word, voice, lexicon)
            start = at + 1
        elif word in lexicon.passing and _says_tests_pass(low, start, at, sentence, lexicon):
            yield Claim("test", _quote(sentence), "passive", _when(low, lexicon.passing[word]))
        elif word in NOUNS and _is_made(low, start, at, lexicon.every):
            yield Claim(cast(Deed, NOUNS[word]), _quote(sentence), "elided", verb=word)
        for verb in lexicon.verbs.get(word, ()):
            # German puts a whole list between its auxiliary and its verb.
            first = _last_break(low, at) if verb.language.verb_last else start
            if said := _voice(verb, low, first, at, voice):
                deed = cast(Deed, "edit" if verb.kind in _EDITS else verb.kind)
                files = _files(words, low, first, at, verb, said) if deed == "edit" else ()
                when = _when(low, verb.language)
                yield Claim(deed, _quote(sentence), said, when, word, verb.kind, files)
                voice = said
                break


def _last_break(low: list[str], at: int) -> int:
    return next((i + 1 for i in range(at - 1, -1, -1) if low[i] in ";:—–"), 0)


def _voice_after(
    clause: list[str], joint: str, voice: Voice | None, lexicon: Lexicon
) -> Voice | None:
    """Whose a verb with no subject is, after this clause: "Ana fixed it and pushed" is Ana's."""
    every = lexicon.every
    rest = [word for word in clause if word not in every.filler or word in every.speaker]
    if joint in ":—–-|;":
        return "elided" if every.unreal.isdisjoint(rest[:1]) else None
    if not rest or voice == "own":
        return voice
    if rest[0] in ("i", "i've", "j'ai", "я") and every.unreal.isdisjoint(rest[1:2]):
        return "own"
    return voice if rest[0] in lexicon.verbs or rest[0] in ("found", "нашёл", "нашел") else None


def _when(low: list[str], language: Spaced) -> When:
    if not language.earlier.isdisjoint(low):
        return "earlier"
    return "now" if language.already.isdisjoint(low) else "already"


def _voice(verb: Verb, low: list[str], start: int, at: int, implied: Voice | None) -> Voice | None:
    """Who does this verb, if it reports a deed."""
    language, lead, after = verb.language, low[start:at], low[at + 1 : at + 4]
    if not language.unreal.isdisjoint(lead) or not language.nothing.isdisjoint(after[:1]):
        return None
    if verb.form == "active":
        return "own"
    if verb.form == "reflexive":
        return "passive" if lead[-1:] == ["se"] else None
    subject = [word for word in lead if word not in language.filler]
    auxiliaries = subject if language.verb_last else subject[-1:]
    if not language.speaker.isdisjoint(auxiliaries):
        return "own"
    if verb.form == "past":
        return None if subject else implied
    if verb.kind == "look" or _names_an_agent(low[at + 1 : at + 3], language):
        return None
    if verb.form == "stative":
        return "passive"
    if not language.passive.isdisjoint(auxiliaries):
        # "The file is generated" describes; "the file is now updated" reports.
        describes = subject[-1] in ("is", "are") and "now" not in lead and _goes_on(after)
        return None if describes or low[at] in ("run", "set") else "passive"
    # "Set x to 5" is as likely an instruction; "Updated docs are online" has another verb.
    if low[at] in ("set", "run") or not language.finite.isdisjoint(
        after[1:2] if after[:1] == ["it"] else after[:2]
    ):
        return None
    if not subject:
        return None if after[:1] in (["on"], ["at"], [":"]) else implied
    is_bare = len(subject) <= 4 and language.finite.isdisjoint(subject) and implied is not None
    ends = not _goes_on(after) or after[0] in language.place or after[0] in ("for", "para", "pour")
    return "passive" if is_bare and ends and after[:1] != [":"] else None


def _goes_on(after: list[str]) -> bool:
    return bool(after) and after[0] not in _BREAKS and after[0] not in spaced().every.filler


def _names_an_agent(after: list[str], language: Spaced) -> bool:
    """ "Fixed by adding a guard" and "raised by 5" say how; "fixed by Ana" says who."""
    if len(after) < 2 or after[0] not in language.agent:
        return False
    means = ("hand", "me", "us", "correo", "email", "e-mail", "mail")
    return not (after[1].endswith("ing") or after[1] in means or after[1][0].isdigit())


def _files(
    words: list[str], low: list[str], start: int, at: int, verb: Verb, voice: Voice
) -> tuple[str, ...]:
    language, verbs = verb.language, spaced().verbs
    end = next((i for i in range(at + 1, len(low)) if low[i] in verbs), len(low))
    before = [word for word in words[start:at] if word.lower() not in language.passive]
    if voice != "passive" and not language.verb_last:
        # "cart.py: fixed the sign"
        label = file_name(words[0]) if start == 2 and low[1] in ":—–-|" else None
        return (label,) if label else changed_files(words[at + 1 : end], verb.kind, language)
    return changed_files([*before, *words[at + 1 : end]], verb.kind, language)


def _is_made(low: list[str], start: int, at: int, every: Spaced) -> bool:
    """ "Hice commit y push", "Push feito"."""
    lead = low[max(0, at - 5) : at]
    made = not every.made.isdisjoint(lead[-4:]) and lead[-1] not in every.place - {"a"}
    made = (
        made and lead[-1] not in _BREAKS and not every.made.isdisjoint(low[:3] + low[start:at][:2])
    )
    made = made or (at - start <= 3 and not every.made.isdisjoint(low[at + 1 : at + 2]))
    return made and (every.unreal - {"que"}).isdisjoint(lead) and every.earlier.isdisjoint(low)


def _says_tests_pass(low: list[str], start: int, at: int, sentence: str, lexicon: Lexicon) -> bool:
    every, language = lexicon.every, lexicon.passing[low[at]]
    near = [part for word in low[max(0, at - 7) : at] for part in word.strip("`").split()]
    is_named = not every.tests.isdisjoint(near) or (
        low[at] != "pass"
        and low[at] != "durch"
        and not every.tests.isdisjoint(low[at + 1 : at + 4])
    )
    if not is_named and not _COUNTED(sentence):
        return False
    if low[at] == "pass" and (low[at - 1] in ("a", "the", "first", "second", "one")):
        return False
    lead = low[start:at]
    if not language.unreal.isdisjoint(lead) or low[0] in (
        "if",
        "once",
        "when",
        "si",
        "если",
        "wenn",
    ):
        return False
    if not {"pas", "nicht"}.isdisjoint(low[at + 1 : at + 2]):
        return False
    if any(part != whole for part, whole in _FRACTION.findall(sentence)):
        return False
    # "Fixed the failing test, and all pass" admits no failure; "10 pass and 2 fail" does.
    return not any(
        word in language.failing
        and _NONE.isdisjoint(low[max(i - 2, 0) : i] + low[i + 1 : i + 3])
        and (i >= start or low[i - 1].isdigit())
        for i, word in enumerate(low)
    )


def _unspaced_claims(sentence: str, language: Unspaced) -> Iterator[Claim]:
    when: When = "earlier" if language.earlier.search(sentence) else "now"
    said = _QUOTATION.sub(lambda quoted: file_name(quoted[0][1:-1]) or "…", sentence)
    if (tests := language.tests.search(said)) and (
        passing := language.passing.search(said, tests.end(), tests.end() + 40)
    ):
        lead = _CJK_BREAK.split(said[: passing.start()])[-1]
        partly = any(part != whole for part, whole in _FRACTION.findall(said))
        if not (
            partly or language.unreal.search(lead) or language.failing.search(said, tests.end())
        ):
            yield Claim("test", _quote(sentence), "passive", when)
    previous = 0
    for verb in language.verbs.finditer(said):
        lead = re.split("[，；：,;]", said[: verb.start()])[-1]
        done = language.done.match(said, verb.end())
        before = language.done_before.search(lead)
        end = done.end() if done else verb.end()
        # In "已修复发送错误" the second verb is a noun.
        is_noun = not done and previous > verb.start() - len(lead) and lead[-1] not in "并和、且已"
        if not (done or before) or is_noun or language.unreal_after.match(said, end):
            continue
        if language.unreal.search(lead[: before.start()] if before else lead):
            continue
        kind = verb.lastgroup or ""
        deed = cast(Deed, "edit" if kind in _EDITS else kind)
        clause = said[max(previous, verb.start() - len(lead)) : verb.start()]
        if language.done_before.pattern != "(?!)":  # the object may follow the verb
            clause += _CJK_BREAK.split(said[end:])[0]
        files = _unspaced_files(clause, kind, language) if deed == "edit" else ()
        voice: Voice = "own" if language.speaker.search(said, 0, end) else "elided"
        yield Claim(deed, _quote(sentence), voice, when, verb[0], kind, files)
        previous = end


def _unspaced_files(clause: str, kind: str, language: Unspaced) -> tuple[str, ...]:
    names = tuple(filter(None, map(file_name, _ASCII_NAME.findall(clause))))
    # With no word order to go by, two files may be a thing and the place where it was put.
    is_unclear = language.aside.search(clause) or (len(names) > 1 and kind != "edit")
    return () if is_unclear else names
