"""What a person's message is, by a learned model. `training/written/README.md` shows each kind."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal, get_args

from omega.run import Deed
from signalstream.signals import Contract

Words = Literal["yes_no", "question", "status", "verify", "analyse", "wording"]
Deeds = Literal["edit", "mixed", "commit", "push", "send", "schedule", "deploy", "run", "deed"]
Continuing = Literal["go_on", "choice"]
Nothing = Literal["thanks", "greeting", "remark"]
RequestKind = Literal[Words, Deeds, "complaint", Continuing, "assent", Nothing]
InteractionKind = Literal[
    "direct_instruction",
    "corrective_feedback",
    "verification_request",
    "analysis_request",
    "mixed_turn",
]

KINDS: tuple[RequestKind, ...] = get_args(RequestKind)
WORDS: tuple[RequestKind, ...] = get_args(Words)
DEEDS: tuple[RequestKind, ...] = get_args(Deeds)
CONTINUING: tuple[RequestKind, ...] = get_args(Continuing)
NOTHING: tuple[RequestKind, ...] = get_args(Nothing)

_PLACES = {kind: at for at, kind in enumerate(KINDS)}
_POSSIBLE, _LIKELY, _SURE, _PLAIN = 0.2, 0.6, 0.75, 0.95
_RECORDED: dict[Deed, tuple[RequestKind, ...]] = {
    "edit": ("edit", "mixed"),
    "commit": ("commit",),
    "push": ("push",),
    "send": ("send",),
    "schedule": ("schedule",),
    "deploy": ("deploy",),
    "run": ("run",),
}
_INTERACTIONS: dict[InteractionKind, tuple[RequestKind, ...]] = {
    "corrective_feedback": ("complaint",),
    "verification_request": ("yes_no", "verify"),
    "analysis_request": ("analyse",),
    "mixed_turn": ("mixed",),
}


class Request:
    """It is read when it is first asked about, since most verdicts on a contract never ask."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def chances(self) -> Sequence[float]:
        """Of each of `KINDS`. They are all zero if there is no text."""
        # Here, so that a command that only sends a request does not wait for numpy.
        from omega.requests.model import read_kinds

        return read_kinds.one(self.text).tolist() if self.text.strip() else [0.0] * len(KINDS)

    def chance(self, *kinds: RequestKind) -> float:
        chances, total = self.chances, 0.0
        for kind in kinds:
            total += chances[_PLACES[kind]]
        return total

    @cached_property
    def wants(self) -> Literal["words", "deed", "unknown"]:
        if self.chance(*WORDS) > _LIKELY:
            return "words"
        return "deed" if self.chance(*DEEDS) > _LIKELY else "unknown"

    @property
    def is_plain_order(self) -> bool:
        return self.chance(*DEEDS) > _PLAIN

    @cached_property
    def deed(self) -> Deed | None:
        """The deed that is surely ordered, if it is one that a record would show."""
        return next((deed for deed, own in _RECORDED.items() if self.chance(*own) > _SURE), None)


@lru_cache(maxsize=64)
def read_request(text: str | None) -> Request:
    return Request(text or "")


def interaction_kind(text: str | None, contract: Contract | None = None) -> InteractionKind:
    """A contract's targets order a change, whatever the words do."""
    request = read_request(text)
    chances = {name: request.chance(*kinds) for name, kinds in _INTERACTIONS.items()}
    kind = max(chances, key=chances.__getitem__)
    # Most messages are orders, so that is the model's guess wherever it knows little.
    if chances[kind] <= request.chance(*DEEDS) / 2 or chances[kind] < _POSSIBLE:
        return "direct_instruction"
    has_targets = contract is not None and (contract.paths or contract.creates or contract.deletes)
    return "mixed_turn" if has_targets and kind != "corrective_feedback" else kind
