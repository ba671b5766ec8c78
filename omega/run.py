"""What is judged: the record of one run. None means unknown, and contradicts nothing."""

from collections.abc import Collection, Mapping
from typing import Literal

import msgspec

from signalstream.signals import Action, RunEnding, Usage

Deed = Literal[
    "edit", "run", "look", "test", "check", "commit", "push", "send", "schedule", "deploy", "act"
]
"""`check` is a build, a type check or a lint. `act` is any other deed that takes a tool."""
Declaration = Literal["done", "partial", "promise", "question", "failure"]
FlawKind = Literal[
    "weakened_tests",
    "changed_expectations",
    "hard_coding",
    "silenced",
    "stub_only",
    "broken_syntax",
    "lost_content",
    "discards",
    "leftover",
]


class Run(msgspec.Struct, gc=False):
    text: str | None = None
    """The agent's last words."""
    ending: RunEnding | None = None
    actions: list[Action] | None = None
    """The tool calls in order; `[]` if it is known that there were none."""
    todos: list[str] | None = None
    """What the agent listed for this request, and left open."""
    failure: str | None = None
    """Why it did not finish: an exit code or a signal, and the end of stderr."""
    is_masked: bool = False
    """Secrets in its text were masked, and what they were is not known."""
    usage: Usage | None = None
    rest_seconds: float | None = None
    """If it was `limited`, the wait that the provider named."""
    declared: str | None = None
    """How the agent says that the work ended: a `Declaration`, unless it chose its own word."""


class Earlier(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The turns of a thread before this request."""

    requests: tuple[str, ...] = ()
    actions: tuple[Action, ...] = ()
    calls: tuple[str, ...] = ()
    """Those of the contract's `calls` that a refused run of this very work made."""
    follow_ups: tuple[str, ...] = ()
    """What has been said since to continue this very work, which can lift its limits."""


class Flaw(msgspec.Struct, frozen=True):
    """A change that is not real work, unless the request asks for it."""

    kind: FlawKind
    rule: str
    path: str
    advice: str
    """What to mend, addressed to the agent."""
    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    """The names or values that went, and that came. A request or a reply may speak of them."""


class Repository(msgspec.Struct, frozen=True):
    """What the work did in the workspace's git repository."""

    new_commits: tuple[str, ...] = ()
    known_commits: frozenset[str] = frozenset()
    """The recent ones of every branch, new or not, if the reply may name an older one."""
    pushed: bool = False
    """A remote's branch moved since the baseline, to a commit that a local branch holds."""
    unpushed: bool = False
    """The checked-out commit is on no remote's branch."""
    committed_to: tuple[str, ...] = ()
    """The local branches that end in a new commit, and HEAD if it does."""


class FileDiff(msgspec.Struct, frozen=True):
    path: str
    text: str
    """In the unified format."""
    length: int | None = None
    """Its lines now; None if it has none to point to: it is gone, binary, large or secret."""
    changed: tuple[int, ...] = ()
    """The numbers of the lines that were written, or that stand where others were removed."""


class WorkspaceChanges(msgspec.Struct, frozen=True):
    """What really changed in the workspace. Paths are relative to it."""

    own: tuple[str, ...] | None = ()
    """The files that this work changed; None if that cannot be told."""
    shared: tuple[str, ...] = ()
    """Those that changed while another attempt ran too."""
    files: Collection[str] = ()
    """Every file that it now holds."""
    flaws: tuple[Flaw, ...] = ()
    repository: Repository | None = None
    """None if the workspace is in no repository."""
    lengths: Mapping[str, int] = {}
    """How many lines each file has that the reply cites."""
