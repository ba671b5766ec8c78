"""The words of `words.toml`, as tables to look up. They are built on first use."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import msgspec

Form = Literal["active", "past", "participle", "reflexive", "stative"]
Words = frozenset[str]
NOUNS = {"commit": "commit", "commits": "commit", "push": "push", "deploy": "deploy"}
NOUNS |= {"коммит": "commit", "пуш": "push", "деплой": "deploy", "despliegue": "deploy"}
NOUNS |= {"deployment": "deploy", "déploiement": "deploy"}
"""Deeds that every language also names by a noun: "hice commit", "push feito"."""


class Spaced(msgspec.Struct, frozen=True):
    """A language that is read word by word. `words.toml` explains the fields."""

    made: Words
    speaker: Words
    passive: Words
    filler: Words
    unreal: Words
    nothing: Words
    earlier: Words
    already: Words
    finite: Words
    agent: Words
    place: Words
    source: Words
    aside: Words
    pointer: Words
    transparent: Words
    shown: Words
    files: Words
    record: Words
    tests: Words
    passing: Words
    failing: Words
    zero: Words
    some: Words
    all: Words
    not_result: Words
    conjunction: Words
    found: Words
    hedge: Words
    former: Words
    period: Words
    reminder: Words
    denial: Words
    recalling: Words
    build: Words
    types: Words
    lint: Words
    clean: Words
    standing: Words
    unrelated: Words
    keeping: Words
    endings: Words
    irregular: Words
    verbal: Words
    introducing: Words
    """What may stand before a noun: the `filler`, `speaker` and `transparent` words."""
    verb_last: bool = False


class Unspaced(msgspec.Struct, frozen=True):
    """A language that is read by patterns."""

    verbs: re.Pattern[str]
    """Its group's name is the verb's kind."""
    done: re.Pattern[str]
    done_before: re.Pattern[str]
    speaker: re.Pattern[str]
    unreal: re.Pattern[str]
    unreal_after: re.Pattern[str]
    earlier: re.Pattern[str]
    aside: re.Pattern[str]
    shown: re.Pattern[str]
    tests: re.Pattern[str]
    passing: re.Pattern[str]
    failing: re.Pattern[str]
    not_result: re.Pattern[str]
    heading: re.Pattern[str]
    files: re.Pattern[str]
    record: re.Pattern[str]
    denial: re.Pattern[str]
    recalling: re.Pattern[str]
    build: re.Pattern[str]
    did: re.Pattern[str]
    """Its group `verb` is any verb that reports a deed."""
    verbal: re.Pattern[str]
    verb_last: bool


class Verb(NamedTuple):
    kind: str
    form: Form
    language: Spaced
    grammar: Words
    """The small words of its language, which tell that language from another."""


class Lexicon(NamedTuple):
    verbs: dict[str, list[Verb]]
    passing: dict[str, Spaced]
    cues: Words
    """Every claim in a spaced language has one of these."""
    weak: Words
    """The cues that are everyday words, and claim nothing without one of the `strengthening`."""
    strengthening: Words
    every: Spaced
    """The words of all the spaced languages together."""
    languages: dict[str, Spaced]
    checks: dict[str, str]
    """The words for a build, a type check and a lint, each with which it is."""
    succeeding: Words
    """A claim about one of the `checks` has one of these too."""
    of_claims: Words
    """The `cues`, `checks` and `succeeding` words."""
    telling: dict[str, list[str]]
    """Small words, each with the codes of the languages that have it."""


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))


def _forms(table: dict[str, str]) -> Iterator[tuple[str, str]]:
    endings = [ending.strip("-") for ending in table.get("endings", "-").split()]
    for kind, stems in table.items():
        if kind != "endings":
            yield from ((stem + ending, kind) for stem in stems.split() for ending in endings)


def _language(tables: list[dict[str, Any]]) -> Spaced:
    def listed(*names: str) -> Words:
        return frozenset(" ".join(t.get(name, "") for t in tables for name in names).split())

    words: dict[str, Any] = {name: listed(name) for name in Spaced.__struct_fields__[:-2]}
    verb_last = all("verb_last" in table for table in tables)
    return Spaced(
        **words, introducing=listed("filler", "speaker", "transparent"), verb_last=verb_last
    )


@cache
def spaced() -> Lexicon:
    tables = {code: table for code, table in _tables().items() if "verbs" not in table}
    languages = {code: _language([table]) for code, table in tables.items()}
    verbs: dict[str, list[Verb]] = {}
    passing: dict[str, Spaced] = {}
    for table, language in zip(tables.values(), languages.values(), strict=True):
        grammar = language.introducing | language.unreal | language.passive | language.place
        passing |= dict.fromkeys(language.passing, language)
        for form in get_args(Form):
            for word, kind in _forms(table.get(form, {})):
                verbs.setdefault(word, []).append(Verb(kind, form, language, grammar))
    every = _language([*tables.values()])
    checks = {word: kind for kind in ("build", "types", "lint") for word in getattr(every, kind)}
    weak = frozenset({"set", "run", "read", "checked", "reviewed", *passing})
    strengthening = frozenset(
        {"i", "we", "passed", "passing", *every.reminder, *every.tests, *every.all}
    )
    cues = frozenset([*verbs, *passing, *NOUNS])
    succeeding = every.clean | {*passing, "errors", "compiles", "builds", "typechecks", "compila"}
    telling: dict[str, list[str]] = {}
    for code, language in languages.items():
        for word in language.introducing | language.passive:
            telling.setdefault(word, []).append(code)
    of_claims = cues.union(checks, succeeding)
    return Lexicon(
        verbs,
        passing,
        cues,
        weak,
        strengthening,
        every,
        languages,
        checks,
        succeeding,
        of_claims,
        telling,
    )


@cache
def unspaced(code: str) -> Unspaced:
    table = _tables()[code]
    verbs = "|".join(f"(?P<{kind}>{words})" for kind, words in table["verbs"].items())
    names = Unspaced.__struct_fields__[1:-1]
    patterns: dict[str, Any] = {name: re.compile(table.get(name, "(?!)")) for name in names}
    return Unspaced(re.compile(verbs), **patterns, verb_last="verb_last" in table)
