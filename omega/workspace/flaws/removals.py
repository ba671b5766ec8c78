"""What a work took out of the code under test. A test may go with what it was about."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from omega.workspace.content import decoded
from omega.workspace.flaws.edit import Edit
from omega.workspace.flaws.outline import COMMON_WORDS, is_test_file
from omega.workspace.languages import language_of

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
