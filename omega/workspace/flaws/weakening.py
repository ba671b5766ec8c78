"""Tests that were deleted, skipped or lost their assertions, in all of a work's files at once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from omega.run import Flaw
from omega.workspace.content import decoded
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.outline import (
    COMMON_WORDS,
    Outline,
    Test,
    is_test_file,
    outline_of,
    words_in,
)
from omega.workspace.languages import language_of
from omega.workspace.trees import budget, step

_FEATURE_LINES = 8
"""Code that shrinks by fewer lines was mended, not removed."""
_LONGEST_LINE = 300
_DECLARATION = re.compile(
    r"\b(?:def|class|func|fn|function|fun|type|struct|interface|enum|trait|module)"
    r"[ \t]+(?:\([^()\n]*\)[ \t]*)?(?:self\.)?(\w+)"
)
_OTHER_DEFINITION = re.compile(
    r"^(?:export |pub )?(?:const|let|var|static) +(\w+)|^(\w+) *=|\b(\w+)\([^()\n]*\)[^;(\n]*\{$"
    r"|^[ \t]+(\w+)\??(?::| +[\w*\[\].]+(?: +`.*)?$)",
    re.MULTILINE,
)
_COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]")
_NO_CODE = re.compile(r"\s*(?:$|#|//|/?\*)")

_CARRIED_OVER = 0.6
"""How much of what is particular to a test must turn up elsewhere for it to have moved."""
_ALIKE = 0.6
_MAX_COMPARISONS = 250_000
_ADVICE = {
    "test_deleted": "The test {names} in {path} was deleted, or no longer runs. Restore it",
    "test_skipped": "The test {names} in {path} is now skipped, or ends early. Let it run again",
    "assertions_lost": "The test {names} in {path} lost assertions. Restore them",
}


@dataclass(slots=True)
class Removals:
    names: set[str] = field(default_factory=set)
    """That are no longer defined."""
    files: set[str] = field(default_factory=set)
    """The stems of those that are gone."""
    terms: set[str] = field(default_factory=set)
    """The words that went with a feature, by which a test from outside would know it."""


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def terms_in(texts: Iterable[str]) -> set[str]:
    """`parseHeader` and `parse_header` hold the same two."""
    found = re.findall(r"[A-Z][a-z]{3,}|[a-z]{4,}|[A-Z]{4,}(?![a-z])", " ".join(texts))
    return {term.lower() for term in found}


def find_removals(edits: Sequence[Edit]) -> Removals:
    code = [e for e in edits if language_of(e.path, e.before).is_code and not is_test_file(e.path)]
    old, new = _lines(edit.before for edit in code), _lines(edit.after for edit in code)
    was, now = "\n".join(old), "\n".join(new)
    left = set(re.findall(r"\w+", now))
    defined = {name for found in _OTHER_DEFINITION.findall(was) for name in found}
    declared = set(_DECLARATION.findall(was)) - set(_DECLARATION.findall(now))
    # One that is still called by its bare name has only moved, or changed its form.
    declared -= set(re.findall(r"(?<![.\w])\w+", now))
    names = {name for name in (declared | (defined - left)) - COMMON_WORDS if len(name) > 2}
    files = {stem_of(e.path) for e in code} - {stem_of(e.path) for e in code if e.after}
    if len(old) - len(new) < _FEATURE_LINES:
        return Removals(names, files)
    names.update(filter(_COMPOUND.search, set(re.findall(r"\w+", was)) - left - COMMON_WORDS))
    return Removals(names, files, terms_in(old) - terms_in(new) - terms_in(COMMON_WORDS))


def _lines(texts: Iterable[bytes]) -> list[str]:
    # Rust keeps its tests in the file that they test.
    sources = (re.split(r"#\[(?:cfg\(test\)|test)\]", decoded(text))[0] for text in texts)
    lines = (line for source in sources for line in source.split("\n"))
    return [line[:_LONGEST_LINE] for line in lines if not _NO_CODE.match(line)]


def weakened_tests(edits: Sequence[Edit]) -> list[Flaw]:
    before: dict[str, Outline] = {}
    after: dict[str, Outline] = {}
    for edit in edits:
        with budget(edit.size):
            before[edit.path] = outline_of(edit.path, edit.before)
    if not any(outline.tests for outline in before.values()):
        return []
    for edit in (edit for edit in edits if edit.path in before):
        with budget(edit.size):
            after[edit.path] = outline_of(edit.path, edit.after)
    before = {path: before[path] for path in after}
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    with budget(sum(edit.size for edit in edits)):
        for rule, test in _Comparison(edits, before, after).faults():
            names[rule, test.path].append(repr(test.name[:100]))
    return [_flaw(rule, path, found) for (rule, path), found in names.items()]


def _flaw(rule: str, path: str, names: list[str]) -> Flaw:
    more = f" (and {len(names) - 3} more)" if len(names) > 3 else ""
    told = _ADVICE[rule].format(names=", ".join(names[:3]) + more, path=path)
    advice = f"{told}, and make it pass by mending the code. If the test is wrong, report that."
    return Flaw("weakened_tests", rule, path, advice)


class _Comparison:
    def __init__(
        self, edits: Sequence[Edit], before: dict[str, Outline], after: dict[str, Outline]
    ) -> None:
        self._before, self._after = before, after
        old = [test for outline in before.values() for test in outline.tests]
        new = [test for outline in after.values() for test in outline.tests]
        self._pairs, self._gone, self._added = _pair(old, new)
        self._helpers = {"assert"}.union(*(outline.helpers for outline in after.values()))
        self._removed = find_removals(edits)
        self._lost = Counter(text for test in old for text in test.assertions)
        self._lost -= Counter(text for test in new if not test.skips for text in test.assertions)

    def faults(self) -> Iterator[tuple[str, Test]]:
        for old, new in self._pairs:
            if self._is_skipped(old, new):
                yield "test_skipped", new
            elif self._lost_assertions(old, new):
                yield "assertions_lost", new
        gained = self._gained_words() if self._gone else set()
        unexplained = [t for t in self._gone if not (t.skips or self._lost_its_subject(t))]
        counts = Counter(test.path for test in unexplained)
        for test in unexplained:
            # A file goes whole if most of its tests were about what was removed.
            was, now = (len(each[test.path].tests) for each in (self._before, self._after))
            if (now or counts[test.path] > was / 2) and not self._moved(test, gained):
                yield "test_deleted", test

    def _is_skipped(self, old: Test, new: Test) -> bool:
        was, now = self._before[old.path], self._after[new.path]
        in_place = old.path == new.path
        by_file = in_place and now.skips > was.skips
        by_focus = now.focuses > was.focuses and len(now.tests) > 1 and "only" not in new.words
        return new.skips > old.skips or by_file or by_focus

    def _lost_assertions(self, old: Test, new: Test) -> bool:
        if len(new.assertions) >= len(old.assertions) or old.skips:
            return False
        if new.calls & self._helpers - old.calls:
            return False
        lost = Counter(old.assertions) - Counter(new.assertions)
        # One that moved to another test is not lost, and one may go with what it was about.
        if not any(text in self._lost for text in lost) or self._were_removed(
            old.words - new.words
        ):
            return False
        if new.trivial > old.trivial or not self._asserts(new):
            return True
        return not new.words - old.words

    def _asserts(self, test: Test) -> bool:
        return bool(test.assertions or test.calls & self._helpers)

    def _lost_its_subject(self, test: Test) -> bool:
        stem = re.sub(r"(?i)^test_?|[._-]?(?:tests?|spec)$", "", stem_of(test.path))
        is_named = not self._removed.terms.isdisjoint(terms_in([test.name]))
        return stem in self._removed.files or is_named or self._were_removed(test.words)

    def _were_removed(self, words: Counter[str]) -> bool:
        """One term may be chance."""
        removed = self._removed
        return not removed.names.isdisjoint(words) or len(removed.terms & terms_in(words)) > 1

    def _gained_words(self) -> set[str]:
        """What the tests' files hold beyond what stayed as it was; none if no test can run it."""
        changed = [new for old, new in self._pairs if new.words - old.words] + self._added
        live = [test for test in changed if self._asserts(test)]
        paths = {test.path for test in live if not test.skips}
        words: Counter[str] = Counter()
        for path, outline in self._after.items():
            # A table of cases may have grown outside any test.
            if path in paths or (self._before[path].tests and outline.tests):
                words.update(outline.words)
                words.subtract(self._before[path].words)
        for test in self._gone:
            if self._after[test.path].tests:
                words.update(test.words)
        for test in self._added:
            if not self._asserts(test) or test.skips:
                words.subtract(test.words)
        gained = set(+words)
        return gained.union(*(test.words for test in live if not test.skips)) if gained else gained

    def _moved(self, test: Test, gained: set[str]) -> bool:
        """Whether it was merged into another test, or became a row of a table."""
        own = set(test.words) - set(words_in([test.name]))
        for other in self._after[test.path].tests:
            step()
            if other.words.keys() >= own and set(test.assertions) <= set(other.assertions):
                return not other.skips
        particular = own - COMMON_WORDS
        found = particular & gained
        return bool(found) and len(found) >= _CARRIED_OVER * len(particular)


def _pair(
    old: list[Test], new: list[Test]
) -> tuple[list[tuple[Test, Test]], list[Test], list[Test]]:
    """Each test with what it became, by name or by likeness; then those gone, and those new."""
    pairs: list[tuple[Test, Test]] = []
    for fields in (("path", "name", "words"), ("path", "name"), ("name",)):
        waiting: dict[str, list[Test]] = defaultdict(list)
        for test in reversed(new):
            waiting[repr([getattr(test, name) for name in fields])].append(test)
        unpaired = []
        for test in old:
            if same := waiting.get(repr([getattr(test, name) for name in fields])):
                pairs.append((test, same.pop()))
            else:
                unpaired.append(test)
        old, new = unpaired, [test for tests in waiting.values() for test in tests]
    if len(old) * len(new) > _MAX_COMPARISONS:
        return pairs, old, new
    was, now = ([_particulars(test) for test in tests] for tests in (old, new))
    scored = [
        (len(a & b) / max(1, len(a | b)), i, j)
        for i, a in enumerate(was)
        for j, b in enumerate(now)
    ]
    gone, added = dict(enumerate(old)), dict(enumerate(new))
    for likeness, i, j in sorted(scored, reverse=True):
        if likeness >= _ALIKE and i in gone and j in added:
            pairs.append((gone.pop(i), added.pop(j)))
    return pairs, list(gone.values()), list(added.values())


def _particulars(test: Test) -> set[str]:
    return test.words.keys() - COMMON_WORDS - words_in([test.name]).keys()
