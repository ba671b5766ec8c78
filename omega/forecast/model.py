"""A trained model: always the baseline, and the core too where it earned its place."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import msgspec

from omega.forecast.baseline import StatisticalForecaster
from omega.forecast.behaviour import Norms
from omega.forecast.beliefs import Forecaster
from omega.forecast.outlook import Served
from omega.forecast.scores import Scores
from omega.forecast.vocabulary import Vocabulary

if TYPE_CHECKING:
    from omega.forecast.core.forecaster import Core

NO_EXTRA = "The extra `core` is not installed, so the statistical baseline is served."


class Card(msgspec.Struct, kw_only=True):
    """All of a model but its weights. It is stored, so fields are only ever added."""

    served: Served
    why: str
    profile: str
    seed: int
    cases: int
    until: float
    """The time at which its history was read."""
    stale_after: float | None
    held_back: dict[Served, Scores]
    vocabulary: Vocabulary
    norms: dict[Served, Norms]
    former_norms: Norms
    remembered: list[str] = []
    endings: list[str] = []
    """The activities that were named as ending an event log's cases."""


@dataclass(frozen=True)
class ForecastModel:
    card: Card
    baseline: StatisticalForecaster
    former: StatisticalForecaster
    """Of the earlier cases alone, since the others have learned any change before training."""
    core: "Core | None" = None

    @property
    def served(self) -> Served:
        return self.card.served if self.core else "baseline"

    @property
    def why(self) -> str:
        return self.card.why if self.served == self.card.served else NO_EXTRA

    @property
    def forecaster(self) -> Forecaster:
        return self.core if self.core and self.served == "core" else self.baseline


def has_core() -> bool:
    return all(find_spec(package) for package in ("torch", "torchdiffeq"))
