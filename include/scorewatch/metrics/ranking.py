"""Discrimination metrics: AUC, Gini, KS and their curves."""

import numpy as np

from scorewatch.metrics.accounts import variance_of_mean
from scorewatch.metrics.metric_values import NO_BADS, NO_GOODS, MetricValue, Undefined
from scorewatch.metrics.results import DesignEffects, KsPoint
from scorewatch.metrics.score_counts import ScoreCounts, compute_prefix_sums
from scorewatch.metrics.sums import Floats, dot

NAMES = ("auc", "auc_se", "gini", "ks", "ks_se")
DEPTHS = np.arange(101) / 100
CHART_DECIMALS = 6
TOO_FEW_PER_CLASS = Undefined("an error needs two goods and two bads")


def compute_placements(counts: Floats) -> Floats:
    """Return the fraction of `counts` before each element, plus half of the element's own."""
    cumulative = compute_prefix_sums(counts)
    return (cumulative[:-1] + counts / 2) / cumulative[-1]


def compute_auc(goods: Floats, bads: Floats) -> float:
    """Return P(a bad is riskier than a good), from counts by ascending risk. Ties count half."""
    return min(dot(bads, compute_placements(goods)) / float(bads.sum()), 1.0)


class Ranking:
    """The ROC curve of a `ScoreCounts`, and the metrics and curves derived from it."""

    def __init__(self, tally: ScoreCounts) -> None:
        # Consecutive scores without bads are one line segment on every curve, so merge them.
        has_bads = tally.bads > 0
        starts = np.flatnonzero(np.concatenate(([True], has_bads[1:] | has_bads[:-1])))
        self._steps = tally.merged(starts)
        # The vertices of the curves, starting at the riskiest score.
        self._cumulative_goods = compute_prefix_sums(self._steps.goods[::-1])
        self._cumulative_bads = compute_prefix_sums(self._steps.bads[::-1])
        self._depth = (self._cumulative_goods + self._cumulative_bads) / (
            self._cumulative_goods[-1] + self._cumulative_bads[-1]
        )
        self._has_goods, self._has_bads = (
            self._cumulative_goods[-1] > 0,
            self._cumulative_bads[-1] > 0,
        )
        self._cumulative_goods /= self._cumulative_goods[-1] or 1
        self._cumulative_bads /= self._cumulative_bads[-1] or 1
        distances = np.abs(self._cumulative_bads - self._cumulative_goods)
        self._ks_index = int(np.argmax(distances >= distances.max() - 1e-14))

    @property
    def ks_threshold(self) -> float:
        """Return the lowest risk on the risky side of the KS point; infinity if there is none."""
        return float(self._steps.risk[-self._ks_index]) if self._ks_index else np.inf

    def find_equidistant_thresholds(self, segment_count: int) -> Floats:
        """Return risk thresholds that split the ROC curve into segments of about equal length.

        The lengths do not depend on the bad rate.
        """
        path_lengths = self._cumulative_goods + self._cumulative_bads
        vertex_indices = path_lengths.searchsorted(
            np.linspace(0, path_lengths[-1], segment_count + 1)[1:-1]
        )
        return self._steps.risk[-vertex_indices]

    def figures(self, effects: DesignEffects) -> dict[str, MetricValue]:
        """Return AUC, Gini and KS, with standard errors scaled by the design `effects`.

        AUC's error follows DeLong, DeLong and Clarke-Pearson (1988). KS's error is that of a
        difference of two proportions, at the KS threshold.
        """
        if not (self._has_goods and self._has_bads):
            return dict.fromkeys(NAMES, NO_GOODS if self._has_bads else NO_BADS)
        steps = self._steps
        auc = compute_auc(steps.goods, steps.bads)
        goods, bads = self._cumulative_goods[self._ks_index], self._cumulative_bads[self._ks_index]
        is_beyond_threshold = steps.risk >= self.ks_threshold
        return {
            "auc": auc,
            "auc_se": self._compute_standard_error(
                1 - compute_placements(steps.bads) - auc,
                compute_placements(steps.goods) - auc,
                effects.auc,
            ),
            "gini": 2 * auc - 1,
            "ks": abs(bads - goods),
            "ks_se": self._compute_standard_error(
                is_beyond_threshold - goods, is_beyond_threshold - bads, effects.ks
            ),
        }

    def _compute_standard_error(
        self, goods_deviation: Floats, bads_deviation: Floats, design_effect: float
    ) -> MetricValue:
        """Return the standard error of a mean over the goods plus a mean over the bads."""
        steps, variance = self._steps, 0.0
        for deviation, weight, squared_weights in (
            (goods_deviation, steps.all_goods, steps.goods_squared),
            (bads_deviation, steps.all_bads, steps.bads_squared),
        ):
            class_variance = variance_of_mean(
                dot(squared_weights, deviation**2), weight, float(squared_weights.sum())
            )
            if class_variance is None:
                return TOO_FEW_PER_CLASS
            variance += class_variance
        return (variance * design_effect) ** 0.5

    def gains(self) -> list[float]:
        """Return the share of all bads in the riskiest 1%, 2% … of accounts, linear within ties."""
        return (
            np.interp(DEPTHS[1:], self._depth, self._cumulative_bads).tolist()
            if self._has_bads
            else []
        )

    def ks_curve(self) -> list[KsPoint]:
        """Return points at each percent of depth and at the KS point; none without both classes."""
        if not (self._has_goods and self._has_bads):
            return []
        depths = np.union1d(DEPTHS, self._depth[self._ks_index])
        shares = [
            np.interp(depths, self._depth, cumulative)
            for cumulative in (self._cumulative_goods, self._cumulative_bads)
        ]
        return list(
            map(KsPoint, *np.round([depths, *shares], CHART_DECIMALS).tolist(), strict=True)
        )
