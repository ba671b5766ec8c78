"""What the learned models find in one message. Limits need certainty; permissions do not."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import pairwise

from omega.learned.linear import load_linear_model
from omega.learned.ngrams import sigmoid, softmax
from omega.learned.recent import Recent
from omega.learned.word_features import BETWEEN_SPACES, by_words
from omega.terms.clauses import Clause, around_paths, around_words, read_clauses

VIEWS = (partial(by_words, cut=BETWEEN_SPACES),)
"""A clause is already split into words."""
SURE = 0.8
LIKELY = 0.5
POSSIBLE = 0.3
_SURE_OF_A_ROLE = 0.7
_LIST_ITEM = 4
_NO_LIST_ITEM = ("no_commit", "no_push", "no_others", "commit", "push", "edit")
_SHORT = 1600


class MessageReading:
    def __init__(self, text: str, clauses: list[Clause]) -> None:
        self.clauses = clauses
        self.is_short = len(text) <= _SHORT
        """A longer one holds pasted plans and logs, whose orders are not the requester's."""
        self._found: dict[str, list[tuple[Clause, float]]] = defaultdict(list)
        self._roles: list[tuple[str, str, bool]] | None = None
        """Each path, its likeliest role, and whether that is sure."""

    def clauses_that(self, label: str, least: float = POSSIBLE) -> list[Clause]:
        found = self._found.get(label)
        return [clause for clause, share in found if share >= least] if found else []

    def says(self, *labels: str, least: float = POSSIBLE) -> bool:
        return any(label in self._found and self.clauses_that(label, least) for label in labels)

    def insists(self, label: str) -> bool:
        """It surely says so, with no condition or exception."""
        return any(map(self._is_firm, self.clauses_that(label, SURE)))

    def _is_firm(self, clause: Clause) -> bool:
        return clause.sentence not in self._hedged

    def _is_whole(self, clause: Clause, role: str) -> bool:
        """In "only a.py and its tests", the list goes on in words that name no path."""
        following = self.clauses[self.clauses.index(clause) + 1 :][:1] if role == "only" else []
        return self._is_firm(clause) and not any(
            each.sentence == clause.sentence
            and each.text.count(" ") < _LIST_ITEM
            and not any(each in self.clauses_that(label) for label in _NO_LIST_ITEM)
            for each in following
        )

    @cached_property
    def _hedged(self) -> set[int]:
        # In "it changes no files, why?", what comes before the question describes.
        asked = (b for a, b in pairwise(self.clauses) if a.sentence == b.sentence and "?" in b.text)
        return {clause.sentence for clause in (*self.clauses_that("hedge", LIKELY), *asked)}

    def paths(self, *roles: str, sure: bool = False) -> tuple[str, ...]:
        if self._roles is None:
            read_roles([self])
        found = (p for p, role, is_sure in self._roles or () if role in roles and is_sure >= sure)
        return tuple(dict.fromkeys(found))

    @cached_property
    def branches(self) -> dict[str, tuple[str, ...]]:
        """The branches to commit `on`, and those to keep `off`."""
        found: dict[str, tuple[str, ...]] = {"on": (), "off": ()}
        for clause in filter(self._is_firm, self.clauses_that("branch", LIKELY)):
            if words := around_words(clause.raw):
                model = load_linear_model("terms_branches")
                shares = softmax(model.scores([text for _, text in words], VIEWS))
                for role in found:
                    column = shares[:, model.labels.index(role)]
                    if column.max() >= SURE:
                        found[role] += (words[column.argmax()][0],)
        return found


@Recent
def read_messages(texts: list[str]) -> list[MessageReading]:
    messages = [MessageReading(text, read_clauses(text)) for text in texts]
    if clauses := [(message, clause) for message in messages for clause in message.clauses]:
        model = load_linear_model("terms")
        shares = sigmoid(model.scores([clause.text for _, clause in clauses], VIEWS))
        rows, columns = (shares >= POSSIBLE).nonzero()
        for row, column, share in zip(rows, columns, shares[rows, columns], strict=True):
            message, clause = clauses[row]
            message._found[model.labels[column]].append((clause, share))
    return messages


def read_roles(messages: Iterable[MessageReading]) -> None:
    """Of the paths in them. Many at once cost least."""
    unread: dict[MessageReading, list[tuple[str, str, bool]]] = {
        message: [] for message in messages if message._roles is None
    }
    # A stray backtick can hide a path from the models.
    lists = [
        (message, clause, *each)
        for message in unread
        for clause in message.clauses
        if clause.paths
        for each in zip(clause.paths, around_paths(clause.text), strict=False)
    ]
    if lists:
        model = load_linear_model("terms_paths")
        shares = softmax(model.scores([text for *_, text in lists], VIEWS))
        likeliest = zip(shares.argmax(axis=1).tolist(), shares.max(axis=1).tolist(), strict=True)
        for (message, clause, paths, _), (best, share) in zip(lists, likeliest, strict=True):
            role = model.labels[best]
            is_sure = share >= _SURE_OF_A_ROLE and message._is_whole(clause, role)
            unread[message] += [(path, role, is_sure) for path in paths]
    for message, roles in unread.items():
        message._roles = roles


def read_message(text: str) -> MessageReading:
    return read_messages([text])[0]
