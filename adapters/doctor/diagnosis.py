"""The outcome of one check."""

from typing import Literal

import msgspec

Status = Literal["ok", "warning", "fault"]


class Diagnosis(msgspec.Struct, frozen=True):
    check: str
    status: Status
    """A fault stops something from working, or exposes a secret."""
    detail: str
    remedy: str | None = None


def failed(check: str, error: Exception) -> Diagnosis:
    """The project's errors give their cause, and then their remedy as the last sentence."""
    cause, _, remedy = str(error).rpartition(". ")
    if not cause:
        return Diagnosis(check, "fault", remedy, "Mend that, and run `reactor doctor` again.")
    return Diagnosis(check, "fault", f"{cause}.", remedy)
