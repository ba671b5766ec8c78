"""What a person has accepted, suppressed or reopened in a host's history.

That history needs no log, so these are kept in a file of the home. A readback of files folds each
at its time, and a reactor logs each once it has imported the work.
"""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from reactor.fold.ledger import Ledger
from reactor.obligation import FINAL, WORK
from signalstream.entries import OperatorAction
from signalstream.errors import BadInput
from signalstream.private_file import private_opener
from signalstream.signals import Name

CorrectingAction = Literal["accept", "suppress", "reopen"]
CORRECTING_ACTIONS: tuple[CorrectingAction, ...] = get_args(CorrectingAction)


class Correction(msgspec.Struct, kw_only=True, omit_defaults=True):
    """It is stored, so fields are only ever added."""

    at: Annotated[datetime, Meta(tz=True)]
    action: CorrectingAction
    obligation: Name
    reason: Annotated[str, Meta(min_length=1)]
    by: Name | None = None
    source: Name
    thread: Name
    message: Name | None = None
    """Of the work's last turn, whose reply the person read."""

    def as_entry(self, obligation: str | None = None) -> OperatorAction:
        obligation = obligation or self.obligation
        return OperatorAction(
            action=self.action, obligation=obligation, reason=self.reason, by=self.by
        )


def read_corrections(file: Path) -> list[Correction]:
    """The oldest first."""
    found = []
    for number, line in enumerate(file.read_bytes().splitlines() if file.exists() else (), 1):
        try:
            found += [msgspec.json.decode(line, type=Correction)] if line.strip() else []
        except (msgspec.DecodeError, ValueError) as error:
            raise BadInput(
                f"{file}, line {number}, is not a correction: {error}. Mend or delete that line."
            ) from None
    return sorted(found, key=lambda correction: correction.at)


def add_corrections(file: Path, corrections: Iterable[Correction]) -> None:
    """One write at the end, so two commands at once lose nothing."""
    if lines := msgspec.json.Encoder().encode_lines(corrections):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file, "a+b", opener=private_opener) as opened:
            opened.seek(max(opened.seek(0, os.SEEK_END) - 1, 0))
            # An editor may have dropped the last line's end.
            opened.write(lines if opened.read(1) in (b"", b"\n") else b"\n" + lines)
            opened.flush()
            os.fsync(opened.fileno())


def entry_due(ledger: Ledger, correction: Correction) -> OperatorAction | None:
    """For work that was imported after the correction was made, if it is still as it was then."""
    work = ledger.find(correction.obligation)
    # An earlier correction, which came too late here, had made this turn work of its own.
    if work and work.continues and correction.action != "reopen":
        work = ledger.open.get(work.continues)
    if work is None or work.answers or (work.answered_at or correction.at) > correction.at:
        return None
    if correction.action == "reopen":
        rounds = ledger.ever_on_message(work.thread, work.message)
        is_due = work.state in FINAL and not any(
            each.kind in WORK and each.number > work.number for each in rounds
        )
    else:
        is_due = work.state not in FINAL and (correction.action == "suppress" or bool(work.verdict))
    return correction.as_entry(work.id) if is_due else None
