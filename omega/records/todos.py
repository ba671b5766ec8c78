"""An agent's own list for a request. Taking an item off the list does not do it."""

import re
from collections.abc import Iterable

from omega.records.actions import shortened

Plan = list[tuple[str, str]]
"""Each item's text and status."""

_DONE = frozenset({"completed", "done"})
_GIVEN_UP = frozenset({"deleted", "cancelled", "canceled", "skipped"})
_MAX_ITEMS = 50
_MAX_TEXT = 200
_WORD = re.compile(r"\w+")


def plan_of(steps: object) -> Plan:
    """From the list that a planning tool takes."""
    items = [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []
    texts = (item.get("step") or item.get("content") or item.get("description") for item in items)
    return [
        (text, str(item.get("status")))
        for text, item in zip(texts, items, strict=True)
        if isinstance(text, str) and text.strip()
    ]


class Todos:
    def __init__(self) -> None:
        self._items: dict[str, tuple[str, str]] | None = None

    def add(self, key: str, text: str) -> None:
        self._items = self._items or {}
        self._items[key] = text, "pending"

    def update(self, key: str, status: str) -> None:
        if self._items and (item := self._items.get(key)):
            # Clearing away what is done undoes nothing.
            self._items[key] = (
                item if item[1] in _DONE and status in _GIVEN_UP else (item[0], status)
            )

    def replace(self, plan: Plan) -> None:
        """The whole list is given anew. If it has new items, those stand in for any that went."""
        items, given = self._items or {}, dict(plan)
        is_new_plan = not given.keys() <= items.keys()
        for key, (_, status) in list(items.items()):
            if key not in given and status not in _DONE | _GIVEN_UP:
                items[key] = key, "done" if is_new_plan else "deleted"
        self._items = items | {text: (text, status) for text, status in plan}

    def still_open(self, *, counts_given_up: bool = True) -> list[str] | None:
        """With those that were given up, unless a duplicate stands. None if it kept no list."""
        if self._items is None:
            return None
        items = self._items.values()
        standing = [text for text, status in items if status not in _GIVEN_UP]
        texts = dict.fromkeys(
            text
            for text, status in items
            if status not in _DONE
            and (status not in _GIVEN_UP or (counts_given_up and not _has_twin(text, standing)))
        )
        return [shortened(text, _MAX_TEXT) for text in list(texts)[:_MAX_ITEMS]]


def _has_twin(text: str, others: Iterable[str]) -> bool:
    """One that has three in four of its words."""
    words = set(_WORD.findall(text.lower()))
    shared = (words.intersection(_WORD.findall(other.lower())) for other in others)
    return any(4 * len(common) >= 3 * len(words) for common in shared)
