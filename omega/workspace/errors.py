"""The one way in which looking at a workspace fails."""

from signalstream.errors import ReactorError
from signalstream.verdict import Verdict


class Unverifiable(ReactorError):
    """Something that the contract needs cannot be read or run, so no work could be judged."""

    def __init__(self, detail: str, rule: str = "unreadable") -> None:
        super().__init__(detail)
        self.detail = detail
        self.rule = rule

    @property
    def verdict(self) -> Verdict:
        return Verdict("unverifiable", rule=self.rule, detail=self.detail[:4000])

    @classmethod
    def from_os_error(cls, error: OSError) -> "Unverifiable":
        place = repr(str(error.filename)) if error.filename else "the workspace"
        return cls(
            f"The validator cannot use {place}: {error.strerror or error}. "
            "Make it accessible to the user who runs the agent, then requeue the work."
        )
