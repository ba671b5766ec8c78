"""How two states of a file differ: by their texts where those are kept, and else by hashes."""

from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from omega.workspace import content, content_v1
from omega.workspace.marks import Mark, digest
from omega.workspace.texts import Texts

Difference = Literal["created", "modified", "deleted", "emptied", "cosmetic", "unchanged"]
REAL: frozenset[Difference] = frozenset({"created", "modified", "deleted"})


def with_code(path: str, mark: Mark, text: bytes | None) -> Mark:
    """A target's mark, which can tell a comment from an edit even if its text is lost."""
    reduced = None if text is None else content.reduce(path, text)
    if reduced is None:
        return mark
    return replace(mark, code=digest(reduced.encode(errors="surrogateescape")))


@dataclass(frozen=True, slots=True)
class Comparer:
    texts: Texts
    version: int
    """Of the baseline, which says what a target's `code` is the hash of."""

    def compare(
        self,
        path: str,
        before: Mark | None,
        after: Mark | None,
        *,
        comments_count: bool,
        text: bytes | None = None,
    ) -> Difference:
        """`text` is given for a target, and is what `after` was made from."""
        if after is None:
            return "unchanged" if before is None else "deleted"
        if before is not None and before.content == after.content:
            return "unchanged"
        same, blank = (before.text if before else "") == after.text, not after.text
        # Lexing is slow, and words that differ are a change wherever comments count.
        if not blank and (same or not comments_count):
            new = self.texts.of(after) if text is None else text
            if new is not None:
                exact = self._say_the_same(path, before, new, is_target=text is not None)
                same = same if exact is None else exact
                blank = not comments_count and content.reduce(path, new) == ""
        if same:
            return "cosmetic"
        if blank:
            return "emptied"
        return "created" if before is None else "modified"

    def _say_the_same(
        self, path: str, before: Mark | None, new: bytes, *, is_target: bool
    ) -> bool | None:
        if (old := self.texts.of(before)) is not None:
            return content.say_the_same(path, old, new)
        if before is None or before.code is None or not is_target:
            return None
        if self.version > 1:
            code = with_code(path, Mark("", ""), new).code
            return None if code is None else code == before.code
        # That version's lexer missed some comments, which must not pass for an edit now.
        pieces = content.pieces_of(path, new)
        bare = "".join("\n" * v.count("\n") if kind == "comment" else v for kind, v in pieces)
        forms = (new, bare.encode(errors="surrogateescape"))
        return any(digest(content_v1.without_comments(path, f)) == before.code for f in forms)
