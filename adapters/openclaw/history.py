"""An OpenClaw state folder, read as signals."""

from collections.abc import Iterator
from pathlib import Path

from reactor.readback.files import Batch


class History:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Iterator[Batch]:
        """Everything on the first call; on each later one, only what is new."""
        raise NotImplementedError
