"""Finds the episodes most like a task, through an inverted index of bounded size."""

import re
import unicodedata
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import sqrt

import numpy as np

from omega.memory.episode import Episode, Recalled

_STEM = 5
_MOST = 64
# Thai, Lao, Burmese, Khmer, kana and Han leave no space between words; Hangul joins its endings on.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
)
_FILLERS = """
    a an and are as at be by can do for from i in is it me my of on or our please that the this
    to we what which with you your al con de del el en es favor la las lo los para por que se un
    una y в во для до же за и из к как на не но о от по пожалуйста с у что это
"""
_IS_FILLER = frozenset(_FILLERS.split()).__contains__

CAPACITY = 100_000
_SHELVES = 10
_CANDIDATES = 24
_RELEVANT = 0.3
_SAME_ERROR = 0.15
_NEAR_DUPLICATE = 0.8

Twins = dict[str, Episode]
"""Episodes with the same features, error and ending, by obligation."""


def features(text: str) -> frozenset[str]:
    """Word stems, or pairs of characters where words are not spaced. Numbers are left out."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    found: set[str] = set()
    for chunk in folded.split():
        found.update(_of_chunk(chunk[:200]))
        if len(found) >= _MOST:
            break
    return frozenset(found)


@lru_cache(maxsize=8192)
def _of_chunk(chunk: str) -> tuple[str, ...]:
    # Not `\w`, which would cut Hindi and Thai words at each vowel sign.
    letters = "".join(c if unicodedata.category(c)[0] in "LM" else " " for c in chunk)
    return tuple(feature for word in letters.split() for feature in _of_word(word))


def _of_word(word: str) -> Iterator[str]:
    for index, part in enumerate(_UNSPACED.split(word)):
        if index % 2:
            yield from (part[start : start + 2] for start in range(max(len(part) - 1, 1)))
        elif part and not _IS_FILLER(part):
            yield part[:_STEM]


def cues(task: str, targets: Iterable[str] = (), keys: Iterable[str] = ()) -> frozenset[str]:
    return features(task).union([f"/{path}" for path in targets], [f":{key}" for key in keys])


def cues_of(episode: Episode) -> frozenset[str]:
    return cues(episode.task, episode.targets, episode.keys)


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / sqrt(len(one) * len(other)) if one and other else 0.0


class _Shelf:
    def __init__(self) -> None:
        self.added = 0
        self.by_obligation: dict[str, Twins] = {}
        self._by_content: dict[int, Twins] = {}
        self._twins: list[Twins] = []
        self._sizes = array("i")
        self._postings: dict[str, dict[str, array[int]]] = {}

    def add(self, episode: Episode) -> None:
        found = cues_of(episode)
        content = hash((episode.agent, found, episode.error, episode.ending))
        twins = self._by_content.get(content)
        if twins is None:
            twins = self._by_content[content] = {}
            postings = self._postings.setdefault(episode.agent, {})
            for cue in found:
                if cue not in postings:
                    postings[cue] = array("i")
                postings[cue].append(len(self._twins))
            self._twins.append(twins)
            self._sizes.append(len(found) or 1)
        twins[episode.obligation] = episode
        self.by_obligation[episode.obligation] = twins
        self.added += 1

    def closest(self, agent: str, wanted: frozenset[str]) -> Iterator[tuple[float, Twins]]:
        postings = self._postings.get(agent, {})
        hits = b"".join([postings[cue].tobytes() for cue in wanted if cue in postings])
        if not hits:
            return
        shared = np.bincount(np.frombuffer(hits, np.intc), minlength=len(self._sizes))
        scores = shared / np.sqrt(np.array(self._sizes) * len(wanted))
        relevant = np.flatnonzero(scores >= _RELEVANT)[::-1]
        found = 0
        for index in relevant[np.argsort(-scores[relevant], kind="stable")]:
            if twins := self._twins[index]:
                yield float(scores[index]), twins
                if (found := found + 1) == _CANDIDATES:
                    return


class Recall:
    """Holds the latest `capacity` episodes or a few more. The oldest leave a shelf at a time."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._shelf_size = max(capacity // _SHELVES, 1)
        self._shelves = deque([_Shelf()], maxlen=_SHELVES + 1)

    def __len__(self) -> int:
        return sum(len(shelf.by_obligation) for shelf in self._shelves)

    def add(self, episode: Episode) -> None:
        """It replaces what was known of the same obligation."""
        name, newest = episode.obligation, self._shelves[-1]
        if name in newest.by_obligation and newest.by_obligation[name][name] == episode:
            return
        self.forget(name)
        if newest.added >= self._shelf_size:
            self._shelves.append(_Shelf())
        self._shelves[-1].add(episode)

    def forget(self, obligation: str) -> None:
        for shelf in self._shelves:
            if twins := shelf.by_obligation.pop(obligation, None):
                del twins[obligation]

    def search(
        self,
        agent: str,
        wanted: frozenset[str],
        *,
        error: str | None = None,
        but: str | None = None,
        limit: int = 3,
    ) -> list[Recalled]:
        """The best first, near-duplicates merged. `but` names an obligation to leave out."""
        candidates = []
        for shelf in self._shelves:
            for score, twins in shelf.closest(agent, wanted):
                others = (e for e in reversed(twins.values()) if e.obligation != but)
                if episode := next(others, None):
                    score += _SAME_ERROR * (episode.error == error)
                    candidates.append(
                        Recalled(episode, len(twins) - (but in twins), round(score, 3))
                    )
        candidates.sort(key=lambda found: (found.score, found.episode.at), reverse=True)
        return _merged(candidates, limit)


def _merged(candidates: list[Recalled], limit: int) -> list[Recalled]:
    kept: list[tuple[Recalled, frozenset[str]]] = []
    for found in candidates:
        episode, its_cues = found.episode, cues_of(found.episode)
        for first, first_cues in kept:
            is_alike = (first.episode.error, first.episode.ending) == (
                episode.error,
                episode.ending,
            )
            if is_alike and likeness(its_cues, first_cues) >= _NEAR_DUPLICATE:
                first.times += found.times
                break
        else:
            if len(kept) < limit:
                kept.append((found, its_cues))
    return [found for found, _ in kept]
