"""Learns to read a request's limits and permissions, from written clauses and real requests.

In `written/terms/`, a line `# TAG ...` gives the tags of the clauses under it, and `# -` gives
none. `{a|b}` is either, and `@` with a letter from ROLES or BRANCHES is a path or a branch.
"""

import random
import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple, get_args

import numpy as np

from omega.learned.linear import LinearModel
from omega.learned.ngrams import sigmoid, softmax
from omega.terms import Permit
from omega.terms.clauses import PATH, around_paths, around_words, as_seen, read_clauses
from omega.terms.reading import VIEWS
from training.linear import Dataset, fit_linear_model, save_linear_model
from training.transcripts import HERE, RealTurn, read_table
from training.writing import spellings

LIMITS = ("no_changes", "no_code", "no_tests", "no_others", "no_commit", "no_push", "branch")
ORDERS = ("edit", "add", "commit", "push", "hedge", "lost_content", "write_tests")
LABELS = tuple(dict.fromkeys((*LIMITS, *ORDERS, "everywhere", *get_args(Permit))))
ROLES = {"w": "written", "d": "deleted", "n": "forbidden", "o": "only", "p": "mentioned"}
BRANCHES = {"b": "on", "x": "off", "r": "none"}

_SLOT = re.compile(r"@([wdnopbxrc])")
_BRANCH_NAMES = [
    "main",
    "master",
    "develop",
    "dev",
    "staging",
    "release",
    "hotfix",
    "wip",
    "next",
    "trunk",
    "cleanup",
]
_PARTS = [
    "fix",
    "feat",
    "login",
    "api",
    "cache",
    "docs",
    "v2",
    "new",
    "ui",
    "retry",
    "search",
    "bug",
    "42",
    "update",
    "export",
    "tmp",
]
_CODE = ("`x`", "`x`", "foo", "old_name", "getuser", "console.log", "assert", "http")
_REAL_WEIGHT = 0.7
_HARD, _EASY = 6000, 6000


class Written(NamedTuple):
    text: str
    """With its slots still in it."""
    tags: frozenset[str]


def digest(clause: str) -> str:
    """Names a real clause in `terms.tsv`, which holds none of its text."""
    return blake2b(clause.encode(errors="replace"), digest_size=6).hexdigest()


def _written(rng: random.Random) -> Iterator[Written]:
    for file in sorted((HERE / "written" / "terms").glob("*.txt")):
        own: list[Written] = []
        tags: frozenset[str] = frozenset()
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.startswith("# "):
                tags = frozenset(line.split()[1:]) - {"-"}
            else:
                own += [Written(text, tags) for text in spellings(line, rng, 6)]
        openers = [each.text for each in own if "openers" in each.tags]
        own = [each for each in own if "openers" not in each.tags]
        orders = [each for each in own if each.tags & {"edit", "add"}]
        space = "" if file.stem in ("zh", "ja") else " "
        for each in own:
            yield each
            if rng.random() < 0.4:
                yield Written(rng.choice(openers) + space + each.text, each.tags)
            # People also run an order and its limit together, with no mark between them.
            if rng.random() < (0.4 if re.search("@[nob]", each.text) or each.tags else 0.1):
                order = rng.choice(orders)
                pair = [order.text, each.text][:: rng.choice((1, 1, -1))]
                yield Written(space.join(pair), order.tags | each.tags)


def _branch_name(rng: random.Random) -> str:
    if rng.random() < 0.3:
        return rng.choice(_BRANCH_NAMES)
    if rng.random() < 0.2:
        return "".join(rng.choices("abcdefghiklmnoprstuvw", k=rng.randint(4, 9)))
    return rng.choice("--/_").join(rng.sample(_PARTS, rng.choice((2, 2, 3))))


def _filled(text: str, rng: random.Random) -> str:
    def fill(slot: re.Match[str]) -> str:
        if slot[1] in BRANCHES:
            name = _branch_name(rng)
            return PATH if "/" in name else rng.choice((name, name, "`x`"))
        return PATH if slot[1] in ROLES else rng.choice(_CODE)

    return as_seen(_SLOT.sub(fill, text))


def _fit(
    examples: list[tuple[str, Iterable[str]]], labels: Iterable[str], rows: int, real: int = 0
) -> LinearModel:
    """The last `real` examples count for less, since some of their tags are guessed."""
    data, labels = Dataset([text for text, _ in examples], VIEWS), tuple(labels)
    tags = [set(own) for _, own in examples]
    weights = [1.0] * (len(examples) - real) + [_REAL_WEIGHT] * real
    return fit_linear_model(
        data, tags, labels, weights, exclusive=labels != LABELS, rows=rows, rate=1.5, passes=8
    )


def _scores(model: LinearModel, texts: list[str]) -> np.ndarray:
    return np.vstack(
        [model.scores(texts[at : at + 500], VIEWS) for at in range(0, len(texts), 500)]
    )


def _fit_clauses(
    written: list[Written], real: list[str], true: dict[str, set[str]], rng: random.Random
) -> LinearModel:
    """A real clause sets no limit unless it is labelled so. Its other tags are a first model's."""
    examples: list[tuple[str, Iterable[str]]] = [
        (_filled(text, rng), tags | {"branch"} if re.search("@[bx]", text) else tags)
        for text, tags in written
    ]
    # No word sets a limit by itself.
    limits = (text for text, tags in examples if set(tags) & set(LIMITS))
    words = {word for text in limits if " " in text for word in text.split() if word.isascii()}
    examples += [(word, {word} & set(ORDERS)) for word in sorted(words)]
    examples += [(filler, ()) for filler in ("0", "_", PATH)] * 20
    count = len(examples)
    first = _fit(examples, LABELS, 65_521)
    if not real:
        return first
    shares = sigmoid(_scores(first, real))
    rare = [at for at, label in enumerate(LABELS) if label not in ORDERS]
    by_doubt = np.argsort(-shares[:, rare].max(axis=1), kind="stable").tolist()
    rest = by_doubt[_HARD:]
    for at in by_doubt[:_HARD] + rng.sample(rest, min(_EASY, len(rest))):
        guessed = {
            label
            for label, share in zip(LABELS, shares[at], strict=True)
            if label not in LIMITS and share > (0.4 if label in ORDERS else 0.97)
        }
        examples.append((real[at], guessed | true.get(digest(real[at]), set())))
    return _fit(examples, LABELS, 65_521, len(examples) - count)


def _fit_paths(
    written: list[Written], real: list[str], true: dict[str, set[str]], rng: random.Random
) -> LinearModel:
    examples: list[tuple[str, Iterable[str]]] = []
    for text, _ in written:
        slots = [slot for slot in _SLOT.findall(text) if slot != "c"]
        seen = _filled(re.sub("@[bxr]", "@p", text), rng)
        roles = [[ROLES.get(slot, "mentioned")] for slot in slots]
        examples += zip(around_paths(seen), roles, strict=True)
    count = len(examples)
    first = _fit(examples, ROLES.values(), 50_021)
    for clause in (clause for clause in real if PATH in clause):
        texts = around_paths(clause)
        labelled = true.get(digest(clause), set()) & set(ROLES.values())
        for text, shares in zip(texts, softmax(_scores(first, texts)), strict=True):
            role = first.labels[shares.argmax()]
            if labelled or role not in ("written", "deleted"):
                examples.append((text, labelled or ["mentioned"]))
    return _fit(examples, ROLES.values(), 50_021, len(examples) - count)


def _fit_branches(written: list[Written], rng: random.Random) -> LinearModel:
    examples: list[tuple[str, Iterable[str]]] = []
    for text, tags in written:
        slot = re.search("@([bxr])", text)
        for _ in range(3 if slot else "commit" in tags or "branch" in text):
            name = _branch_name(rng)
            raw = _SLOT.sub("a.py", re.sub("@[bxr]", name, text))
            examples += [
                (around, [BRANCHES[slot[1]] if slot and word == name else "none"])
                for word, around in around_words(raw)
            ]
    return _fit(examples, BRANCHES.values(), 25_013)


def train(turns: list[RealTurn]) -> None:
    rng = random.Random(0)
    written = list(_written(rng))
    real = sorted({clause.text for turn in turns for clause in read_clauses(turn.request)})
    true = {row["clause"]: set(row["tags"].split()) for row in read_table("terms.tsv")}
    save_linear_model("terms", _fit_clauses(written, real, true, rng))
    save_linear_model("terms_paths", _fit_paths(written, real, true, rng))
    save_linear_model("terms_branches", _fit_branches(written, rng))
