"""A contract that stands for a whole conversation binds only the turns that it fits. Pure."""

from omega.claims.reading import read_claims
from omega.replies import read_reply, read_request
from omega.run import Run, WorkspaceChanges


def is_bound(request: str | None, run: Run, changes: WorkspaceChanges) -> bool:
    """Whether the turn changed something, or says that it did."""
    if changes.own != ():
        return True
    text = run.text or ""
    if read_request(request).wants == "words":
        return False
    is_claim = any(claim.deed in ("edit", "test") for claim in read_claims(text))
    return is_claim or read_reply(request, text).kind in ("done", "no_change")
