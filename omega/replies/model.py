"""The learned model of how a turn ended. `training/reader.py` makes its weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise, starmap

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from omega.learned.classifier import Classifier, load_classifier
from omega.learned.network import load_network
from omega.learned.ngrams import Scores
from omega.learned.recent import Recent
from omega.replies import features
from omega.replies.features import ROLES, LastWords
from omega.run import Run

ENDINGS = ("answer", "partial", "ack", "question", "failed", "noise")
# The network's columns, in the order of `of_words` and then the record.
_SAID, _ASKED, _REPLY_SHAPE, _REQUEST_SHAPE, _RECORD = starmap(
    slice, pairwise(accumulate((0, 189, 34, 25, 4, 18)))
)


class Estimate(msgspec.Struct, gc=False):
    chances: dict[str, float]
    """Of each of `ENDINGS`."""
    sentences: list[str]
    by_role: Scores
    """A row for each sentence, with its chance of each of `ROLES`."""

    @property
    def roles(self) -> list[str]:
        return [ROLES[at] for at in self.by_role.argmax(axis=1).tolist()]

    def shows(self, *roles: str) -> float:
        """The chance of one of these roles, in the sentence that is likeliest to have it."""
        return float(self._of(roles).sum(axis=1).max())

    def is_all(self, *roles: str) -> bool:
        return bool(self._of(roles).sum(axis=1).min() > 0.5)

    def _of(self, roles: Sequence[str]) -> Scores:
        return self.by_role[:, [ROLES.index(role) for role in roles]]

    def clearest(self, roles: Sequence[str]) -> tuple[str, str]:
        """Which of these roles shows best, and in which sentence. The later ones count for more."""
        chances = self._of(roles)
        lateness = _lateness(len(chances))
        sentence, role = divmod(int((chances * lateness).argmax()), len(roles))
        return roles[role], self.sentences[sentence]


@cache
def _lateness(sentences: int) -> NDArray[np.float64]:
    return np.linspace(1, 0.7, sentences)[::-1, None]


def of_words(
    requests: Sequence[str], replies: Sequence[LastWords], models: Mapping[str, Classifier]
) -> tuple[Scores, Scores]:
    """A row for each turn, which lacks only its record; and the roles of its sentences."""
    said, roles = features.of_replies(replies, models["roles"], models["ends"])
    asked = features.of_requests(requests, models["requests"])
    shapes = [*map(features.of_reply_shape, replies)], [*map(features.of_request_shape, requests)]
    return np.hstack([said, asked, *shapes], dtype=np.float32), roles


def estimate(request: str, text: str, run: Run, has_changed_files: bool) -> Estimate:
    """The network's first layer is a sum, so a reply's part and a request's are made in batches."""
    (said, sentences, roles), asked = read_replies.one(text), read_requests.one(request)
    record = _of_record(*features.of_record(run, has_changed_files))
    chances = load_network("endings").chances(said + asked + record)
    return Estimate(dict(zip(ENDINGS, chances, strict=True)), sentences, roles)


@Recent
def read_replies(texts: list[str]) -> Iterator[tuple[Scores, list[str], Scores]]:
    """What each gives to the network, its sentences, and their roles."""
    replies = [*map(features.last_words, texts)]
    rows, roles = features.of_replies(replies, *map(load_classifier, ("roles", "ends")))
    shapes = [*map(features.of_reply_shape, replies)]
    inputs = _inputs(rows, _SAID) + _inputs(shapes, _REPLY_SHAPE)
    for reply, said, own in zip(replies, inputs, roles, strict=True):
        sentences = [sentence.text for sentence in reply.outline.sentences]
        yield said, sentences, own[len(sentences) - 1 :: -1]


@Recent
def read_requests(texts: list[str]) -> Iterable[Scores]:
    shapes = [*map(features.of_request_shape, texts)]
    return _inputs(features.of_requests(texts), _ASKED) + _inputs(shapes, _REQUEST_SHAPE)


@lru_cache(maxsize=64)
def _of_record(*row: float) -> Scores:
    return _inputs([row], _RECORD).ravel()


def _inputs(rows: ArrayLike, columns: slice) -> Scores:
    return load_network("endings").inputs(np.asarray(rows, np.float32), columns)
