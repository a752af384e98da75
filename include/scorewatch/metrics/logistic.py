"""Maximum-likelihood fits of the outcome on a score's log-odds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.columns import Score
from scorewatch.metrics.metric_values import NO_BADS, NO_GOODS, MetricValue, Undefined
from scorewatch.metrics.scale import logistic, to_log_odds, to_risk
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.sums import Floats, dot, iterate_blocks

# Newton's method converges quadratically, so after a step this small the error is about 1e-12.
STEP_TOLERANCE = 1e-6
MAX_STEPS = 200
COARSE_GROUP_COUNT = 1 << 14
NO_FIT = Undefined("the logistic fit does not converge")
SEPARATED = Undefined("the score separates goods from bads completely")


@dataclass(frozen=True)
class _Likelihood:
    """The likelihood of ln(odds) = intercept + slope × x, for `x` in ascending order.

    `bads` and `bads_times_x` are the sufficient statistics of the outcomes.
    """

    x: Floats
    accounts: Floats
    bads: float
    bads_times_x: float

    def maximise(
        self, intercept: float, slope: float, *, fit_slope: bool
    ) -> tuple[float, float] | None:
        """Return the fitted (intercept, slope) from these starting values; None on failure.

        Uses Newton's method, halving any long step that would lower the likelihood.
        """
        if len(self.x) > 4 * COARSE_GROUP_COUNT:
            intercept, slope = self._coarse_likelihood.maximise(
                intercept, slope, fit_slope=fit_slope
            ) or (intercept, slope)
        for _ in range(MAX_STEPS):
            step = self._compute_newton_step(intercept, slope, fit_slope)
            if step is None:
                return None
            intercept_step, slope_step = step
            max_change = max(
                abs(intercept_step + slope_step * self.x[0]),
                abs(intercept_step + slope_step * self.x[-1]),
            )
            if (
                max(abs(intercept_step), abs(slope_step)) < STEP_TOLERANCE
                and max_change < 100 * STEP_TOLERANCE
            ):
                return intercept + intercept_step, slope + slope_step
            # A step that changes no log-odds by more than 1 always increases the likelihood.
            log_likelihood = self._evaluate(intercept, slope) if max_change > 1 else 0
            while (
                max_change > 1
                and not self._evaluate(intercept + intercept_step, slope + slope_step)
                > log_likelihood
            ):
                intercept_step, slope_step, max_change = (
                    intercept_step / 2,
                    slope_step / 2,
                    max_change / 2,
                )
            intercept, slope = intercept + intercept_step, slope + slope_step
        return None

    @cached_property
    def _coarse_likelihood(self) -> _Likelihood:
        """Return the likelihood with nearby scores merged, to give a starting point.

        From its maximum, one Newton step over all the scores remains.
        """
        grid = np.linspace(self.x[0], self.x[-1], COARSE_GROUP_COUNT, endpoint=False)
        starts = np.unique(np.searchsorted(self.x, grid))
        accounts = np.add.reduceat(self.accounts, starts)
        x = np.add.reduceat(self.accounts * self.x, starts) / accounts
        return _Likelihood(x, accounts, self.bads, self.bads_times_x)

    def _evaluate(self, intercept: float, slope: float) -> float:
        """Return the log-likelihood at `intercept` and `slope`."""
        normaliser = dot(self.accounts, np.logaddexp(0, intercept + slope * self.x))
        return intercept * self.bads + slope * self.bads_times_x - normaliser

    def _compute_newton_step(
        self, intercept: float, slope: float, fit_slope: bool
    ) -> tuple[float, float] | None:
        """Return the (intercept, slope) step, or None if the information matrix is singular."""
        gradient, gradient_x, information, information_x, information_xx = (
            self.bads,
            self.bads_times_x,
            0.0,
            0.0,
            0.0,
        )
        for x, accounts in iterate_blocks(self.x, self.accounts):
            p = logistic(intercept + slope * x)
            expected = accounts * p
            variance = expected * (1 - p)
            gradient -= float(expected.sum())
            information += float(variance.sum())
            if fit_slope:
                gradient_x -= dot(expected, x)
                information_x += dot(variance, x)
                information_xx += dot(variance * x, x)
        if not fit_slope:
            return (gradient / information, 0.0) if information > 1e-200 else None
        determinant = information * information_xx - information_x * information_x
        if not determinant > 1e-200:
            return None
        return (
            (information_xx * gradient - information_x * gradient_x) / determinant,
            (information * gradient_x - information_x * gradient) / determinant,
        )


class LogisticFits:
    """Logistic regressions of the outcome on the log-odds x, for a score with probabilities.

    A probability of exactly 0 or 1 is unchanged by any shift or slope, so it is excluded from fits.
    Reference: Cox (1958), Two further applications of a model for binary regression.
    """

    def __init__(self, tally: ScoreCounts, score: Score) -> None:
        x = to_log_odds(score, to_risk(score, tally.risk))
        assert x is not None
        first, end = np.searchsorted(x, -np.inf, "right"), np.searchsorted(x, np.inf)
        self._tally, self._finite_slice = tally, slice(first, end)
        self._certain_bads = float(tally.accounts[end:].sum())
        self._x, self._accounts = x[self._finite_slice], tally.accounts[self._finite_slice]
        self._total_weight = float(self._accounts.sum())
        # Centre the log-odds, so that the intercept and the slope are nearly uncorrelated.
        self._centre = (
            dot(self._x, self._accounts) / self._total_weight if self._total_weight else 0.0
        )
        self._x -= self._centre

    def shift(self) -> MetricValue:
        """Return the constant log-odds shift that makes expected bads equal observed bads."""
        if not (self._tally.all_bads and self._tally.all_goods):
            return NO_GOODS if self._tally.all_bads else NO_BADS
        bads = self._tally.all_bads - self._certain_bads
        if not 0 < bads < self._total_weight:
            return Undefined("no shift moves probabilities of exactly 0 or 1")
        initial_intercept = math.log(bads / (self._total_weight - bads))
        fit = _Likelihood(self._x, self._accounts, bads, 0).maximise(
            initial_intercept, 1, fit_slope=False
        )
        return NO_FIT if fit is None else fit[0] - self._centre

    def line(self) -> tuple[float, float] | Undefined:
        """Return the intercept and slope of ln(odds of going bad) = intercept + slope × x."""
        if not (self._tally.all_bads and self._tally.all_goods):
            return NO_GOODS if self._tally.all_bads else NO_BADS
        if len(self._x) < 2:
            return Undefined("a slope needs two distinct probabilities between 0 and 1")
        goods, bads = self._tally.goods[self._finite_slice], self._tally.bads[self._finite_slice]
        if not _has_class_overlap(goods > 0, bads > 0):
            return SEPARATED
        likelihood = _Likelihood(self._x, self._accounts, float(bads.sum()), dot(bads, self._x))
        # Starting at slope 0 keeps Newton's method stable, however poor the calibration is.
        fit = likelihood.maximise(math.log(likelihood.bads / goods.sum()), 0, fit_slope=True)
        return NO_FIT if fit is None else (fit[0] - fit[1] * self._centre, fit[1])

    def compute_slope_standard_error(self, intercept: float, slope: float) -> float:
        """Return the slope's standard error: Wald's, or with weights the sandwich estimate."""
        p = logistic(intercept + slope * (self._x + self._centre))
        variance = self._accounts * p * (1 - p)
        squared_deviations = (self._x - dot(variance, self._x) / variance.sum()) ** 2
        information = dot(variance, squared_deviations)
        if not self._tally.is_weighted:
            return information**-0.5
        goods, bads = self._tally.goods_squared, self._tally.bads_squared
        residuals = goods[self._finite_slice] * p**2 + bads[self._finite_slice] * (1 - p) ** 2
        return dot(residuals, squared_deviations) ** 0.5 / information


def _has_class_overlap(has_goods: NDArray[np.bool_], has_bads: NDArray[np.bool_]) -> bool:
    """Return True if some good is riskier than some bad, and some bad than some good.

    Otherwise the maximum-likelihood slope is infinite.
    """
    return bool(
        has_goods[has_bads.argmax() + 1 :].any() and has_bads[has_goods.argmax() + 1 :].any()
    )
