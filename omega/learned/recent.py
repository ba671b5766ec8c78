"""Reads texts in batches, since a small model's time goes into its calls, not its sums."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
# The arrays of a larger batch would not fit in the processor's cache.
_BATCH = 160
_MOST_CHARACTERS = 2_000_000
_ENTRY_CHARACTERS = 1_000


class Recent(Generic[T]):
    """What `read` made of recent texts. Its result for one must not depend on the others."""

    def __init__(self, read: Callable[[list[str]], Iterable[T]]) -> None:
        self._read = read
        self._newer: dict[str, T] = {}
        self._older: dict[str, T] = {}
        self._size = 0

    def __call__(self, texts: Sequence[str]) -> list[T]:
        if self._size > _MOST_CHARACTERS:
            self._newer, self._older, self._size = {}, self._newer, 0
        newer, older = self._newer, self._older
        unread = [text for text in dict.fromkeys(texts) if text not in newer and text not in older]
        for start in range(0, len(unread), _BATCH):
            batch = unread[start : start + _BATCH]
            newer.update(zip(batch, self._read(batch), strict=True))
            self._size += sum(map(len, batch)) + _ENTRY_CHARACTERS * len(batch)
        return [newer[text] if text in newer else older[text] for text in texts]

    def one(self, text: str) -> T:
        return self._newer[text] if text in self._newer else self([text])[0]
