"""What a request orders replaced or removed everywhere, and is still there.

The request only supplies candidates. The one that it means is the one that the work took out.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatch

from omega.run import Flaw
from omega.workspace.content import decoded, pieces_of
from omega.workspace.flaws.edit import Edit
from omega.workspace.languages import language_of

_QUOTED = re.compile(r"`([^`\n]{2,80})`|(?<!\w)[\"'“‘«「]([^\"'”’»」\n]{2,80})[\"'”’»」](?!\w)")
_TOKEN = re.compile(r"[@$#*]?[A-Za-z0-9_.][A-Za-z0-9_.:/@*-]*!?\(?")
_IS_CODE = re.compile(r"[_(@$!]|\w[.:]+[\w/]|[a-z][A-Z]|^[A-Z]{3,}$").search
_HISTORY = re.compile(
    r"(?i)(?:^|/)(?:change(?:log|s)|history|news|release|migrations?/|dist/|build/|target/|\.git)|lock\b"
)
_DEFINES = r"\b(?:def|fn|func|function|fun|class|void|int|const)[ \t]+(?:\([^()\n]*\) )?"
_MAX_REQUEST = 400
"""A longer one orders several things, and "everywhere" may belong to another of them."""


def leftovers(
    request: str, edits: Sequence[Edit], files: Collection[str], read: Callable[[str], bytes]
) -> list[Flaw]:
    if len(request) > _MAX_REQUEST:
        return []
    quoted = [a or b for a, b in _QUOTED.findall(request)]
    tokens = [token.rstrip(".:-") for token in _TOKEN.findall(request)]
    words = list(dict.fromkeys(w.removesuffix(")") for w in quoted + tokens if len(w) > 1))
    kept = [edit for edit in edits if edit.before and edit.after]
    change = {word: sum(_change(word, edit) for edit in kept) for word in words}
    gained = [word for word in words if change[word] > 0]
    for word in sorted((word for word in words if change[word] < 0), key=len, reverse=True):
        if _was_the_work(word, gained, kept, is_literal=word in quoted or bool(_IS_CODE(word))):
            done = [edit for edit in kept if _change(word, edit) < 0]
            scope = _scope([w for w in words if w != word], [e.path for e in done], files)
            return list(_find(word, gained, done, scope, edits, read))
    return []


def _was_the_work(
    word: str, gained: Sequence[str], edits: Sequence[Edit], *, is_literal: bool
) -> bool:
    """A word may go by chance. Not so a literal on many of the lines that went, nor a plain word
    that gave way to another of the request's."""
    pattern = _pattern(word)
    old, new = (
        {line.strip() for edit in edits for line in decoded(getattr(edit, side)).split("\n")}
        for side in ("before", "after")
    )
    lines = [line for line in old - new if pattern.search(line)]
    if not is_literal:
        lines = [x for x in lines if any(x.replace(word, other) in new for other in gained)]
    return bool(lines) and 3 * len(lines) >= len(old - new)


def _pattern(word: str) -> re.Pattern[str]:
    """`print(` is not in `pprint(` or `page.print(`, but `fetch_all` is in `db.fetch_all`."""
    start = r"(?<![\w.])" if word.endswith("(") else r"(?<!\w)" if word[0].isalnum() else ""
    return re.compile(start + re.escape(word) + (r"(?!\w)" if word[-1].isalnum() else ""))


def _change(word: str, edit: Edit) -> int:
    find = _pattern(word).findall
    return len(find(decoded(edit.after))) - len(find(decoded(edit.before)))


def _scope(words: Sequence[str], done: Sequence[str], files: Collection[str]) -> list[str]:
    """A named place where the work changed nothing may be an exception, and is left out."""
    places = [word.removeprefix("./").strip("/") for word in words]

    def holds(place: str, path: str) -> bool:
        if "*" in place:
            return fnmatch(path, place) or fnmatch(path, f"*/{place}")
        return f"/{place}/" in f"/{path}/" or f"/{place.lower()}." in f"/{path.lower()}"

    named = [place for place in places if any(holds(place, path) for path in done)]
    spared = [place for place in places if place not in named]
    return [
        path
        for path in sorted(files)
        if (not named or any(holds(place, path) for place in named))
        and not (_HISTORY.search(path) or any(holds(place, path) for place in spared))
    ]


def _find(
    word: str,
    gained: Sequence[str],
    done: Sequence[Edit],
    scope: Sequence[str],
    edits: Sequence[Edit],
    read: Callable[[str], bytes],
) -> Iterator[Flaw]:
    """It counts only in the kinds of file and of text where the work itself took it out."""
    pattern = _pattern(word)
    languages = {language_of(edit.path).lexer for edit in done}
    kinds = {
        kind
        for edit in done
        for kind in ("code", "string", "comment")
        if len(pattern.findall(_only({kind}, edit.path, edit.before)))
        > len(pattern.findall(_only({kind}, edit.path, edit.after)))
    }
    # The old name may stay defined, and the new one may be built on it.
    names = "|".join(re.escape(w.rstrip("(").rpartition(".")[2]) for w in [word, *gained])
    defines = re.compile(rf"{_DEFINES}(?:{names})\b").search
    edited = {edit.path: edit for edit in edits}
    for path in scope:
        if language_of(path).lexer not in languages or Edit(path, b"", b"").is_sample:
            continue
        text = read(path)
        if word.encode() not in text or ((word.endswith("(") or gained) and defines(decoded(text))):
            continue
        old = set(decoded(edited[path].before if path in edited else text).split("\n"))
        lines = zip(decoded(text).split("\n"), _only(kinds, path, text).split("\n"), strict=False)
        for number, (line, part) in enumerate(lines, 1):
            is_new_form = any(word in other and other in line for other in gained)
            if line in old and pattern.search(part) and not is_new_form:
                advice = f"`{word}` is still in {path}, on line {number}. Change every occurrence."
                yield Flaw("leftover", "occurrence_left", path, advice)
                break


def _only(kinds: Collection[str], path: str, text: bytes) -> str:
    """The text on the same lines, with only its code, strings or comments."""
    if not language_of(path).is_code or not kinds:
        return decoded(text)
    pieces = pieces_of(path, text)
    return "".join(
        value if kind in kinds else " " + "\n" * value.count("\n") for kind, value in pieces
    )
