"""The learned model of how a turn ended. `training/reader.py` makes its weights."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from omega.learned.linear import LinearModel, load_linear_model
from omega.learned.network import load_network
from omega.learned.ngrams import Scores
from omega.replies import features
from omega.replies.features import ROLES, LastWords
from omega.run import Run

ENDINGS = ("answer", "partial", "ack", "question", "failed", "noise")
LINEAR_MODELS = ("requests", "roles", "ends")


class Estimate(NamedTuple):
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
        lateness = np.linspace(1, 0.7, len(chances))[::-1, None]
        sentence, role = divmod(int((chances * lateness).argmax()), len(roles))
        return roles[role], self.sentences[sentence]


def of_words(
    requests: Sequence[str], replies: Sequence[LastWords], models: Mapping[str, LinearModel]
) -> tuple[Scores, Scores]:
    """A row for each turn, which lacks only its record; and the roles of its sentences."""
    roles = features.roles_of(replies, models["roles"])
    parts = [
        features.of_roles(replies, roles),
        models["roles"].known([reply.sentences[-1] for reply in replies])[:, None],
        features.of_clauses(replies, models["roles"]),
        features.of_ends(replies, models["ends"]),
        features.of_requests(requests, models["requests"]),
        np.array([*map(features.of_shape, requests, replies)], np.float32),
    ]
    return np.hstack(parts, dtype=np.float32), roles


def estimate(request: str, text: str, run: Run, has_changed_files: bool) -> Estimate:
    reply = features.last_words(text)
    words, roles = of_words([request], [reply], _models())
    record = np.array([features.of_record(run, has_changed_files)], np.float32)
    chances = load_network("endings").chances(np.hstack([words, record]))[0].tolist()
    sentences = [sentence.text for sentence in reply.outline.sentences]
    return Estimate(
        dict(zip(ENDINGS, chances, strict=True)), sentences, roles[0, : len(sentences)][::-1]
    )


@cache
def _models() -> dict[str, LinearModel]:
    return {name: load_linear_model(name) for name in LINEAR_MODELS}
