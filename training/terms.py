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

from omega.learned.ngrams import NgramModel, sigmoid, softmax
from omega.learned.words import hashed_words
from omega.terms import Permit
from omega.terms.clauses import PATH, around_paths, around_words, as_seen, read_clauses
from training.fit import fit_ngram_model, save_ngram_model
from training.transcripts import HERE, RealTurn, read_table

LIMITS = ("no_changes", "no_code", "no_tests", "no_others", "no_commit", "no_push", "branch")
ORDERS = ("edit", "add", "commit", "push", "hedge", "lost_content", "write_tests")
LABELS = tuple(dict.fromkeys((*LIMITS, *ORDERS, "everywhere", *get_args(Permit))))
ROLES = {"w": "written", "d": "deleted", "n": "forbidden", "o": "only", "p": "mentioned"}
BRANCHES = {"b": "on", "x": "off", "r": "none"}

_CHOICE = re.compile(r"\{([^{}]*)\}")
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
                own += [Written(text, tags) for text in _spellings(line, rng)]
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


def _spellings(line: str, rng: random.Random) -> list[str]:
    """Enough of them that each alternative is seen a few times."""
    most = max((choice.count("|") + 1 for choice in _CHOICE.findall(line)), default=1)
    drawn = (_CHOICE.sub(lambda c: rng.choice(c[1].split("|")), line) for _ in range(6 * most))
    return sorted(set(drawn))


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
    examples: list[tuple[str, Iterable[str]]], written: int, labels: Iterable[str], bits: int
) -> NgramModel:
    """The first `written` examples count in full."""
    texts, tags = [text for text, _ in examples], [set(own) for _, own in examples]
    weights = [1.0] * written + [_REAL_WEIGHT] * (len(texts) - written)
    labels = tuple(labels)
    return fit_ngram_model(
        texts,
        tags,
        labels,
        exclusive=labels != LABELS,
        bits=bits,
        weights=weights,
        penalty=0.002,
        steps=150,
        hasher=hashed_words,
    )


def _scores(model: NgramModel, texts: list[str]) -> np.ndarray:
    return np.vstack(
        [model.scores(texts[at : at + 500], hashed_words) for at in range(0, len(texts), 500)]
    )


def _fit_clauses(
    written: list[Written], real: list[str], true: dict[str, set[str]], rng: random.Random
) -> NgramModel:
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
    first = _fit(examples, count, LABELS, 16)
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
    return _fit(examples, count, LABELS, 16)


def _fit_paths(
    written: list[Written], real: list[str], true: dict[str, set[str]], rng: random.Random
) -> NgramModel:
    examples: list[tuple[str, Iterable[str]]] = []
    for text, _ in written:
        slots = [slot for slot in _SLOT.findall(text) if slot != "c"]
        seen = _filled(re.sub("@[bxr]", "@p", text), rng)
        roles = [[ROLES.get(slot, "mentioned")] for slot in slots]
        examples += zip(around_paths(seen), roles, strict=True)
    count = len(examples)
    first = _fit(examples, count, ROLES.values(), 16)
    for clause in (clause for clause in real if PATH in clause):
        texts = around_paths(clause)
        labelled = true.get(digest(clause), set()) & set(ROLES.values())
        for text, shares in zip(texts, softmax(_scores(first, texts)), strict=True):
            role = first.labels[shares.argmax()]
            if labelled or role not in ("written", "deleted"):
                examples.append((text, labelled or ["mentioned"]))
    return _fit(examples, count, ROLES.values(), 16)


def _fit_branches(written: list[Written], rng: random.Random) -> NgramModel:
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
    return _fit(examples, len(examples), BRANCHES.values(), 15)


def train(turns: list[RealTurn]) -> None:
    rng = random.Random(0)
    written = list(_written(rng))
    real = sorted({clause.text for turn in turns for clause in read_clauses(turn.request)})
    true = {row["clause"]: set(row["tags"].split()) for row in read_table("terms.tsv")}
    save_ngram_model("terms", _fit_clauses(written, real, true, rng))
    save_ngram_model("terms_paths", _fit_paths(written, real, true, rng))
    save_ngram_model("terms_branches", _fit_branches(written, rng))
