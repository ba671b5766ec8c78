"""Writes files that hold secrets."""

import os
import tempfile
from itertools import takewhile
from pathlib import Path


def write_private(path: Path, content: bytes, *, synced: bool = True) -> None:
    """Replace `path` in one step with a file that only its owner could ever read.

    Unless it is `synced`, a power cut may leave it damaged.
    """
    for folder in reversed([*takewhile(lambda folder: not folder.exists(), path.parents)]):
        folder.mkdir(mode=0o700, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            if synced:
                file.flush()
                os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def private_opener(path: str, flags: int) -> int:
    """For `open`, so that a new file is only its owner's."""
    return os.open(path, flags, 0o600)
