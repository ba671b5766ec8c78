"""Where a command's `--output` goes."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from adapters.terminal.output import harmless, is_terminal, print_bytes, shown
from signalstream.errors import BadInput


def _to_stdout(body: bytes) -> None:
    print_bytes(harmless(body.decode()).encode() if is_terminal(sys.stdout) else body)


@contextmanager
def output_to(target: Path | None) -> Iterator[Callable[[bytes], object]]:
    """A file appears whole or not at all, and only its owner can read it."""
    if target is None:
        yield _to_stdout
        return
    if target.exists() and not target.is_file():
        with target.open("wb") as device:
            yield device.write
        return
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.resolve().parent, prefix=".export-")
    except OSError as error:
        raise BadInput(f"Cannot write {shown(target)}: {error.strerror}. Check the path.") from None
    try:
        with os.fdopen(descriptor, "wb") as stream:
            if target.suffix.lower() == ".gz":
                import gzip

                with gzip.GzipFile("", "wb", 6, stream) as packed:
                    yield packed.write
            else:
                yield stream.write
        Path(draft).replace(target.resolve())
    finally:
        Path(draft).unlink(missing_ok=True)
