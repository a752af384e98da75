"""Which months a correction is fitted on, and which later ones it is tried on."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from scorewatch.common.periods import Period
from scorewatch.config.limits import CalibrationLimits
from scorewatch.ledger.cohort_metrics import Months, Split
from scorewatch.metrics.evidence import Evidence

# The usual months to fit on and to try on. A small book takes more, to reach enough events.
FITTED_MONTHS, TRIED_MONTHS = 3, 2
FITTED_EVENTS, TRIED_EVENTS = 100, 50


@dataclass(frozen=True)
class MonthChoice:
    """Each function is given a kind's sums over some months, which are added with +."""

    limits: CalibrationLimits
    # Actual over expected, of the whole and then of each half.
    evidence: Callable[[Any], list[Evidence]]
    # How badly the estimates fit, as a deviance.
    misfit: Callable[[Any], float]
    # What the fit's precision rests on: bads, say.
    events: Callable[[Any], float]

    def split(self, sums: dict[Period, Any]) -> Split:
        """No months if calibration holds.

        Months from before the error began would water the correction down, so they are left out.
        """
        order = sorted(sums)
        if not (order and self._needs_correcting(sums)):
            return [], []
        # The month from which one lasting error is likeliest (Page's change point).
        from_each = [*accumulate(sums[month] for month in reversed(order))][::-1]
        since = order[int(np.argmax([*map(self.misfit, from_each)])) :]

        def latest(among: Months, usual: int, events: int) -> Months:
            so_far = np.cumsum([self.events(sums[month]) for month in reversed(among)])
            return among[-max(usual, int(np.searchsorted(so_far, events)) + 1) :]

        # Most of the evidence goes to the fit, since that is what the model would be left with.
        spare = max(1, len(since) // 3) if len(since) > 1 else 0
        later = latest(since[len(since) - spare :], TRIED_MONTHS, TRIED_EVENTS)
        return latest(since[: len(since) - len(later)], FITTED_MONTHS, FITTED_EVENTS), later

    def is_off(self, sums: Any) -> bool:
        return any(self._breaches(sums))

    def is_half_off(self, sums: Any) -> bool:
        """Though the whole is within the limits."""
        whole, *halves = self._breaches(sums)
        return any(halves) and not whole

    def _breaches(self, sums: Any) -> list[bool]:
        (low, high), level = self.limits.amber, self.limits.significance
        return [
            test.p_value < level and not low <= test.value <= high for test in self.evidence(sums)
        ]

    def _needs_correcting(self, sums: dict[Period, Any]) -> bool:
        """Looks where alerts do: the latest month and quarter, then all if those leave it open."""
        last, (low, high) = max(sums), self.limits.red
        quarter = Period.quarter(last.last)
        if quarter.last > last.last:
            quarter = quarter.before
        pools = [[last], [month for month in sums if month.last in quarter]]
        recent = [reduce(operator.add, (sums[month] for month in pool)) for pool in pools if pool]
        if any(map(self.is_off, recent)):
            return True
        if any(
            low <= tests[0].low and tests[0].high <= high for tests in map(self.evidence, recent)
        ):
            return False
        return self.is_off(reduce(operator.add, sums.values()))
