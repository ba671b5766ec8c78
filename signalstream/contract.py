"""What a requester demands of an answer."""

from hashlib import blake2b
from typing import Any

import msgspec

_canonical = msgspec.json.Encoder(order="sorted")


class Contract(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The evidence that closes a request. Every field that is given must hold.

    Paths and globs are relative to the workspace of the agent who owes the work.
    """

    keys: list[str] = []
    """The reply is a JSON object with a real value under each of these keys."""
    values: dict[str, Any] = {}
    """The reply is a JSON object with exactly these values under these keys."""
    schema: dict[str, Any] | None = None
    """The reply is JSON that this JSON Schema accepts."""
    paths: list[str] = []
    """Every one of these really changes."""
    creates: list[str] = []
    """Every one of these is absent before the work and has content after it."""
    deletes: list[str] = []
    """Every one of these is present before the work and gone after it."""
    contains: dict[str, list[str]] = {}
    """After the work, each of these files holds all of its texts."""
    protected: list[str] = []
    """Nothing that matches these globs changes. A condition, never evidence."""
    checks: list[str] = []
    """Names from the policy's `[checks]`; each must exit with 0."""

    @property
    def wants_json(self) -> bool:
        return bool(self.keys or self.values or self.schema is not None)

    @property
    def needs_workspace(self) -> bool:
        """Whether text alone cannot show that the contract is met."""
        on_disk = self.paths or self.creates or self.deletes or self.contains or self.protected
        return bool(on_disk or self.checks)


def contract_digest(contract: Contract | None) -> str | None:
    """The name by which a verdict is bound to the contract it was judged against."""
    if contract is None:
        return None
    return blake2b(_canonical.encode(contract), digest_size=10).hexdigest()
