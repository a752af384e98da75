"""How much more evidence would settle a figure that is too uncertain to be green."""

import math
from collections.abc import Sequence

from scipy.special import ndtri

from scorewatch.checks.base import Observation, Threshold
from scorewatch.metrics.evidence import TAIL_PROBABILITY

# Beyond this many times the cohort, an estimate from so few accounts means little.
_MOST_GROWTH = 1000


def what_would_settle(
    observation: Observation, thresholds: Sequence[Threshold], accounts: int
) -> str:
    """A clause to follow the reason, like 'about 4,000 accounts, or 5 such months, would ...'."""
    growth = _growth(observation, thresholds)
    if math.isinf(growth):
        return "only a larger development sample would settle it"
    if growth > _MOST_GROWTH:
        return f"over {accounts * _MOST_GROWTH:,} accounts would be needed to settle it"
    months = math.ceil(growth * len(observation.period.months()))
    needed = float(f"{accounts * growth:.2g}")
    return f"about {needed:,.0f} accounts, or {months} months like these, would settle it"


def _growth(observation: Observation, thresholds: Sequence[Threshold]) -> float:
    """How many times the accounts would make it green or raise an alert, were the figure to stay.

    The cohort's own error falls with the root of that, and development's does not fall.
    """
    value, evidence, metric = observation.value, observation.evidence, observation.metric
    amber, red = (
        next(
            threshold
            for threshold in thresholds
            if (threshold.column, threshold.severity) == (metric, severity)
        )
        for severity in ("amber", "red")
    )
    # A ratio has limits on both sides of 1, and a fall has one above 0.
    unchanged = 0 if red.low is None else 1
    lowest, highest = red.low or -math.inf, red.high or math.inf
    allowed = min(value - lowest, highest - value)
    if not (amber.low or -math.inf) <= value <= (amber.high or math.inf):
        level = (amber.significance or TAIL_PROBABILITY) / (1 + unchanged)
        allowed = max(
            allowed, abs(value - unchanged) * float(ndtri(TAIL_PROBABILITY) / ndtri(level))
        )
    # A lucky figure will not stay, so never less than a sound model needs.
    allowed = min(allowed, unchanged - lowest, highest - unchanged)
    margin = (evidence[f"{metric}_high"] - evidence[f"{metric}_low"]) / 2
    fixed = evidence.get("baseline_margin", 0)
    if allowed <= fixed:
        return math.inf
    counts = [
        threshold.low / max(evidence[threshold.column], 0.5)
        for threshold in thresholds
        if threshold.column == "smaller_class" and threshold.low and threshold.column in evidence
    ]
    return max(1.1, (margin**2 - fixed**2) / (allowed**2 - fixed**2), *counts)
