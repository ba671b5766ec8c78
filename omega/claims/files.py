"""Which files a sentence says were changed, as against those that it only mentions."""

import re
from collections.abc import Iterable, Sequence

from omega.claims.lexicon import Spaced

_EXTENSIONS = (
    r"py[ix]?|[cm]?[jt]sx?|json[lc5]?|ya?ml|toml|ini|cfg|conf|env|mdx?|rst|txt|[ct]sv|html?|s?css"
    r"|less|xml|sql|sh|bash|ps1|bat|go|mod|rs|rb|erb|java|kts?|swift|php|[ch](?:pp)?|cc|cs|lock|tf"
    r"|vue|svelte|astro|dart|lua|exs?|scala|gradle|properties|proto|ipynb|tex|svg|pdf|docx|xlsx|log"
    r"|prisma|graphql|example|nix|zig"
)
_FILE = re.compile(
    rf"((?!www\.)(?:[\w.~@\[\]-]*[/\\])*+"
    rf"(?:[\w.-]*[\w\]]\.(?:{_EXTENSIONS})|\.(?:env|\w+ignore|\w+rc)|Makefile|Dockerfile|Gemfile))"
    r"(?:[:#]L?\d[\d:L-]*)?"
).fullmatch
_PRODUCT = re.compile(r"(?i:node|next|nuxt|vue|react|three|d3|chart|express|nest|p5)\.js").fullmatch
_MAX_NAME = 200
_REACH = 30


def file_name(word: str) -> str | None:
    """The file that a word names, if it names one."""
    if len(word) > _MAX_NAME or not ("." in word or word.rstrip("`").endswith("file")):
        return None
    named = _FILE(word.strip("`"))
    return named[1] if named and not _PRODUCT(named[1]) else None


def changed_files(words: Sequence[str], kind: str, language: Spaced) -> tuple[str, ...]:
    """The files that a verb of this kind changes, among the words that it governs."""
    found: list[str] = []
    direct: list[str] = []  # "added a.log to .gitignore": not a.log after all
    state = "object"
    words = words[:_REACH]
    lowered = [*(word.lower() for word in words), "", "", ""]
    for at, word in enumerate(words):
        low, following = lowered[at], lowered[at + 1]
        if name := file_name(word):
            if state != "other" and following not in language.pointer:
                (direct if state == "object" else found).append(name)
        elif low in language.place or low in language.source:
            if kind != "edit" and low not in ("in", "under", "at"):
                direct = []
            if low == "to" and following.isalpha() and following not in language.transparent:
                if lowered[at + 2] not in ("in", "and"):
                    break  # "to use the helper in b.py"
            leads = kind == "remove" if low in language.source else low != "to" or kind != "edit"
            is_free = lowered[at - 1] not in language.pointer and not (found or direct)
            is_next = (
                lowered[at - 1] not in language.pointer and "and" in lowered[max(at - 4, 0) : at]
            )
            state = "place" if leads and (is_free or is_next) else "other"
        elif low in language.aside or word in "(;—–-→" or (word == ":" and at > 1):
            break
        elif low not in language.transparent and word not in ",:&":
            state = "other"
    return (*direct, *found)


def same_file(named: str, path: str) -> bool:
    """Whether one is the end of the other, as "cart.py" is of "src/cart.py"."""
    named, path = _plain(named), _plain(path)
    return named.endswith(path) or path.endswith(named)


def among(named: str, paths: Iterable[str]) -> bool:
    base = _plain(named).rpartition("/")[2]
    return any(base in path.lower() and same_file(named, path) for path in paths)


def _plain(path: str) -> str:
    return "/" + path.replace("\\", "/").lower().rpartition("../")[2].removeprefix("./").strip("/")
