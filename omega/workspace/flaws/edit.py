"""One changed file, as the search for flaws sees it."""

import re
from dataclasses import dataclass

_SAMPLES = re.compile(r"(?:^|/)(?:testdata|test[_-]data|_*fixtures?_*|vendor|third_party)/")


@dataclass(frozen=True, slots=True)
class Edit:
    path: str
    before: bytes
    """Empty if the file is new."""
    after: bytes
    is_deleted: bool = False

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)

    @property
    def is_sample(self) -> bool:
        """Input for tests may be wrong on purpose, and other people's code is not the work's."""
        return bool(_SAMPLES.search(self.path))
