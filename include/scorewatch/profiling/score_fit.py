"""Fit the development score as a sum of the effects of its features' bins."""

import math

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.config.model import Model
from scorewatch.metrics.additive_model import fit_additive_model
from scorewatch.profiling import rows
from scorewatch.profiling.additive_score import get_score_unit, sum_scores, to_additive_scale
from scorewatch.profiling.development_patterns import DevelopmentSubsample
from scorewatch.schemas.score_fit import ScoreFit
from scorewatch.schemas.snapshot import Layout


def fit_score(
    model: Model, layout: Layout, subsample: DevelopmentSubsample, ledger_rows: pa.Table
) -> ScoreFit | None:
    """Return the fit on `subsample`, or None if the model's score cannot be attributed.

    `ledger_rows` holds the whole development sample, which gives the means and the deviation.
    """
    if (unit := get_score_unit(model)) is None:
        return None
    values = to_additive_scale(model.score, ledger_rows["score"].to_numpy())
    target = values[subsample.row_indices]
    is_scored = ~np.isnan(target)
    target = target[is_scored]
    bin_counts = [len(bins.labels) for bins in layout.columns]
    score_codes, *feature_codes = (
        subsample.get_bin_codes(column)[is_scored].astype(np.min_scalar_type(bin_count))
        for column, bin_count in enumerate(bin_counts)
    )
    fit = fit_additive_model(feature_codes, bin_counts[1:], target)
    with np.errstate(invalid="ignore"):
        bin_means = np.bincount(score_codes, target, bin_counts[0]) / np.bincount(
            score_codes, minlength=bin_counts[0]
        )
    segment_sums = zip(
        layout.segments, sum_scores(model.score, layout, ledger_rows)[0], strict=True
    )
    return ScoreFit(
        unit=unit,
        r_squared=_round_value(fit.adjusted_r_squared),
        row_count=len(target),
        effects={
            layout.subjects[1 + index]: _to_stored_values(effects)
            for index, effects in fit.effects.items()
        },
        standard_deviation=_round_value(_compute_deviation(values, ledger_rows)),
        segment_means={
            segment: total / weight for segment, (weight, total) in segment_sums if weight
        },
        bin_means=_to_stored_values(bin_means),
    )


def _compute_deviation(values: NDArray[np.float64], ledger_rows: pa.Table) -> float:
    """Return the weighted standard deviation of the `values` that are not NaN."""
    is_scored, weights = ~np.isnan(values), rows.get_ledger_weights(ledger_rows)
    scored_weights = None if weights is None else weights[is_scored]
    return math.sqrt(np.cov(values[is_scored], aweights=scored_weights, ddof=0))


def _round_value(value: float) -> float:
    return float(f"{value:.8g}")


def _to_stored_values(values: NDArray[np.float64]) -> list[float | None]:
    return [None if math.isnan(value) else _round_value(value) for value in values.tolist()]
