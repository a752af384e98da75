"""The book's realised revenue, and the revenue of the model's decisions at each cut-off."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorewatch.config.columns import Score
from scorewatch.metrics.metric_values import NO_CUTOFF, MetricValue, Undefined
from scorewatch.metrics.ranking import CHART_DECIMALS, DEPTHS
from scorewatch.metrics.results import CutoffPoint
from scorewatch.metrics.scale import RELATIVE_TOLERANCE, compute_decline_threshold, to_risk
from scorewatch.metrics.score_counts import ScoreCounts, compute_prefix_sums
from scorewatch.metrics.summary import Earnings, RevenueSums, Summary
from scorewatch.metrics.sums import Floats

MODEL_NAMES = (
    "net_revenue",
    "net_revenue_per_account",
    "net_revenue_se",
    "mean_absolute_amount",
    "best_cutoff",
    "best_net_revenue",
    "best_cutoff_gain",
)
BOOK_NAMES = (
    "book_revenue",
    "book_revenue_per_account",
    "book_revenue_se",
    "book_mean_absolute_amount",
    "override_revenue",
)
NAMES = (*MODEL_NAMES, *BOOK_NAMES)
# The relative tolerance within which two revenues are treated as equal.
REVENUE_TOLERANCE = 1e-12


def compute_book_metrics(summary: Summary, design_effect: float) -> dict[str, MetricValue]:
    """Return the metrics in `BOOK_NAMES`: realised revenue, regardless of the cut-off."""
    if isinstance(revenue := summary.book_money, Undefined):
        return dict.fromkeys(BOOK_NAMES, revenue)
    overrides = revenue.overrides if summary.confusion else NO_CUTOFF
    return dict(
        zip(
            BOOK_NAMES,
            (*compute_earnings_metrics(revenue.book, design_effect), overrides),
            strict=True,
        )
    )


def compute_earnings_metrics(earnings: Earnings, design_effect: float) -> tuple[MetricValue, ...]:
    """Return the total, the mean, the mean's standard error and the mean absolute amount."""
    standard_error: MetricValue = Undefined("an error needs two accounts")
    if (variance := earnings.variance_of_mean) is not None:
        standard_error = (variance * design_effect) ** 0.5
    return (
        earnings.amount,
        earnings.mean,
        standard_error,
        earnings.absolute_amount / (earnings.weight or 1),
    )


class CutoffRevenue:
    """Net revenue by cut-off, from a `ScoreCounts` whose `amount` is the gain from accepting."""

    def __init__(
        self, money: RevenueSums, tally: ScoreCounts, score: Score, has_declined: bool
    ) -> None:
        assert tally.amount is not None
        self._revenue, self._tally, self._score = money, tally, score
        # A list of one element, or empty without a cut-off.
        self._current_cutoff = [] if score.cutoff is None else [score.cutoff]
        # Declined applicants' outcomes are unobserved, so no looser cut-off is evaluated.
        self._max_cutoff_risk = (
            to_risk(score, self._current_cutoff).min(initial=np.inf) if has_declined else np.inf
        )
        # Element k is the gain from accepting the k safest scores.
        self._cumulative_gains = compute_prefix_sums(tally.amount)
        self._tolerance = REVENUE_TOLERANCE * max(
            self._cumulative_gains.max(), -self._cumulative_gains.min()
        )
        self._best_cutoff = self._find_best_cutoff()

    def figures(self, design_effect: float) -> dict[str, MetricValue]:
        """Return the metrics in `MODEL_NAMES`."""
        best_revenue, current_revenue = self._compute_net_revenue(
            [self._best_cutoff, *self._current_cutoff]
        )[[0, -1]]
        gain = max(best_revenue - current_revenue, 0.0) if self._current_cutoff else NO_CUTOFF
        values = (
            *compute_earnings_metrics(self._revenue.model, design_effect),
            self._best_cutoff,
            best_revenue,
            gain,
        )
        return dict(zip(MODEL_NAMES, values, strict=True))

    def curve(self) -> list[CutoffPoint]:
        """Return points at rounded score percentiles, and at the best and the current cut-off."""
        risk, safer = self._tally.risk, self._tally.safer
        percentiles = to_risk(self._score, risk[np.searchsorted(safer[1:-1], DEPTHS * safer[-1])])
        rounded = [float(f"{cutoff:.4g}") for cutoff in percentiles.tolist()]
        cutoffs = self._filter_allowed(
            np.unique([*rounded, self._best_cutoff, *self._current_cutoff])
        )
        approval_rates = np.round(safer[self._count_accepted(cutoffs)] / safer[-1], CHART_DECIMALS)
        columns = cutoffs, approval_rates, self._compute_net_revenue(cutoffs)
        return list(map(CutoffPoint, *(column.tolist() for column in columns), strict=True))

    def _count_accepted(self, cutoffs: ArrayLike) -> NDArray[np.intp]:
        """Return the number of distinct scores that each of `cutoffs` accepts."""
        return np.searchsorted(self._tally.risk, compute_decline_threshold(self._score, cutoffs))

    def _compute_net_revenue(self, cutoffs: ArrayLike) -> Floats:
        net = self._revenue.if_all_declined + self._cumulative_gains[self._count_accepted(cutoffs)]
        # Identical decisions must give an identical value, despite the different summation order.
        model_revenue = self._revenue.model.amount
        return np.where(np.abs(net - model_revenue) <= self._tolerance, model_revenue, net)

    def _filter_allowed(self, cutoffs: Floats) -> Floats:
        is_allowed = to_risk(self._score, cutoffs) <= self._max_cutoff_risk
        if self._score.is_probability:
            is_allowed &= (cutoffs <= 1) | (self._tally.risk[-1] > 1)
        return cutoffs[is_allowed]

    def _find_best_cutoff(self) -> float:
        """Return the loosest revenue-maximising cut-off among the distinct scores and extremes."""
        score, risk = self._score, self._tally.risk
        # A score equal to a cut-off is on its high side, so one extreme must exceed all scores.
        highest = float(to_risk(score, risk[[0, -1]]).max())
        extreme = highest + (abs(highest) or 1) * 10 * RELATIVE_TOLERANCE
        if self._current_cutoff and self._count_accepted(
            self._current_cutoff
        ) == self._count_accepted(extreme):
            extreme = self._current_cutoff[0]
        limit = self._current_cutoff if np.isfinite(self._max_cutoff_risk) else []
        cutoffs = self._filter_allowed(
            np.concatenate((self._find_candidate_cutoffs(), [extreme], limit))
        )
        gains = self._cumulative_gains[self._count_accepted(cutoffs)]
        best_cutoffs = cutoffs[gains >= gains.max() - self._tolerance]
        return float(best_cutoffs[np.argmax(to_risk(score, best_cutoffs))])

    def _find_candidate_cutoffs(self) -> Floats:
        """Return the distinct scores around the maximum gain, to avoid searching all the others."""
        risk = self._tally.risk
        risk = risk[: np.searchsorted(risk, self._max_cutoff_risk, "right")]
        if not len(risk):
            return risk
        gains = self._cumulative_gains[: len(risk) + 1]
        peak_cutoff = to_risk(self._score, risk[min(int(gains.argmax()), len(risk) - 1)])
        is_near_peak = (
            gains >= self._cumulative_gains[self._count_accepted(peak_cutoff)] - self._tolerance
        )
        first, last = int(is_near_peak.argmax()) - 1, len(risk) - int(is_near_peak[::-1].argmax())
        low, high = risk[max(first, 0)], risk[min(last, len(risk) - 1)]
        margin = 2 * RELATIVE_TOLERANCE * max(abs(low), abs(high))
        window = np.searchsorted(risk, low - margin), np.searchsorted(risk, high + margin, "right")
        return to_risk(self._score, risk[slice(*window)])


def compute_decline_denominator(baseline: float, mean_absolute_amount: float) -> float:
    """Return the denominator of a relative revenue decline from `baseline`.

    It is at least `mean_absolute_amount` / 4. Otherwise any small decline would alert for a book
    near break-even.
    """
    return max(abs(baseline), mean_absolute_amount / 4)
