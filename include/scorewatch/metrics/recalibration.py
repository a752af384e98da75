"""Fit a correction of a model's probabilities, and evaluate it on another cohort."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from scorewatch.common.errors import UsageError
from scorewatch.config.columns import Score
from scorewatch.config.model_types import MODEL_TYPES
from scorewatch.metrics.calibration import brier, to_valid_probabilities
from scorewatch.metrics.logistic import LogisticFits
from scorewatch.metrics.metric_values import NO_ACCOUNTS, Undefined
from scorewatch.metrics.results import Result
from scorewatch.metrics.scale import compute_decline_threshold, from_log_odds, to_log_odds, to_risk
from scorewatch.metrics.summary import Summary
from scorewatch.metrics.sums import Floats, dot, total

SLOPE_SIGNIFICANCE = 0.01
# This changes the odds by about 20% at two units of log-odds from the portfolio's centre.
MATERIAL_SLOPE_CHANGE = 0.1


class Recalibration(Result):
    """New = intercept + slope × old, in the log-odds of going bad, or in a value's own unit."""

    intercept: float
    slope: float = 1
    # The fitted slope and its p-value, whether or not a slope is proposed.
    fitted_slope: float | None = None
    slope_p_value: float | None = None

    def apply(self, score: Score, values: ArrayLike) -> Floats:
        """Return the recalibrated probabilities, points or values, on the scale of `values`.

        >>> doubled_odds = Recalibration(intercept=math.log(2))
        >>> doubled_odds.apply(Score(column="pd"), [0, 0.2, 1]).round(4).tolist()
        [0.0, 0.3333, 1.0]
        """
        if not MODEL_TYPES[score.kind].has_bads:
            new_values = self.intercept + self.slope * np.asarray(values, np.float64)
            return new_values.clip(*score.range) if score.range else new_values
        old_log_odds = to_log_odds(score, values)
        new_scores = (
            None
            if old_log_odds is None
            else from_log_odds(score, self.intercept + self.slope * old_log_odds)
        )
        if new_scores is None:
            raise UsageError("points need a 'scaling' to be recalibrated")
        return new_scores

    def compute_points_offset(self, score: Score) -> float:
        """Return the offset in: new points = offset + slope × old points. Needs scaled points."""
        return float(self.apply(score, 0))

    def compute_equivalent_cutoff(self, score: Score, cutoff: float) -> float:
        """Return the cut-off on current scores that is equivalent to `cutoff` on new scores."""
        inverse = Recalibration(intercept=-self.intercept / self.slope, slope=1 / self.slope)
        return float(inverse.apply(score, cutoff))


class ProbabilityMetrics(Result):
    """The metrics of one set of probabilities.

    `approval_rate` needs a cut-off, and `net_revenue` needs a cut-off and revenue.
    """

    actual_to_expected: float | None
    brier: float
    approval_rate: float | None
    net_revenue: float | None


class RecalibrationTrial(Result):
    n: int
    before: ProbabilityMetrics
    after: ProbabilityMetrics

    @property
    def improves(self) -> bool:
        return self.after.brier < self.before.brier


def fit_recalibration(
    summary: Summary, score: Score, design_effect: float = 1
) -> Recalibration | Undefined:
    """Fit the shift that makes expected bads equal observed, or a shift and slope if needed.

    A slope is proposed if it differs from 1 by at least 0.1, at p < 0.01 by Wald's test. A slope of
    0 or less is never proposed, since it would reverse the ranking.
    Reference: Steyerberg (2019), Clinical Prediction Models, on updating a model.
    """
    if (counts := summary.tally) is None:
        return NO_ACCOUNTS
    values = to_risk(score, counts.risk)
    if isinstance(p := to_valid_probabilities(score, values), Undefined):
        return p
    fits = LogisticFits(counts, score)
    shift, coefficients = fits.shift(), fits.line()
    if isinstance(shift, Undefined):
        return shift
    if isinstance(coefficients, Undefined):
        return Recalibration(intercept=shift)
    intercept, slope = coefficients
    standard_error = fits.compute_slope_standard_error(intercept, slope) * design_effect**0.5
    p_value = float(2 * ndtr(-abs(slope - 1) / standard_error))
    shift_only = Recalibration(intercept=shift, fitted_slope=slope, slope_p_value=p_value)
    if p_value < SLOPE_SIGNIFICANCE and abs(slope - 1) >= MATERIAL_SLOPE_CHANGE and slope > 0:
        return shift_only.model_copy(update={"intercept": intercept, "slope": slope})
    return shift_only


def evaluate_recalibration(
    proposal: Recalibration,
    summary: Summary,
    score: Score,
    target: float = 1,
    *,
    has_declined: bool = False,
) -> RecalibrationTrial | Undefined:
    """Evaluate held-out accounts before and after `proposal`, at the current cut-off.

    A deliberately conservative model is calibrated if `target` times its forecast is. If the
    proposal would have approved declined applicants, whose outcomes are unobserved, the approval
    rate and net revenue after it are None.
    """
    if summary.tally is None:
        return NO_ACCOUNTS
    if isinstance(
        p := to_valid_probabilities(score, to_risk(score, summary.tally.risk)), Undefined
    ):
        return p
    cutoff = new_cutoff = score.cutoff
    if has_declined and cutoff is not None:
        current_risk, proposed_risk = to_risk(
            score, [cutoff, proposal.compute_equivalent_cutoff(score, cutoff)]
        )
        if proposed_risk > current_risk and not math.isclose(proposed_risk, current_risk):
            new_cutoff = None
    return RecalibrationTrial(
        n=summary.rows,
        before=_evaluate_scores(summary, score, cutoff, target),
        after=_evaluate_scores(
            rescore_summary(summary, proposal, score), score, new_cutoff, target
        ),
    )


def rescore_summary(summary: Summary, proposal: Recalibration, score: Score) -> Summary:
    """Return `summary` with `proposal` applied to its scores, in the same order."""
    assert summary.tally
    new_scores = proposal.apply(score, to_risk(score, summary.tally.risk))
    return replace(summary, tally=replace(summary.tally, risk=to_risk(score, new_scores)))


def _evaluate_scores(
    summary: Summary, score: Score, cutoff: float | None, target: float
) -> ProbabilityMetrics:
    counts = summary.tally
    assert counts
    p = to_valid_probabilities(score, to_risk(score, counts.risk))
    assert not isinstance(p, Undefined)
    approval_rate = net_revenue = None
    if cutoff is not None:
        accepted_score_count = int(
            np.searchsorted(counts.risk, compute_decline_threshold(score, cutoff))
        )
        approval_rate = counts.safer[accepted_score_count] / counts.safer[-1]
        if summary.money and counts.amount is not None:
            net_revenue = summary.money.if_all_declined + total(
                counts.amount[:accepted_score_count]
            )
    expected_bads = dot(counts.accounts, p) * target
    return ProbabilityMetrics(
        actual_to_expected=counts.all_bads / expected_bads if expected_bads > 0 else None,
        brier=brier(counts, np.minimum(target * p, 1)),
        approval_rate=approval_rate,
        net_revenue=net_revenue,
    )
