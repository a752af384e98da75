"""Expected performance of accounts without outcomes, assuming calibrated probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorewatch.config.columns import Score
from scorewatch.metrics.calibration import to_valid_probabilities
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.results import Result
from scorewatch.metrics.scale import to_risk
from scorewatch.metrics.score_counts import ScoreCounts, count_unlabelled_scores
from scorewatch.metrics.sums import Floats, dot, sum_terms


@dataclass(frozen=True)
class CellAmounts:
    """The revenue in each cell of the confusion matrix: a scalar, or one value per account."""

    tn: float | Floats = 0.0  # good and accepted
    fn: float | Floats = 0.0  # bad and accepted
    fp: float | Floats = 0.0  # good and declined
    tp: float | Floats = 0.0  # bad and declined


class Forecast(Result):
    n: int
    bad_rate: float
    auc: float | None
    net_revenue: float | None
    net_revenue_per_account: float | None


class ForecastInputs(NamedTuple):
    """The sufficient statistics for a `Forecast`. Those of partitions can be summed."""

    scores: ScoreCounts | None
    # NaN if any account's expected revenue is unknown.
    net_revenue: float

    @classmethod
    def of(
        cls,
        score: Score,
        values: ArrayLike,
        predicted_bad: NDArray[np.bool_] | None = None,
        money: CellAmounts | None = None,
    ) -> ForecastInputs:
        """Summarise score `values`. Revenue needs `predicted_bad` and `money` for every account."""
        values = np.asarray(values, np.float64)
        p, net_revenue = to_valid_probabilities(score, values), np.nan
        if predicted_bad is not None and money is not None and not isinstance(p, Undefined):
            cells = (np.broadcast_to(amount, len(p)) for amount in vars(money).values())
            with np.errstate(invalid="ignore"):
                net_revenue = sum_terms(_compute_expected_revenue, p, predicted_bad, *cells)
        return cls(count_unlabelled_scores(values, score), net_revenue)


def _compute_expected_revenue(
    p: Floats, is_declined: NDArray[np.bool_], tn: Floats, fn: Floats, fp: Floats, tp: Floats
) -> Floats:
    if_good, if_bad = np.where(is_declined, fp, tn), np.where(is_declined, tp, fn)
    return if_good + p * (if_bad - if_good)


def estimate_performance(score: Score, outlook: ForecastInputs) -> Forecast | Undefined:
    """Return the expected metrics, counting each account as p of a bad and 1 - p of a good.

    The AUC is the expected number of concordant pairs of a bad and a good, divided by the expected
    number of such pairs.

    >>> score, is_declined = Score(column="pd"), np.array([False, True])
    >>> inputs = ForecastInputs.of(score, [0.2, 0.6], is_declined, CellAmounts(10, -20))
    >>> result = estimate_performance(score, inputs)
    >>> round(result.bad_rate, 4), round(result.auc, 4), result.net_revenue
    (0.4, 0.8571, 4.0)
    """
    if (counts := outlook.scores) is None:
        return Undefined("there are no accounts")
    if isinstance(p := to_valid_probabilities(score, to_risk(score, counts.risk)), Undefined):
        return p
    n, expected_bads_by_score = counts.all_goods, counts.goods * p
    bads = float(expected_bads_by_score.sum())
    # No account is both the good and the bad of a pair.
    pair_count = bads * (n - bads) - (bads - dot(expected_bads_by_score, p))
    # For each pair, P(concordant) - P(discordant) is the difference between its probabilities.
    probability_differences = (
        2 * dot(expected_bads_by_score, np.cumsum(counts.goods))
        - dot(expected_bads_by_score, counts.goods)
        - bads * n
    )
    net_revenue = None if np.isnan(outlook.net_revenue) else outlook.net_revenue
    return Forecast(
        n=int(n),
        bad_rate=bads / n,
        auc=min(0.5 + probability_differences / (2 * pair_count), 1.0)
        if n > 1 and pair_count > 0
        else None,
        net_revenue=net_revenue,
        net_revenue_per_account=None if net_revenue is None else net_revenue / n,
    )
