"""Calibration metrics: observed bad rates against predicted probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, chdtrc

from scorewatch.config.columns import Score
from scorewatch.metrics.correlated_defaults import compute_correlated_p
from scorewatch.metrics.logistic import LogisticFits
from scorewatch.metrics.metric_values import MetricValue, Undefined
from scorewatch.metrics.results import Band, Group
from scorewatch.metrics.scale import to_probability, to_risk
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.sums import Floats, dot, iterate_blocks

NEEDS_PROBABILITY = (
    "expected_bads",
    "expected_bad_rate",
    "jeffreys_p",
    "hosmer_lemeshow_p",
    "spiegelhalter_z",
    "brier",
    "intercept_shift",
    "calibration_intercept",
    "calibration_slope",
)
NAMES = ("bad_rate", *NEEDS_PROBABILITY)


def to_valid_probabilities(score: Score, values: Floats) -> Floats | Undefined:
    """Convert score `values` to probabilities; Undefined if there are none or any is invalid."""
    p = to_probability(score, values)
    if p is None:
        score_description = (
            "grades without a 'pd'" if score.has_grade_names else "points without a 'scaling'"
        )
        return Undefined(f"{score_description} give no probability")
    if p.min(initial=0) < 0 or p.max(initial=0) > 1:
        return Undefined("some probabilities lie outside 0 to 1")
    return p


def compute_jeffreys_p(n: Floats, bads: Floats, rate: Floats) -> Floats:
    """Return the one-sided Jeffreys p-value, BetaCDF(rate; bads + ½, n - bads + ½).

    It is small if the observed bad rate exceeds `rate`.

    Reference: Brown, Cai and DasGupta (2001), Interval estimation for a binomial proportion.

    >>> round(float(compute_jeffreys_p(100, 10, 0.05)), 4)
    0.0182
    """
    return betainc(bads + 0.5, n - bads + 0.5, np.minimum(rate, 1))


class Calibration:
    """Compares observed bads with predicted probabilities, overall and by frozen score band."""

    def __init__(
        self, counts: ScoreCounts, score: Score, edges: Floats, design_effect: float
    ) -> None:
        self._counts, self._score, self._design_effect = counts, score, design_effect
        self._p = to_valid_probabilities(score, to_risk(score, counts.risk))
        self._band_indices, self._band_starts = _find_occupied_bands(counts.risk, score, edges)
        self._band_counts = counts.merged(self._band_starts)
        if not isinstance(self._p, Undefined):
            self._expected_by_score = counts.accounts * self._p
            self._band_expected_bads = np.add.reduceat(self._expected_by_score, self._band_starts)

    def figures(self) -> dict[str, MetricValue]:
        """Return the metrics in `NAMES`, and "correlated_p" if the score has a correlation."""
        totals = self._band_counts.merged(np.zeros(1, np.intp))
        n = totals.accounts.item()
        metrics: dict[str, MetricValue] = {"bad_rate": totals.bads.item() / n}
        if isinstance(self._p, Undefined):
            return metrics | dict.fromkeys(NEEDS_PROBABILITY, self._p)
        expected = float(self._band_expected_bads.sum())
        fits = LogisticFits(self._counts, self._score)
        coefficients = fits.line()
        test_arguments = (
            *_compute_effective_counts(totals, self._design_effect),
            expected / totals.accounts,
        )
        if (correlation := self._score.correlation) is not None:
            effective_size, bads, rate = (argument.item() for argument in test_arguments)
            metrics["correlated_p"] = compute_correlated_p(effective_size, bads, rate, correlation)
        return metrics | {
            "expected_bads": expected,
            "expected_bad_rate": expected / n,
            "jeffreys_p": compute_jeffreys_p(*test_arguments).item(),
            "hosmer_lemeshow_p": self._compute_hosmer_lemeshow_p(),
            "spiegelhalter_z": self._compute_spiegelhalter_z(self._p),
            "brier": brier(self._counts, self._p),
            "intercept_shift": fits.shift(),
            "calibration_intercept": coefficients
            if isinstance(coefficients, Undefined)
            else coefficients[0],
            "calibration_slope": coefficients
            if isinstance(coefficients, Undefined)
            else coefficients[1],
        }

    def _compute_hosmer_lemeshow_p(self) -> float:
        """Return the p-value of Σ (bads - np)² / np(1 - p) by band (Hosmer and Lemeshow, 1980).

        The model was not fitted to these accounts, so no degree of freedom is lost.
        """
        n, bads = _compute_effective_counts(self._band_counts, self._design_effect)
        p = np.minimum(self._band_expected_bads / self._band_counts.accounts, 1)
        squared_residuals = (bads - n * p) ** 2
        with np.errstate(divide="ignore", over="ignore"):
            terms = np.divide(
                squared_residuals,
                n * p * (1 - p),
                out=np.zeros_like(squared_residuals),
                where=squared_residuals > 0,
            )
        return float(chdtrc(len(n), terms.sum()))

    def _compute_spiegelhalter_z(self, p: Floats) -> MetricValue:
        """Return Σ (y - p)(1 - 2p) / √Σ (1 - 2p)² p(1 - p) (Spiegelhalter, 1986)."""
        weighted_expected = self._expected_by_score
        if self._counts.is_weighted:
            band_lengths = np.diff(self._band_starts, append=len(p))
            good_weight, bad_weight = (
                np.repeat(band_weights, band_lengths)
                for band_weights in _compute_mean_weights(self._band_counts)
            )
            weighted_expected = weighted_expected * (bad_weight * (1 - p) + good_weight * p)
        numerator = variance = 0.0
        for block_p, bads, expected, weighted in iterate_blocks(
            p, self._counts.bads, self._expected_by_score, weighted_expected
        ):
            coefficient = 1 - 2 * block_p
            numerator += dot(bads - expected, coefficient)
            variance += dot(weighted * (1 - block_p), coefficient * coefficient)
        if variance == 0:
            return Undefined("every probability is 0, one half or 1")
        return numerator / (variance * self._design_effect) ** 0.5

    def bands(self) -> list[Band]:
        """Return the counts and p-values of each non-empty band, in order of band index."""
        n, bads = self._band_counts.accounts, self._band_counts.bads
        effective_sizes, effective_bads = _compute_effective_counts(
            self._band_counts, self._design_effect
        )
        expected, correlation = self._compute_expected_by_band(), self._score.correlation

        def build_band(index: int) -> Band:
            fields = {"index": self._band_indices[index], "n": n[index], "bads": bads[index]}
            if expected is None:
                return Band(**fields, expected=None, jeffreys_p=None)
            test_arguments = (
                effective_sizes[index],
                effective_bads[index],
                expected[index] / n[index],
            )
            return Band(
                **fields,
                expected=expected[index],
                jeffreys_p=compute_jeffreys_p(*test_arguments).item(),
                correlated_p=None
                if correlation is None
                else compute_correlated_p(*test_arguments, correlation),
            )

        return [build_band(index) for index in self._band_indices.argsort().tolist()]

    def _compute_expected_by_band(self) -> Floats | None:
        """Return each non-empty band's expected bads, or None without probabilities.

        A grade with a configured PD uses that PD, regardless of the scores within it.
        """
        if pds := self._score.grade_pds:
            pds_by_index = pds[::-1] if self._score.higher_is_safer else pds
            return self._band_counts.accounts * np.take(pds_by_index, self._band_indices)
        return None if isinstance(self._p, Undefined) else self._band_expected_bads

    def halves(self) -> list[Group]:
        """Return the safer and the riskier half, split at the score boundary nearest the median.

        The list is empty without probabilities, or with fewer than two distinct scores.
        """
        counts = self._counts
        if isinstance(self._p, Undefined) or len(counts.risk) < 2:
            return []
        half_count = counts.safer[-1] / 2
        split = int(np.searchsorted(counts.safer, half_count))
        if half_count - counts.safer[split - 1] <= counts.safer[split] - half_count:
            split -= 1
        split = min(max(split, 1), len(counts.risk) - 1)
        return [
            Group(
                n=counts.accounts[part].sum(),
                bads=counts.bads[part].sum(),
                expected=self._expected_by_score[part].sum(),
            )
            for part in (slice(split), slice(split, None))
        ]


def brier(counts: ScoreCounts, p: Floats) -> float:
    """Return the mean of (y - p)², given `p` for each distinct score (Brier, 1950)."""
    squared_errors = sum(
        dot(goods, block_p**2) + dot(bads, (1 - block_p) ** 2)
        for block_p, goods, bads in iterate_blocks(p, counts.goods, counts.bads)
    )
    return squared_errors / (counts.all_goods + counts.all_bads)


def _find_occupied_bands(
    risk: Floats, score: Score, edges: Floats
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each non-empty band's index, safest first, and its start offset in `risk`."""
    indices = np.arange(len(edges) + 1)
    if score.higher_is_safer:
        indices, inner_bounds = indices[::-1], np.searchsorted(risk, to_risk(score, edges)[::-1])
    else:
        inner_bounds = np.searchsorted(risk, edges, "right")
    bounds = np.concatenate(([0], inner_bounds, [len(risk)]))
    is_occupied = bounds[1:] > bounds[:-1]
    return indices[is_occupied], bounds[:-1][is_occupied]


def _compute_mean_weights(groups: ScoreCounts) -> tuple[Floats, Floats]:
    """Return Σw²/Σw of each group's goods and of its bads.

    A group without goods, or without bads, takes that class's value over all groups.
    """
    pooled_mean = (groups.goods_squared + groups.bads_squared).sum() / groups.accounts.sum()

    def compute_class_means(squared_weight: Floats, weight: Floats) -> Floats:
        class_mean = squared_weight.sum() / weight.sum() if weight.any() else pooled_mean
        return np.divide(
            squared_weight, weight, out=np.full(len(weight), class_mean), where=weight > 0
        )

    return compute_class_means(groups.goods_squared, groups.goods), compute_class_means(
        groups.bads_squared, groups.bads
    )


def _compute_effective_counts(groups: ScoreCounts, design_effect: float) -> tuple[Floats, Floats]:
    """Return the accounts and bads of an unweighted sample with an equally precise bad rate.

    Kish's effective size is unsuitable: it ignores that weights differ by outcome when bads are
    oversampled.
    Reference: Korn and Graubard (1998), Survey Methodology 24(2).
    """
    if not groups.is_weighted:
        return groups.accounts / design_effect, groups.bads / design_effect
    good_weight, bad_weight = _compute_mean_weights(groups)
    rate = groups.bads / groups.accounts
    weight = bad_weight * (1 - rate) + good_weight * rate
    return groups.accounts / weight, groups.bads / weight
