"""Convert score values to risk order, log-odds, probabilities and cut-off decisions."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorewatch.config.columns import Score

# Wider than float32's rounding, so that float32 and float64 copies of a score agree.
RELATIVE_TOLERANCE = 1e-7


def to_risk(score: Score, values: ArrayLike) -> NDArray[np.float64]:
    """Return `values`, negated if higher is safer. The function is its own inverse."""
    values = np.asarray(values, np.float64)
    return 0.0 - values if score.higher_is_safer else values


def to_log_odds(score: Score, values: ArrayLike) -> NDArray[np.float64] | None:
    """Return ln(bad:good odds): infinite at a probability of 0 or 1, None for unscaled points."""
    if score.is_probability:
        p = np.asarray(values, np.float64)
        odds = np.subtract(1, p, out=np.empty_like(p))
        with np.errstate(divide="ignore"):
            return np.log(np.divide(p, odds, out=odds), out=odds)
    if score.scaling is None:
        return None
    doublings = to_risk(score, np.asarray(values, np.float64) - score.scaling.points)
    return doublings * (math.log(2) / score.scaling.pdo) - math.log(score.scaling.odds)


def from_log_odds(score: Score, values: ArrayLike) -> NDArray[np.float64] | None:
    """Convert log-odds `values` to scores, inverting `to_log_odds`; None for unscaled points."""
    if score.is_probability:
        return logistic(values)
    if score.scaling is None:
        return None
    relative_log_odds = np.asarray(values, np.float64) + math.log(score.scaling.odds)
    return score.scaling.points + to_risk(
        score, relative_log_odds * score.scaling.pdo / math.log(2)
    )


def logistic(values: ArrayLike) -> NDArray[np.float64]:
    """Convert log-odds `values` to probabilities."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-np.asarray(values, np.float64)))


def to_probability(score: Score, values: ArrayLike) -> NDArray[np.float64] | None:
    """Return the probability of going bad for each of `values`; None for unscaled points.

    Good:bad odds are `odds` at `points` and double with each `pdo` points towards safety.
    Reference: Siddiqi (2006), Credit Risk Scorecards.

    >>> scaling = {"points": 600, "odds": 9, "pdo": 20}
    >>> card = Score(column="points", kind="points", higher="safer", scaling=scaling)
    >>> to_probability(card, [600, 620]).round(4).tolist()
    [0.1, 0.0526]
    """
    if score.is_probability:
        return np.asarray(values, np.float64)
    odds = to_log_odds(score, values)
    return None if odds is None else logistic(odds)


def compute_decline_threshold(score: Score, cutoff: ArrayLike) -> NDArray[np.float64]:
    """Return the minimum risk that `cutoff` predicts bad, allowing for `RELATIVE_TOLERANCE`."""
    cutoff = np.asarray(cutoff, np.float64)
    lowest_equal = cutoff - RELATIVE_TOLERANCE * np.abs(cutoff)
    return np.nextafter(-lowest_equal, np.inf) if score.higher_is_safer else lowest_equal


def predict_bad(score: Score, values: ArrayLike, cutoff: ArrayLike) -> NDArray[np.bool_]:
    """Return True where `values` >= `cutoff`, or where `values` < `cutoff` if higher is safer.

    >>> predict_bad(Score(column="pd"), np.float32([0.69, 0.7]), 0.7).tolist()
    [False, True]
    """
    return to_risk(score, values) >= compute_decline_threshold(score, cutoff)
