"""A signal: one fact about a request's life, with its contract and its limits."""

import re
from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

# Half of a NATS server's default payload, so that any valid entry fits in a message.
MAX_ENTRY_BYTES = 512 * 1024
MAX_JSON_DEPTH = 64
MAX_RECIPIENTS = 256
MAX_NAME_LENGTH = 256
MAX_ORPHANS = 100_000
MAX_CRITERIA = 50
MAX_CRITERION_LENGTH = 1000

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
MAX_READ_BYTES = 4 * MAX_ENTRY_BYTES
"""Of an entry that is too large, a reader keeps no more than about this."""

_canonical = msgspec.json.Encoder(order="sorted")

SignalKind = Literal[
    "received",
    "queued",
    "delivered",
    "ack_received",
    "answered",
    "closed",
    "stale",
    "semantic_debt",
    "delivery_failed",
    "semantic_debt_reopened",
]
SIGNAL_KINDS: tuple[SignalKind, ...] = get_args(SignalKind)
MARKER = "$masked"
"""The field that a signal gains when it is masked. It tells our masks from a typed `[redacted]`."""
FORGOTTEN = "[forgotten]"
"""What stands where text was erased."""
ERASED = "$forgotten"
"""The field that a signal gains when its text is erased."""
WITHIN = "within_obligation"
"""The field of a request that was made from inside an attempt. It is not content."""
DEFAULT_SOURCE = "default"
OPENCLAW_SOURCE = "openclaw"
JUDGING_HOSTS = ("claude-code", "codex")
"""The hosts that can be the second judge."""
RUNNABLE_HOSTS = (*JUDGING_HOSTS, "gemini", "opencode", "copilot")
"""The hosts that a duty loop can start."""
ANY_ACP_AGENT = "acp"
"""In place of a host's name: any command that speaks the Agent Client Protocol."""
HOST_CHOICES = (*RUNNABLE_HOSTS, ANY_ACP_AGENT)
HOST_SOURCES = (
    *RUNNABLE_HOSTS,
    "pi",
    "specstory",
    "otel",
    OPENCLAW_SOURCE,
)
"""The sources that are read from a host's history. The host runs that work itself.

Each has a folder in `adapters/hosts/`. The fold goes by the logged policy, never by this list.
"""

RunEnding = Literal["finished", "failed", "truncated", "limited", "interrupted", "waiting"]
Action = dict[str, Any]
"""A host's record of one tool call: `tool` (its name), `ok`, and if known `path` and `command`."""


Tokens = Annotated[int, Meta(ge=0, lt=2**53)]


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What a run cost."""

    input_tokens: Tokens = 0
    """Without those that were read from a cache."""
    cached_tokens: Tokens = 0
    output_tokens: Tokens = 0
    usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    """None if it is not known."""
    model: Name | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cached_tokens + self.output_tokens

    def plus(self, other: "Usage | None") -> "Usage":
        if other is None:
            return self
        fresh = self.input_tokens + other.input_tokens
        cached = self.cached_tokens + other.cached_tokens
        output = self.output_tokens + other.output_tokens
        if fresh + cached + output >= 2**53:
            fresh, cached, output = (min(count, 2**53 - 1) for count in (fresh, cached, output))
        usd = None
        if self.usd is not None or other.usd is not None:
            usd = min(round((self.usd or 0.0) + (other.usd or 0.0), 9), 1e9)
        return Usage(fresh, cached, output, usd, other.model or self.model)

    def since(self, before: "Usage | None") -> "Usage":
        """Of two running totals, what was added."""
        if before is None:
            return self
        return Usage(
            max(self.input_tokens - before.input_tokens, 0),
            max(self.cached_tokens - before.cached_tokens, 0),
            max(self.output_tokens - before.output_tokens, 0),
            None if self.usd is None else max(round(self.usd - (before.usd or 0), 9), 0.0),
            self.model,
        )


Criterion = Annotated[str, Meta(pattern=r"\S", max_length=MAX_CRITERION_LENGTH)]
# Stored contracts are read by this, so what it matches must not change.
_NAMED_CHECK = re.compile(
    r"(?i)[`(\[]check: *([^\s`()\[\]]+) *[`)\]]|(?<!\S)check: *`?([^\s`]+?)`?\.?\s*\Z"
)


def check_of(criterion: str) -> str | None:
    """The NAME of a `check: NAME` that ends the criterion, or stands in backticks or brackets."""
    found = _NAMED_CHECK.search(criterion)
    return found[1] or found[2] if found else None


class Contract(
    msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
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
    calls: list[Name] = []
    """Names of tools; the record holds a successful call of each."""
    criteria: Annotated[list[Criterion], Meta(max_length=MAX_CRITERIA)] = []
    """Each is met by the check that it names, or else by lines of the diff."""
    review: Name | None = None
    """The agent who must approve the work."""

    def __post_init__(self) -> None:
        if self.criteria:
            named = filter(None, map(check_of, self.criteria))
            self.checks = list(dict.fromkeys([*self.checks, *named]))

    @property
    def wants_pointers(self) -> bool:
        return bool(self.criteria) and not all(map(check_of, self.criteria))

    @property
    def wants_json(self) -> bool:
        return bool(self.keys or self.values or self.schema is not None)

    @property
    def targets(self) -> list[str]:
        """The paths that the work must change, as they are given."""
        return [*self.paths, *self.creates, *self.deletes, *self.contains]

    @property
    def needs_workspace(self) -> bool:
        """Whether text alone cannot show that the contract is met."""
        on_disk = self.paths or self.creates or self.deletes or self.contains or self.protected
        return bool(on_disk or self.checks or self.criteria)


def contract_digest(contract: Contract | None) -> str | None:
    """The name by which a verdict is bound to the contract it was judged against."""
    if contract is None:
        return None
    return blake2b(_canonical.encode(contract), digest_size=10).hexdigest()


class Signal(
    msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """The decoder fills in `id` and `source`; an empty one has not been through it yet."""

    v: int = 0
    id: Name = ""
    source: Name = ""
    kind: SignalKind
    thread: Name
    message: Name | None = None
    sender: Name | None = msgspec.field(default=None, name="from")
    to: Name | Annotated[list[Name], Meta(max_length=MAX_RECIPIENTS)] | None = None
    at: datetime | None = None
    text: str | None = None
    reason: str | None = None
    contract: Contract | None = None
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    due: datetime | None = None
    expects_reply: bool = True
    actions: list[Action] | None = None
    after_obligations: Annotated[list[Name], Meta(max_length=MAX_RECIPIENTS)] | None = None
    """Ids of obligations that must complete first. Plain `after` is left to the sources."""
    implied_at: datetime | None = None
    """The time of the line before, in a file. Kept apart from `at`: it is not content."""
    unknown: dict[str, Any] | None = msgspec.field(default=None, name="$unknown")
    """Every other field, those of `run_fields` too. On the wire they stand beside the others."""

    @property
    def recipients(self) -> list[str]:
        return [self.to] if isinstance(self.to, str) else list(dict.fromkeys(self.to or ()))
