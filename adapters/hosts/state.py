"""Small files that outlast a process: a hook's turn, and which conversation a thread has."""

import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import platformdirs


def state_file(folder: str, *key: object) -> Path:
    name = blake2b(ascii(key).encode(), digest_size=16).hexdigest()
    return platformdirs.user_state_path("signal-reactor") / folder / name


def forget_old(folder: Path, days: int) -> None:
    for path in folder.glob("*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > days * 86_400:
                path.unlink()
