"""Attribute a period's change in mean score to the features.

A feature's contribution is the change in its bins' shares times their effects. With a scorecard's
points as the effects, this is the characteristic analysis.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import Period
from scorewatch.config.columns import ScorecardRow
from scorewatch.queries.reader import History
from scorewatch.schemas.day import Day
from scorewatch.schemas.score_fit import ScoreFit, ScoreUnit
from scorewatch.schemas.snapshot import ALL, Bins, LevelBins, Snapshot

UNEXPLAINED = "(unexplained)"
# Below this R², the effects are too unreliable to rank the features by.
MIN_R_SQUARED = 0.5

# By feature, each bin's effect. NaN where it is unknown.
type Effects = Mapping[str, NDArray[np.float64]]


class FeatureEffect(NamedTuple):
    """A feature's mean effect on the score, in development and in a period."""

    feature: str
    development_mean: float
    current_mean: float
    # Of its effect in development: how much the score depends on the feature at all.
    standard_deviation: float
    # The period's rows in bins that development lacked, whose effect is left unexplained.
    unknown_share: float

    @property
    def contribution(self) -> float:
        return self.current_mean - self.development_mean


@dataclass(frozen=True)
class ScoreAttribution:
    """One period's and segment's change in mean score from development. Values are in `unit`."""

    # Every feature that has rows, the largest absolute contribution first.
    features: list[FeatureEffect]
    total_change: float
    # True if `total_change` comes from the score's bins, as some day has no stored score sum.
    is_total_estimated: bool
    unit: ScoreUnit
    # Of the score, over the whole development sample.
    standard_deviation: float
    r_squared: float
    # The features whose effects are the points of `scorecard`, and not fitted.
    scorecard_features: frozenset[str]

    @cached_property
    def contributions(self) -> dict[str, float]:
        """Return each feature's contribution, the largest absolute value first."""
        return {effect.feature: effect.contribution for effect in self.features}

    @property
    def unexplained(self) -> float:
        return self.total_change - math.fsum(self.contributions.values())

    @property
    def can_rank(self) -> bool:
        """Return True if the fit is good enough to rank the features by their contributions."""
        return self.r_squared >= MIN_R_SQUARED


def compute_score_attribution(
    history: History, period: Period, segment: str = ALL
) -> ScoreAttribution | None:
    """Return None if the version has no fit, or `segment` has no scores now or in development."""
    if history.snapshot.score_fit is None:
        return None
    days = history.days(period.first, period.last)
    return compute_score_attributions(history, days, [period], segment).get(period)


def compute_score_attributions(
    history: History, days: Mapping[date, Day], periods: list[Period], segment: str
) -> dict[Period, ScoreAttribution]:
    """Return the attribution of each of `periods` that has one. `days` must cover them."""
    snapshot, fit = history.snapshot, history.snapshot.score_fit
    if fit is None or segment not in fit.segment_means:
        return {}
    points = get_scorecard_points(history) if fit.unit == "points" else {}
    effects = {
        bins.column: np.array(fit.effects.get(bins.column, [0] * len(bins.labels)), float)
        for bins in snapshot.columns[snapshot.first_feature :]
    } | points
    attributions = {}
    for period, counts in zip(periods, history.period_counts(segment, periods), strict=True):
        period_days = [days[day] for day in period.days() if day in days]
        has_sums = all(day.score_sums for day in period_days if day.get_segment_row_count(segment))
        mean = (
            _compute_mean_score(period_days, segment)
            if has_sums
            else _estimate_mean_score(snapshot, fit, counts, segment)
        )
        if mean is not None:
            attributions[period] = ScoreAttribution(
                features=compute_feature_effects(snapshot, effects, counts, segment),
                total_change=mean - fit.segment_means[segment],
                is_total_estimated=not has_sums,
                unit=fit.unit,
                standard_deviation=fit.standard_deviation,
                r_squared=fit.r_squared,
                scorecard_features=frozenset(points),
            )
    return attributions


def compute_feature_effects(
    snapshot: Snapshot, effects: Effects, counts: NDArray[Any], segment: str
) -> list[FeatureEffect]:
    """Return the features of `effects` that have rows, the largest absolute contribution first."""
    if not effects:
        return []
    flat_effects = np.zeros(snapshot.width)
    for subject, span in zip(snapshot.subjects, snapshot.spans, strict=True):
        flat_effects[span] = effects.get(subject, 0)
    bin_effects = snapshot.by_column(flat_effects)
    is_unknown, bin_effects = np.isnan(bin_effects), np.nan_to_num(bin_effects)
    histograms = snapshot.by_column(np.stack([snapshot.development(segment), counts]))
    row_counts = histograms.sum(axis=-1, keepdims=True)
    shares = histograms / np.where(row_counts > 0, row_counts, 1)
    means = (shares * bin_effects).sum(axis=-1)
    variances = (shares[0] * (bin_effects - means[0, :, None]) ** 2).sum(axis=-1)
    statistics = np.column_stack(
        [*means, np.sqrt(variances), (shares[1] * is_unknown).sum(axis=-1)]
    )
    feature_effects = [
        FeatureEffect(subject, *values)
        for subject, values, has_rows in zip(
            snapshot.subjects, statistics.tolist(), row_counts.all(axis=(0, 2)), strict=True
        )
        if has_rows and subject in effects
    ]
    return sorted(feature_effects, key=lambda effect: -abs(effect.contribution))


def compute_characteristics(
    history: History, counts: NDArray[Any], segment: str = ALL
) -> list[FeatureEffect]:
    """Return the mean points of the features in `scorecard`, the largest change first."""
    return compute_feature_effects(history.snapshot, get_scorecard_points(history), counts, segment)


def get_scorecard_points(history: History) -> dict[str, NDArray[np.float64]]:
    """Return the points of each bin, for the features in `scorecard`."""
    scorecard = history.model.scorecard
    return {
        bins.column: np.array(_get_bin_points(bins, scorecard[bins.column]), float)
        for bins in history.snapshot.columns
        if bins.column in scorecard
    }


def _compute_mean_score(days: Iterable[Day], segment: str) -> float | None:
    sums = [day.score_sums[segment] for day in days if segment in day.score_sums]
    row_count = sum(count for count, _ in sums)
    return math.fsum(total for _, total in sums) / row_count if row_count else None


def _estimate_mean_score(
    snapshot: Snapshot, fit: ScoreFit, counts: NDArray[Any], segment: str
) -> float | None:
    """Estimate the mean score from `counts`, as if the mean within each bin had not changed."""
    bin_means = np.array(fit.bin_means, float)
    has_mean = ~np.isnan(bin_means)
    baseline, current = (
        flat[snapshot.spans[0]][has_mean] for flat in (snapshot.development(segment), counts)
    )
    if not (baseline.any() and current.any()):
        return None
    share_changes = current / current.sum() - baseline / baseline.sum()
    return fit.segment_means[segment] + float(share_changes @ bin_means[has_mean])


def _get_bin_points(bins: Bins, rows: tuple[ScorecardRow, ...]) -> list[float]:
    default_points = next(
        (row.points for row in rows if row.up_to is None and not row.levels and not row.missing), 0
    )
    missing_points = next((row.points for row in rows if row.missing), default_points)
    level_points = {level.strip().casefold(): row.points for row in rows for level in row.levels}
    if isinstance(bins, LevelBins):
        named_points = [level_points.get(level.casefold(), default_points) for level in bins.levels]
        return [*named_points, default_points, missing_points]
    bands = sorted((row.up_to, row.points) for row in rows if row.up_to is not None)

    def get_band_points(value: float) -> float:
        # A frozen edge exceeds its `up_to` by a relative tolerance.
        return next(
            (points for up_to, points in bands if value <= up_to + abs(up_to) * 2e-7),
            default_points,
        )

    special_points = [
        level_points.get(f"{code:.15g}", get_band_points(code)) for code in bins.special
    ]
    return [*map(get_band_points, bins.edges), default_points, *special_points, missing_points]
