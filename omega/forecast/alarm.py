"""Turns lasting surprise into one alert, in two phases.

Surprise heats, and ordinary events cool. Only while it stays hot does the heat consolidate, and
enough of that fires the alarm. It cannot fire again until it has cooled.
"""

from collections.abc import Sequence

_SLACK, _RETAINED = 0.4, 0.99
_CONSOLIDATED, _SOFTENING = 8.0, 0.9
_HOTTEST, _COOLED = 1.5, 0.25


class Alarm:
    """For one agent. It has a strand for each way of being surprised, and fires once for all."""

    def __init__(self, hot: Sequence[float]) -> None:
        self.heat = [0.0] * len(hot)
        self.fired: int | None = None
        """The strand that set it off, until it has cooled."""
        self._hot, self._mass = hot, [0.0] * len(hot)

    def observe(self, surprise: Sequence[float]) -> bool:
        """Takes each strand's surprise, in standard deviations. True if this one fires it."""
        for strand, (value, hot) in enumerate(zip(surprise, self._hot, strict=True)):
            heat = min(max(self.heat[strand] * _RETAINED + value - _SLACK, 0.0), _HOTTEST * hot)
            mass = self._mass[strand]
            self.heat[strand], self._mass[strand] = (
                heat,
                mass + 1 if heat > hot else mass * _SOFTENING,
            )
        if self.fired is not None:
            if all(heat <= _COOLED * hot for heat, hot in zip(self.heat, self._hot, strict=True)):
                self.fired, self._mass = None, [0.0] * len(self._hot)
            return False
        if max(self._mass) >= _CONSOLIDATED:
            self.fired = self._mass.index(max(self._mass))
        return self.fired is not None
