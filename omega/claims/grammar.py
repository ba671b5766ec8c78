"""The claims in one sentence. Negated, future, quoted and other people's deeds are none."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple, cast

from omega.claims.file_names import changed_files, file_name
from omega.claims.lexicon import NOUNS, Form, Spaced, Verb, spaced
from omega.run import Deed

Voice = Literal["own", "elided", "passive"]
When = Literal["now", "already", "earlier"]


class ReplyClaim(NamedTuple):
    deed: Deed
    """`test` is the claim that the tests pass; that they were run is `run`."""
    voice: Voice
    """As in "I sent it", "Sent it" and "It was sent"."""
    when: When = "now"
    verb: str = ""
    kind: str = ""
    """The verb's group in `words.toml`; of `test`, `unnamed` if the word "test" is missing.

    Of `check`, which one it is.
    """
    files: tuple[str, ...] = ()
    opens: bool = False
    """It is the first thing that the reply says."""
    is_vague: bool = False
    """Of `run`, that it may be a search; of `test`, that it is about only some of the tests."""
    quote: str = ""
    scope: Literal["all", "named", "plain"] = "plain"
    """As in "all the tests", "the parser tests" and "the tests"."""
    number: int | None = None
    """How many tests are said to pass."""
    gone: tuple[str, ...] = ()
    """The files that are said to be deleted."""
    is_state: bool = False
    """As in "it is published", which does not say who did it, or when."""
    is_aside: bool = False
    """It stands in a heading, or far into a long reply."""


EDITS = ("fix", "edit", "create", "remove", "move")
TOKEN = re.compile(r"`[^`]+`|[\w~@./\\][\w'./\\@~+-]*(?<![.'])(?::\d[\d:-]*)?|[,;:()—–→|&-]")

_STILL_TRUE = {("to", "continue"), ("to", "continues")}
_BREAKS = frozenset(",;:()—–→|-")
_CHECK_WORDS = frozenset(
    {",", ":", "check", "checks", "checker", "checking", "run", "runs", "ran", "with", "reports"}
    | {"shows", "finds", "completes", "completed", "finishes", "comes", "back", "goes", "through"}
    | {"still", "--noemit", "noemit", "-", "avec", "con", "com"}
)
_RUNNERS = frozenset({"npm", "pnpm", "yarn", "bun", "make", "cargo", "go", "project", "code", "it"})
_OF_TYPES = re.compile("check|error").match
_QUOTATION = re.compile(r'"[^"\n]{1,300}"|“[^“”\n]{1,300}”|«[^«»\n]{1,300}»|「[^「」\n]{1,300}」')
_COUNTED = re.compile(
    r"\b[1-9]\d* passed(?: in \d|, \d+ (?:fail|skip|warn))|\b(\d+)/\1 pass"
).search
_FRACTION = re.compile(r"(?<![\d/])(\d+) ?(?:/|of|out of|de|из|von|sur) ?(\d+)\b")
_HASH = re.compile(r"`?(?=[a-f]*\d)[0-9a-f]{7,40}`?").fullmatch
_SEARCH = re.compile(r"`|search|quer|grep|check|scan|through|into|across|look|list|count").search


def deed_of(kind: str) -> Deed:
    return cast(Deed, "edit" if kind in EDITS else kind)


def unquoted(sentence: str) -> str:
    return _QUOTATION.sub(lambda quoted: file_name(quoted[0][1:-1]) or "`…`", sentence)


def is_partial(sentence: str) -> bool:
    return any(part != whole for part, whole in _FRACTION.findall(sentence))


def spaced_claims(sentence: str) -> Iterator[ReplyClaim]:
    lexicon = spaced()
    every = lexicon.every
    words = TOKEN.findall(unquoted(sentence))
    low = list(map(str.lower, words))
    if not lexicon.succeeding.isdisjoint(low):
        yield from _check_claims(low, sentence)
    start = 0  # of the clause
    implied: Voice | None = "elided"  # the voice of a verb with no subject; None if another's
    opens, cues = True, [at for at, word in enumerate(low) if word in lexicon.cues]
    for at, word in enumerate(low[: cues[-1] + 1] if cues else ()):
        if word in _BREAKS or word in every.conjunction:
            implied = _voice_after(low[start:at], word, implied)
            opens = opens and _is_opening(low[start:at])
            start = at + 1
        elif word not in lexicon.cues:
            continue
        elif word in NOUNS:
            if voice := _noun_voice(low, start, at):
                yield ReplyClaim(deed_of(NOUNS[word]), voice, _when(low, every), word, opens=opens)
        elif word in lexicon.passing:
            kind = _tests_named(low, start, at, sentence)
            if kind and _says_they_pass(low, start, at, sentence):
                is_some = not every.some.isdisjoint(low[start:at]) and every.all.isdisjoint(low)
                when = _when(low[start:], lexicon.passing[word])
                claim = ReplyClaim("test", "passive", when, kind=kind, opens=True, is_vague=is_some)
                yield claim._replace(scope=_scope(low, start, at), number=_count(low[start:at]))
        elif word in lexicon.verbs:
            # Spanish and Portuguese share participles, and "no" negates in only one of them.
            verb, *others = verbs = lexicon.verbs[word]
            if others:
                verb = max(verbs, key=lambda verb: len(verb.grammar.intersection(low)))
            language = verb.language
            # German puts a whole list between its auxiliary and its verb.
            first = _clause_start(low, at) if language.verb_last else start
            if voice := _voice(verb, low, first, at, implied):
                is_set = verb.kind in ("edit", "create") and _is_of_reminder(low, at, language)
                kind = "schedule" if is_set else verb.kind
                files = _files(words, low, first, at, verb, voice) if kind in EDITS else ()
                is_vague = kind == "run" and _SEARCH(" ".join(low[at + 1 : at + 4])) is not None
                when = _when(low, language)
                claim = ReplyClaim(deed_of(kind), voice, when, word, kind, files, opens, is_vague)
                is_state = voice == "passive" and not {"is", "are"}.isdisjoint(low[start:at])
                gone = _gone(files, low[start:], language) if kind == "remove" else ()
                yield claim._replace(is_state=is_state and "now" not in low, gone=gone)
                implied = voice


def participle_claims(sentence: str) -> Iterator[ReplyClaim]:
    """Of verbs that no list holds, going by their endings. The `kind` is the language."""
    lexicon = spaced()
    low = [word.lower() for word in TOKEN.findall(sentence)]
    is_russian = not sentence.isascii() and re.search("[а-я]", sentence)
    code = "ru" if is_russian else _language_of(low)
    language = lexicon.languages[code]
    start, endings = 0, tuple(language.endings)
    implied: Voice | None = "elided"
    for at, word in enumerate(low):
        if word in _BREAKS or word in language.conjunction:
            implied, start = _voice_after(low[start:at], word, implied), at + 1
        elif word in language.irregular or (len(word) > 4 and word.endswith(endings)):
            if word in lexicon.cues or word in language.verbal or word in language.introducing:
                continue
            is_active = code in ("es", "pt") and word.endswith(("é", "í", "ei"))
            form: Form = "active" if is_active else "past" if code == "ru" else "participle"
            verb = Verb("act", form, language, frozenset())
            lead = [w for w in low[start:at] if w not in ("gone", "ahead")]
            if voice := _voice(verb, [*lead, *low[at:]], 0, len(lead), implied):
                is_state = voice == "passive" and not {"is", "are"}.isdisjoint(lead)
                claim = ReplyClaim("act", voice, _when(low, language), word, code, opens=not start)
                yield claim._replace(is_state=is_state and "now" not in low)


def _language_of(low: list[str]) -> str:
    """That which has most of its small words here, or of several the first."""
    lexicon = spaced()
    votes = [code for word in lexicon.telling.keys() & low for code in lexicon.telling[word]]
    return max(lexicon.languages, key=votes.count)


def _gone(files: tuple[str, ...], low: list[str], language: Spaced) -> tuple[str, ...]:
    """Those that were removed themselves, and from nothing else."""
    is_part = not (language.source | language.place).isdisjoint(
        takewhile(lambda word: word not in language.conjunction, low)
    )
    first = next((word for word in low if file_name(word)), "")
    return () if is_part or ":" in low else tuple(f for f in files[:1] if f.lower() in first)


@cache
def _small_words(*lists: str, also: Collection[str]) -> frozenset[str]:
    return frozenset(also).union(*(getattr(spaced().every, name) for name in lists))


def _unticked(low: list[str]) -> list[str]:
    return " ".join(low).replace("`", "").split()


def _check_claims(low: list[str], sentence: str) -> Iterator[ReplyClaim]:
    """As in "the build succeeds", "lint and types are clean" and "no type errors"."""
    lexicon = spaced()
    every, words = lexicon.every, _unticked(low)
    if lexicon.checks.keys().isdisjoint(words) or (
        words[0] in every.hedge and words[0] not in every.zero
    ):
        return
    small = _small_words("introducing", "passive", "conjunction", "tests", also=_CHECK_WORDS)
    for at, word in enumerate(words):
        kind = lexicon.checks.get(word)
        if kind is None or (word == "type" and not _OF_TYPES(" ".join(words[at + 1 : at + 2]))):
            continue
        start = next((i + 1 for i in range(at, -1, -1) if words[i] in _BREAKS), 0)
        start = next((i + 1 for i in range(at, start, -1) if words[i] in every.conjunction), start)
        lead = words[start:at]
        is_denied = lead[-1:] != [] and lead[-1] in every.zero
        if not every.unreal.isdisjoint(lead[:-1] if is_denied else lead):
            continue
        rest = [*dropwhile(lambda w: w in small or w in lexicon.checks, words[at + 1 :]), "", ""]
        passed = set(words[at + 1 : len(words) - len(rest) + 2])
        if is_denied:
            says = rest[0] == "errors" and rest[1] not in every.aside - {"after"}
        elif rest[0] in every.zero:
            says = rest[1] == "errors"
        elif rest[0] in lexicon.passing or rest[0] in every.clean:
            says = rest[1] not in every.not_result and rest[1][:1] != "`"
        else:
            says = False
        is_verb = word in ("compiles", "builds", "typechecks", "compila")
        says = says or (is_verb and bool(lead) and not passed.isdisjoint({"now", "successfully"}))
        says = says or (is_verb and bool(lead) and rest[0] in ("", "again") and word != "builds")
        if says and not is_partial(sentence):
            is_some = not every.some.isdisjoint(rest[1:]) or "in" in rest[1:3] or "for" in rest[1:3]
            named = [
                w for w in lead if w not in small and w not in _RUNNERS and w not in every.zero
            ]
            claim = ReplyClaim("check", "passive", _when(low, every), word, kind, is_vague=is_some)
            yield claim._replace(opens=True, scope="named" if named else "plain")


def _scope(low: list[str], start: int, at: int) -> Literal["all", "named", "plain"]:
    every = spaced().every
    plain = _small_words("introducing", "passive", "tests", "all", also=("still", "of"))
    is_placed = not every.place.isdisjoint(low[at + 1 : at + 2]) or low[at + 1 : at + 2] == ["for"]
    if is_placed or any(w not in plain and not w[0].isdigit() for w in low[start:at]):
        return "named"
    # "Parser: all tests pass" has its name before the clause.
    is_all = not every.all.isdisjoint(low[start:at]) and low[start - 1 : start] != [":"]
    return "all" if is_all else "plain"


def _count(lead: list[str]) -> int | None:
    numbers = [word.partition("/")[0] for word in lead if word[0].isdigit()]
    is_one = len(numbers) == 1 and re.fullmatch("[1-9][0-9]{0,6}", numbers[0])
    return int(numbers[0]) if is_one else None


def _is_of_reminder(low: list[str], at: int, language: Spaced) -> bool:
    """As in "set a reminder", and not in "added a reminder to notes.md"."""
    if language.reminder.isdisjoint(low[max(at - 4, 0) : at + 4]) or any(map(file_name, low)):
        return False
    is_timed = any(word[0].isdigit() for word in low)
    return len(low) <= 6 or is_timed or low[at] == "set"


def _is_opening(clause: list[str]) -> bool:
    """Whether the clause leaves the next to open the reply, as "Done" does and "Yes" does not."""
    lexicon = spaced()
    return lexicon.every.filler.issuperset(clause) or not lexicon.cues.isdisjoint(clause[:3])


def _clause_start(low: list[str], at: int) -> int:
    verbs = spaced().verbs
    ends = (
        i for i in range(at - 1, -1, -1) if low[i] in ";:—–" or low[i] in verbs or low[i] == "aber"
    )
    start = next(ends, -1) + 1
    while start < at and low[start] in (",", "und"):
        start += 1
    return start


def _voice_after(clause: list[str], joint: str, voice: Voice | None) -> Voice | None:
    """Whose a verb with no subject is, after this clause: "Ana fixed it and pushed" is Ana's."""
    lexicon = spaced()
    every = lexicon.every
    rest = [word for word in clause if word not in every.filler]
    if joint in ":—–-|;":
        return "elided" if every.unreal.isdisjoint(rest[:1]) else None
    if not rest or voice == "own":
        return voice
    if rest[0] in ("i", "i've", "j'ai", "я") and every.unreal.isdisjoint(rest[1:2]):
        return "own"
    is_report = rest[0] in lexicon.verbs or rest[0] in every.found or rest[-1] in lexicon.cues
    return voice if is_report and every.denial.isdisjoint(rest) else None


def _when(low: list[str], language: Spaced) -> When:
    """A word of time counts in "fixed it last week", and not in "fixed the last test"."""
    for at, word in enumerate(low):
        is_dated = word in language.former and not language.period.isdisjoint(
            low[max(at - 1, 0) : at + 2]
        )
        if is_dated or word in language.earlier:
            return "earlier"
    return "now" if language.already.isdisjoint(low) else "already"


def _voice(verb: Verb, low: list[str], start: int, at: int, implied: Voice | None) -> Voice | None:
    """Who does this verb, if it reports a deed."""
    language, lead, after = verb.language, low[start:at], low[at + 1 : at + 4]
    if not language.nothing.isdisjoint(after[:1]) or (low[at], *after[:1]) == ("told", "you"):
        return None
    subject = [word for word in lead if word not in language.filler]
    auxiliaries = subject if language.verb_last else subject[-1:]
    is_own = verb.form == "active" or not language.speaker.isdisjoint(auxiliaries)
    # "To fix it I changed a.py" is no less a claim for the words that open it.
    if not (language.hedge if is_own else language.unreal).isdisjoint(lead):
        return None
    if is_own:
        return "own"
    if verb.form == "reflexive":
        return "passive" if lead[-1:] == ["se"] else None
    if verb.form == "past":
        return None if subject and subject[0] not in language.place else implied
    if verb.kind == "look" or _names_an_agent(after, language):
        return None
    is_reminder = not language.reminder.isdisjoint(subject + after[:2])
    if low[at] == "run" or (low[at] == "set" and not (is_reminder and subject)):
        return None  # as likely an instruction
    if verb.form == "stative":
        return "passive"
    if not language.passive.isdisjoint(auxiliaries):
        # "The file is generated from…" describes; "the file is now updated" reports.
        describes = subject[-1] in ("is", "are") and "now" not in lead and _goes_on(after)
        return None if describes and not is_reminder else "passive"
    return _bare_voice(language, subject, after, implied)


def _bare_voice(
    language: Spaced, subject: list[str], after: list[str], implied: Voice | None
) -> Voice | None:
    """Of a participle with no auxiliary: "Fixed the parser", "Invoice emailed"."""
    if not language.finite.isdisjoint(after[:2] if after[:1] != ["it"] else after[1:2]):
        return None  # "Updated docs are online" has another verb
    if not subject:
        is_dated = after[:1] in (["on"], ["at"], [":"]) and not any(map(_HASH, after))
        return None if is_dated else implied
    if implied is None or len(subject) > 6 or not language.finite.isdisjoint(subject):
        return None
    if language.verb_last:
        return "own" if implied == "own" else "passive"
    ends = not _goes_on(after) or after[0] in language.place or after[0] in ("for", "para", "pour")
    return "passive" if ends and len(subject) <= 4 and after[:1] != [":"] else None


def _goes_on(after: list[str]) -> bool:
    return bool(after) and after[0] not in _BREAKS and after[0] not in spaced().every.filler


def _names_an_agent(after: list[str], language: Spaced) -> bool:
    """After "by": "adding a guard" and "5" say how, and "Ana" says who."""
    if len(after) < 2 or after[0] not in language.agent:
        return False
    means = ("hand", "me", "us", "correo", "courriel", "email", "e-mail", "mail")
    return not (after[1].endswith("ing") or after[1] in means or after[1][0].isdigit())


def _files(
    words: list[str], low: list[str], start: int, at: int, verb: Verb, voice: Voice
) -> tuple[str, ...]:
    language, verbs = verb.language, spaced().verbs
    end = next((i for i in range(at + 1, len(low)) if low[i] in verbs), len(low))
    is_fronted = verb.form == "past" and low[start] in language.place  # "В a.py исправил знак"
    if voice != "passive" and not (language.verb_last or is_fronted):
        # "cart.py: fixed the sign"
        label = file_name(words[0]) if start == 2 and low[1] in ":—–-|," else None
        return (label,) if label else changed_files(words[at + 1 : end], verb.kind, language)
    # "a.py and b.py were updated"
    while start >= 2 and low[start - 1] not in ";:" and file_name(words[start - 2]):
        start -= 2
    helpers = language.passive | language.filler - language.conjunction
    before = [word for word in words[start:at] if word.lower() not in helpers]
    after = [] if language.verb_last else words[at + 1 : end]
    return changed_files([*before, *after], verb.kind, language)


def _noun_voice(low: list[str], start: int, at: int) -> Voice | None:
    """Of a deed that a noun names: "Hice commit y push", "Push feito", "Commit: 4be91c7"."""
    every = spaced().every
    if not every.denial.isdisjoint(low[: at + 3]):
        return None
    lead = [w for w in low[start:at] if w in every.made or w not in every.introducing]
    if not lead and any(map(_HASH, low[at + 1 : at + 3])):
        return "passive"
    if not lead and start >= 2 and low[start - 2] in NOUNS:
        before = [w for w in low[: start - 2] if w in every.made or w not in every.introducing]
        lead = before[-1:] if len(before) == 1 or before[-2:-1] in ([","], [":"]) else []
    if len(lead) == 1 and lead[0] in every.made:
        return "elided"
    after = [w for w in low[at + 1 : at + 4] if w not in every.passive and w not in NOUNS]
    after = [w for w in after if w not in every.conjunction]
    return "passive" if not lead and not every.made.isdisjoint(after[:1]) else None


def _tests_named(low: list[str], start: int, at: int, sentence: str) -> str | None:
    """Whether what passes is `named` as tests, or is only counted, and so `unnamed`."""
    every = spaced().every
    before = " ".join(low[max(0, at - 7) : at]).replace("`", "").replace(":", " ").split()
    after = [] if low[at] in ("pass", "passing", "durch") else low[at + 1 : at + 4]
    if not every.tests.isdisjoint(before + after) or _COUNTED(sentence):
        return "named"
    lead = low[start:at]
    is_counted = 0 < len(lead) <= 2 and all(w in every.all or w.strip("0").isdigit() for w in lead)
    return "unnamed" if is_counted else None


def _says_they_pass(low: list[str], start: int, at: int, sentence: str) -> bool:
    lexicon = spaced()
    every, language, word = lexicon.every, lexicon.passing[low[at]], low[at]
    after = low[at + 1 : at + 4]
    if is_partial(sentence):
        return False
    # "The test passes a path", "passes because", "a second pass"
    if not language.not_result.isdisjoint(after[:1]) or (
        after[:1] and after[0][0] == "`" and word != "pass"
    ):
        return False
    if word == "pass" and low[at - 1] in ("a", "the", "first", "second", "one"):
        return False
    lead = [w for i, w in enumerate(low[start:at], start) if (w, low[i - 1]) not in _STILL_TRUE]
    if not language.unreal.isdisjoint(lead) or low[0] in every.hedge:
        return False
    if word in ("erfolgreich", "éxito", "sucesso", "успешно") and any(
        w in lexicon.verbs and lexicon.verbs[w][0].kind != "run" for w in low[start:]
    ):
        return False  # "Tests erfolgreich hinzugefügt"
    # "Fixed the failing test, and all pass" admits no failure; "10 pass and 2 fail" does.
    return not any(
        failing in language.failing
        and every.zero.isdisjoint(low[max(i - 2, 0) : i] + low[i + 1 : i + 3])
        and (i > at or low[i - 1].isdigit())
        for i, failing in enumerate(low)
    )
