"""The learned model of how a turn ended. `training/reader.py` makes its weights."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from omega.learned.classifier import Classifier, load_classifier
from omega.learned.network import load_network
from omega.learned.ngrams import Scores
from omega.learned.recent import Recent
from omega.replies import features
from omega.replies.features import ROLES, LastWords
from omega.run import Run

ENDINGS = ("answer", "partial", "ack", "question", "failed", "noise")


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
    shapes = np.array([*map(features.of_shape, requests, replies)], np.float32)
    return np.hstack([said, asked, shapes], dtype=np.float32), roles


def estimate(request: str, text: str, run: Run, has_changed_files: bool) -> Estimate:
    """From the row that `of_words` would give, and the record."""
    (reply, said, roles), asked = read_replies.one(text), read_requests.one(request)
    rest = features.of_shape(request, reply) + features.of_record(run, has_changed_files)
    row = np.concatenate([said, asked, np.fromiter(rest, np.float32, len(rest))])
    chances = load_network("endings").chances(row)
    sentences = [sentence.text for sentence in reply.outline.sentences]
    return Estimate(
        dict(zip(ENDINGS, chances, strict=True)), sentences, roles[: len(sentences)][::-1]
    )


@Recent
def read_replies(texts: list[str]) -> Iterable[tuple[LastWords, Scores, Scores]]:
    replies = [*map(features.last_words, texts)]
    rows, roles = features.of_replies(replies, *map(load_classifier, ("roles", "ends")))
    return zip(replies, rows, roles, strict=True)


@Recent
def read_requests(texts: list[str]) -> Iterable[Scores]:
    return features.of_requests(texts)
