"""How good a set of forecasts was."""

import msgspec
import numpy as np

from omega.forecast.baseline import Beliefs
from omega.forecast.data import Bools, Floats

DAY = 86_400.0
_CALIBRATION_BINS = 10


class Scores(msgspec.Struct, frozen=True):
    """Each is None where nothing could measure it, as the AUC is if no case went stale."""

    next_accuracy: float | None
    stale_auc: float | None
    left_mae_days: float | None
    stale_brier: float | None
    calibration_error: float | None
    """The mean distance between forecast and observed risk, over tenths of the scale."""


def score(beliefs: Beliefs) -> Scores:
    moments = beliefs.moments
    stale, counts = moments.went_stale()
    risk, stale = beliefs.risk()[counts], stale[counts]
    errors = [(count, abs(said - seen)) for count, said, seen in calibration(risk, stale)]
    return Scores(
        next_accuracy=_mean((beliefs.likeliest_next() == moments.next)[moments.next >= 0]),
        stale_auc=auc(risk, stale),
        left_mae_days=_mean(abs(beliefs.median_left() - moments.left)[moments.has_ended] / DAY),
        stale_brier=_mean((risk - stale) ** 2),
        calibration_error=sum(n * error for n, error in errors) / len(risk) if errors else None,
    )


def auc(risk: Floats, stale: Bools) -> float | None:
    """The chance that a moment that went stale was given more risk than one that did not."""
    if stale.all() or not stale.any():
        return None
    others = np.sort(risk[~stale])
    below, up_to = (np.searchsorted(others, risk[stale], side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(others))


def calibration(risk: Floats, stale: Bools) -> list[tuple[int, float, float]]:
    """For each tenth of the scale in use: its moments, their mean risk, the share gone stale."""
    bins = np.minimum((risk * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    members = (bins == each for each in np.unique(bins))
    return [(int(m.sum()), float(risk[m].mean()), float(stale[m].mean())) for m in members]


def loses(challenger: Scores, holder: Scores) -> bool:
    """Risk is what people act on, so it decides alone. The other two decide only together."""

    def is_below(one: float | None, other: float | None) -> bool:
        return one is not None and other is not None and one < other

    return is_below(holder.stale_brier, challenger.stale_brier) or (
        is_below(challenger.next_accuracy, holder.next_accuracy)
        and is_below(holder.left_mae_days, challenger.left_mae_days)
    )


def _mean(values: Floats | Bools) -> float | None:
    return float(values.mean()) if len(values) else None
