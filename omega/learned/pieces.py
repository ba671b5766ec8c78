"""Turns a batch of texts into numbers, with one look-up for each piece between spaces."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from omega.learned.ngrams import Features

UNKNOWN, START, END = MARKS = range(3)
# No `plain` text has a line break.
_BEFORE, _AFTER = "\n", "\r"
_MOST, _LONGEST = 32_768, 24


class PieceCodes(dict[str, bytes]):
    """The codes of the tokens in each recent piece. No token holds a space, so none is cut.

    A code is a few 32-bit numbers. The last of them is `START` only in the code `start`.
    """

    def __init__(
        self,
        tokens: Callable[[str], list[str]],
        code: Callable[[str], bytes],
        start: bytes,
        end: bytes,
    ) -> None:
        self._tokens, self._code, self._width = tokens, code, len(start) // 4
        self._edges = {_BEFORE: start, _AFTER: end}

    def __missing__(self, piece: str) -> bytes:
        if piece in self._edges:
            return self.setdefault(piece, self._edges[piece])
        if (piece.isascii() and piece.isalnum()) or (found := self._tokens(piece)) == [piece]:
            codes = self._code(piece)
        else:
            codes = b"".join(map(self.__getitem__, found))
        if len(self) > _MOST:
            self.clear()
        if len(piece) <= _LONGEST:
            self[piece] = codes
        return codes

    def of(self, texts: Sequence[str]) -> Features:
        """A row for each token, and for each text's start and end; and how many each text has."""
        pieces = _pieces(f" {_AFTER} {_BEFORE} ".join(texts))
        codes = np.frombuffer(b"".join(map(self.__getitem__, pieces)), np.uint32)
        codes = codes.reshape(-1, self._width)
        starts = (codes[:, -1] == START).nonzero()[0]
        return codes[:-1], starts[1:] - starts[:-1]


@lru_cache(maxsize=1)
def _pieces(joined: str) -> list[str]:
    """Two models read each batch in turn. One more start shows where the last text ends."""
    return f"{_BEFORE} {joined} {_AFTER} {_BEFORE}".split(" ")
