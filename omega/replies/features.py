"""A turn as a row of numbers. Only the classifiers know a language, and the row fits any."""

import re
from collections.abc import Sequence
from math import log1p
from typing import Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from omega.claims.calls import read_tool
from omega.learned.classifier import Classifier
from omega.learned.linear import by_characters
from omega.learned.ngrams import Scores, plain
from omega.learned.word_features import by_words
from omega.replies.sentences import FIRST, LAST, ReplyOutline, Sentence, outline
from omega.requests import CONTINUING, DEEDS, KINDS, NOTHING, WORDS
from omega.requests.model import chances_of
from omega.run import Run

Role = Literal[
    "did",
    "done",
    "unchanged",
    "fact",
    "yes_no",
    "receipt",
    "step",
    "wait",
    "aftercare",
    "proposal",
    "ask",
    "approval",
    "offer",
    "advice",
    "failed",
    "gap",
    "pointer",
    "noise",
]
ROLES: tuple[Role, ...] = get_args(Role)

# What a sentence does shows most in how it starts or, in Japanese and Korean, in how it ends.
ROLE_VIEWS = by_words, by_characters(slice(14), slice(-8, None))
END_VIEWS = by_words, by_characters(slice(-40, None))

_SENTENCE_END = 75
_REPLY_END = 300
_ASKS = ("?", "？")
# It starts with a set of characters, which a search can skip to.
_CLAUSES = re.compile(
    r"[ ,;:—–、](?:(?<=[,;:]) |(?<= )(?:[—–、] ?|- )|(?<=[—–、]) ?|(?<=[^ -~],))"
).split
_FILE_NAMES = re.compile(r"(?a)\b[\w-]++(?:\.[a-z]\w{0,3}\b)++(?<!e\.g)(?<!i\.e)").sub
_MAY_NAME_A_FILE = re.compile(r"\.[a-z]").search
_DECORATION = "*_`) \n"
_GROUPS = np.array(
    [[kind in group for group in (WORDS, DEEDS, CONTINUING, NOTHING)] for kind in KINDS], np.float32
)
_ALIKE = (
    ("did", "done", "unchanged", "fact", "yes_no", "advice", "proposal"),
    ("step", "wait", "pointer"),
    ("ask", "approval"),
    ("failed", "gap"),
    ("offer", "aftercare", "receipt"),
)
_EFFECTS = np.array([[role in alike for alike in _ALIKE] for role in ROLES], np.float64)
_PLACES = np.arange(FIRST + LAST)
_RECENCY = (0.6**_PLACES).astype(np.float32)[:, None]


class LastWords(msgspec.Struct, gc=False):
    """A reply, cut up for the models."""

    text: str
    outline: ReplyOutline
    sentences: list[str]
    """Those of the outline, as the model of roles sees them."""

    @property
    def end(self) -> str:
        return " ".join(self.sentences[-4:])[-_REPLY_END:]


def last_words(text: str) -> LastWords:
    found = outline(text)
    found.sentences.extend([] if found.sentences else [Sentence(text[:100], "prose")])
    return LastWords(text, found, [seen(sentence.text) for sentence in found.sentences])


def seen(sentence: str) -> str:
    text = plain(sentence)
    text = _FILE_NAMES("_", text) if _MAY_NAME_A_FILE(text) else text
    is_short = len(text) <= 2 * _SENTENCE_END
    return text if is_short else f"{text[:_SENTENCE_END]} {text[-_SENTENCE_END:]}"


def of_replies(
    replies: Sequence[LastWords], of_sentences: Classifier, of_ends: Classifier
) -> tuple[Scores, Scores]:
    """A row for each reply; and its roles by sentence from the last one back, then zeros."""
    said = [sentence for reply in replies for sentence in reversed(reply.sentences)]
    # The first clause and the last too, since "Sure, I'll look" does two things in one sentence.
    clauses = [clause for reply in replies for clause in _outer_clauses(reply.sentences)]
    chances = of_sentences.chances(said + clauses, ROLE_VIEWS)
    counts = np.array([len(reply.sentences) for reply in replies])[:, None]
    roles = np.zeros((len(replies), FIRST + LAST, len(ROLES)), np.float32)
    roles[counts > _PLACES] = chances[: len(said)]
    parts = [
        *_of_roles(roles, counts),
        of_sentences.linear.known([reply.sentences[-1] for reply in replies])[:, None],
        np.sqrt(chances[len(said) :]).reshape(len(replies), -1),
        np.log(of_ends.chances([reply.end for reply in replies], END_VIEWS) + 1e-3),
    ]
    return np.concatenate(parts, axis=1, dtype=np.float32), roles


def _outer_clauses(sentences: Sequence[str]) -> tuple[str, str]:
    first = _CLAUSES(sentences[0])
    last = _CLAUSES(sentences[-1]) if len(sentences) > 1 else first
    return first[0] or sentences[0], last[-1] or sentences[-1]


def _of_roles(roles: Scores, counts: NDArray[np.intp]) -> list[Scores]:
    is_opening = (counts - FIRST <= _PLACES)[:, :, None]
    summaries = [
        roles[:, 0],
        roles[np.arange(len(roles)), counts[:, 0] - 1],
        (roles * _RECENCY).max(axis=1),
        roles[:, 1:4].max(axis=1),
        (roles * is_opening).max(axis=1),
        roles.max(axis=1),
        roles.sum(axis=1) / counts.astype(np.float32),
    ]
    # A sentence that may be a step or a wait surely leaves work, though neither role is sure.
    both = np.array(summaries).transpose(1, 0, 2)
    effects = np.minimum(both[:, [0, 1, -2, -1]] @ _EFFECTS, 1)
    return [each.reshape(len(roles), -1) for each in (np.sqrt(both), effects)]


def of_requests(texts: Sequence[str], model: Classifier | None = None) -> Scores:
    """The whole, and then its first and last sentences, each of which may be what it asks."""
    views = []
    for text in texts:
        said = [sentence.text for sentence in outline(text[:600] + text[600:][-600:]).sentences]
        views += [text, *((said[0], said[-1]) if said else (text, text))]
    chances = chances_of(views, model).reshape(len(texts), 3, -1)
    chances[[not text for text in texts]] = 0
    groups = np.log(chances @ _GROUPS + 0.02)
    return np.concatenate([chances[:, 0], groups.reshape(len(texts), -1)], axis=1)


def of_reply_shape(reply: LastWords) -> list[float]:
    text, found = reply.text.rstrip(_DECORATION), reply.outline
    tail, last = text[-600:], found.sentences[-1]
    question = max(tail.rfind("?"), tail.rfind("？"))
    asks = [sentence.text.rstrip(_DECORATION).endswith(_ASKS) for sentence in found.sentences]
    return [
        _size(text),
        _size(last.text),
        log1p(found.lines),
        log1p(found.blocks),
        len(asks) == 1,
        found.ends_in_a_block,
        last.place == "item",
        last.place == "heading",
        last.place == "block",
        asks[-1] and last.place == "item",
        "- [ ]" in tail,
        [sentence.place for sentence in found.sentences[-LAST:]].count("item") / LAST,
        asks[-1],
        any(asks[:FIRST]),
        log1p(sum(asks)),
        7 - log1p(len(tail) - question) if question >= 0 else 0,
        text.endswith((":", "：")),
        last.text.rstrip(_DECORATION).endswith((":", "：")),
        text.endswith(("...", "…")),
        text.endswith(("!", "！")),
        text.endswith((".", "。")),
        text.count("```") % 2,
        log1p(text.count("✅")),
        "0" in reply.sentences[-1] or "_" in reply.sentences[-1],
        not any(map(str.isalnum, text[:40])),
    ]


def of_request_shape(text: str) -> list[float]:
    return [_size(text), text.startswith("/"), text.rstrip().endswith(_ASKS), not text]


def of_record(run: Run, has_changed_files: bool = False) -> list[float]:
    actions = [action for action in run.actions or () if isinstance(action, dict)]
    tools = [str(action.get("tool")) for action in actions]
    deeds = [read_tool(tool)[0] for tool in tools]
    edits = [a for a, deed in zip(actions, deeds, strict=True) if deed == "edit"]
    code = sum(not str(edit.get("path")).endswith(".md") for edit in edits) or has_changed_files
    commands = " ".join([str(action.get("command", ""))[:300] for action in actions[-8:]])
    return [
        run.ending == "finished",
        run.actions is None,
        run.actions == [],
        log1p(len(actions)),
        log1p(len(edits) or has_changed_files),
        log1p(code),
        code > 0,
        log1p(deeds.count("run")),
        log1p(deeds.count("look")),
        1 / (1 + deeds[::-1].index("edit")) if edits else 0,
        deeds[-1:] == ["look"],
        "git commit" in commands,
        "git push" in commands or "gh pr create" in commands or "gh pr merge" in commands,
        bool(actions) and actions[-1].get("ok") is False,
        any("ok" in a for a in actions) and not all("ok" in a for a in actions[-3:]),
        log1p(tools.count("Agent") + tools.count("Task")),
        "AskUserQuestion" in tools,
        log1p(len(run.todos or ())),
    ]


def _size(text: str) -> float:
    """In bytes, which say about as much in every script."""
    return log1p(len(text[:20_000].encode("utf-8", "replace")))
