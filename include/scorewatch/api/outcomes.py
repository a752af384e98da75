"""Compute performance metrics from a DataFrame's scores and labels."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scorewatch.api.arguments import FrameOrSeries, build_frame_model, to_model_file_labels
from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.columns import Score
from scorewatch.config.model_types import MODEL_TYPES
from scorewatch.ledger.cohort_metrics import get_cohort_metric_functions
from scorewatch.ledger.pooling import summarise_by_segment
from scorewatch.metrics.capacity import compute_review_probabilities
from scorewatch.metrics.results import Performance
from scorewatch.metrics.scale import to_risk
from scorewatch.metrics.sums import Floats
from scorewatch.profiling.development import build_baseline_book
from scorewatch.profiling.sample import Sample
from scorewatch.profiling.score_faults import find_binary_score_fault
from scorewatch.schemas.snapshot import ALL, Bins, Layout
from scorewatch.sources.batch import NO_DATE, Batch, Column
from scorewatch.sources.frame import read_frame

_USAGE_MESSAGE = (
    "give a DataFrame and the names of its score and label columns, "
    "or the scores and the labels as two Series with the same index"
)


def performance(
    frame: FrameOrSeries, score: Any, label: Hashable = None, **options: Any
) -> pd.Series[float]:
    """Return every performance metric. An undefined one is NaN, with the reason in `.attrs`.

    Pass a DataFrame and the names of its `score` and `label` columns, or the scores and the labels
    themselves. For a multiclass model, `score` maps each class to its probability column. Rows
    without a label or a score are omitted, and `n` counts the rest.

    `options` are the keys of a model file's `score` (`cutoff`, `kind`, `higher`, `scaling`, ...),
    the labels that are `bad`, `good` and `indeterminate`, `revenue`, and a `weight` column. With a
    `capacity`, all rows are one day's cases, unless `date` names a date column.
    """
    return _to_metric_series(_measure_performance(frame, score, label, options)[1])


def classes(
    frame: pd.DataFrame, score: Mapping[Any, Hashable], label: Hashable, **options: Any
) -> pd.DataFrame:
    """Return one-vs-rest metrics, one row for each class. `options` are as for `performance`."""
    return _build_table_by_class(
        *_measure_multiclass(frame, score, label, options),
        lambda _, result: _to_metric_series(result).to_frame().T,
    ).droplevel(1)


def confusion(
    frame: pd.DataFrame, score: Mapping[Any, Hashable], label: Hashable, **options: Any
) -> pd.DataFrame:
    """Return account counts by actual class (rows) and predicted class (columns).

    `options` are as for `performance`.
    """
    layout, result = _measure_multiclass(frame, score, label, options)
    names = layout.columns[0].labels[: len(result.by_column)]
    matrix = pd.DataFrame(result.details["confusion"], names, names)
    return matrix.rename_axis(index="actual", columns="predicted")


def _measure_multiclass(
    frame: pd.DataFrame, score: Any, label: Hashable, options: dict[str, Any]
) -> tuple[Layout, Performance]:
    if not isinstance(score, Mapping):
        raise UsageError("give each class with its column, like {'low': 'p_low', 'high': 'p_high'}")
    return _measure_performance(frame, score, label, options)


def _build_table_by_class(
    layout: Layout, result: Performance, build_table: Callable[[Bins, Performance], pd.DataFrame]
) -> pd.DataFrame:
    """Return `build_table` for the score or, if multiclass, concatenated by class name."""
    if not result.by_column:
        return build_table(layout.columns[0], result)
    tables = map(build_table, layout.columns[1:], result.by_column.values(), strict=True)
    return pd.concat(dict(zip(layout.columns[0].labels, tables, strict=False)), names=["class"])


def _to_metric_series(result: Performance) -> pd.Series[float]:
    metrics = pd.Series(
        {"n": result.n, **result.figures, **dict.fromkeys(result.undefined, np.nan)}
    )
    metrics.attrs["undefined"] = result.undefined
    return metrics


def gains(frame: FrameOrSeries, score: Any, label: Hashable = None, **options: Any) -> pd.DataFrame:
    """Return the cumulative gain and lift at each percent of depth.

    `options` are as for `performance`.
    """
    if options.get("kind") == "value":
        raise UsageError("Gains count bads, which a value has none of. See 'calibration'.")
    columns = ["depth", "gain", "lift", "perfect", "random"]
    return _build_table_by_class(
        *_measure_performance(frame, score, label, options),
        lambda _, result: pd.DataFrame(result.compute_gain_points(), columns=columns, dtype=float),
    )


def precision_recall(
    frame: FrameOrSeries, score: Any, label: Hashable = None, **options: Any
) -> pd.DataFrame:
    """Return the precision-recall curve, with the riskiest threshold first.

    `options` are as for `performance`.
    """
    curve = _measure_performance(frame, score, label, {"capacity": 1} | options)[1].precision_curve
    points = [point[:3] for point in curve.points] if curve else []
    return pd.DataFrame(points, columns=["threshold", "precision", "recall"])


def calibration(
    frame: FrameOrSeries, score: Any, label: Hashable = None, **options: Any
) -> pd.DataFrame:
    """Return actual and expected outcomes for each grade or score band.

    `options` are as for `performance`.
    """
    measured = _measure_performance(frame, score, label, options)
    if build_bands := MODEL_TYPES[options.get("kind", "probability")].part("figures").bands:
        rows = pd.DataFrame(build_bands(*measured))
        return rows.set_index("bin").astype(float) if len(rows) else rows
    return _build_table_by_class(*measured, _build_calibration_table)


def _build_calibration_table(bins: Bins, result: Performance) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (band.n, band.bads, band.expected, band.jeffreys_p, band.correlated_p)
            for band in result.bands
        ],
        pd.Index([bins.labels[band.index] for band in result.bands], name="bin"),
        ["accounts", "bads", "expected_bads", "jeffreys_p", "correlated_p"],
        float,
    )


def _pair_scores_and_labels(scores: Any, labels: Any) -> pd.DataFrame:
    """Pair `scores` with `labels`: two Series by index, as pandas does, otherwise by position."""
    try:
        frame = pd.DataFrame({"score": scores, "label": labels})
        if len(frame) == len(scores) == len(labels) and pd.api.types.is_list_like(labels):
            return frame
    except ValueError, TypeError:
        pass
    raise UsageError(_USAGE_MESSAGE)


def _compute_review_fractions(
    score: Score, scores: Floats, batches: list[Batch], date_columns: list[Column]
) -> Floats:
    """Return each row's probability of review, given the daily `score.capacity`."""
    days = np.zeros(len(scores), int)
    for name, _ in date_columns:
        if NO_DATE in (days := np.concatenate([batch.dates[name] for batch in batches])):
            raise DataError(f"The frame has rows without a {name!r}.")
    by_day = pd.Series(to_risk(score, scores)).groupby(days)
    return by_day.transform(
        lambda risk: compute_review_probabilities(risk.to_numpy(), score.capacity or 0)
    ).to_numpy()


def _measure_performance(
    frame: FrameOrSeries, score: Any, label: Any, options: dict[str, Any]
) -> tuple[Layout, Performance]:
    """Validate the arguments of `performance`, and return the score's bins and the metrics."""
    if not isinstance(frame, pd.DataFrame) and label is None:
        frame, score, label = _pair_scores_and_labels(frame, score), "score", "label"
    score_settings: dict[str, Any] = {"column": str(score)}
    if isinstance(score, Mapping):
        columns = dict(
            zip(to_model_file_labels(list(score)), map(str, score.values()), strict=True)
        )
        score_settings, score = {"kind": "classes", "columns": columns}, ""
    if not isinstance(frame, pd.DataFrame) or not all(map(pd.api.types.is_scalar, (score, label))):
        raise UsageError(_USAGE_MESSAGE)
    label = str(label)
    label_keys: tuple[str, ...] = ("bad", "good", "indeterminate")
    label_settings = {
        key: to_model_file_labels(options.pop(key)) for key in label_keys if key in options
    }
    revenue, weight = options.pop("revenue", None), options.pop("weight", None)
    date_columns = [Column(str(options.pop("date")), "date")] if "date" in options else []
    # Read the frame as the labelled development sample of a minimal model.
    model = build_frame_model(
        score_settings | options,
        revenue=revenue,
        development={"path": "", "label": label, "weight": None if weight is None else str(weight)},
        outcomes={"path": "", "label": label, "window": "0 days", **label_settings},
    )
    sample = Sample.of(
        model,
        "The frame",
        lambda sample_columns: read_frame(frame, "the frame", sample_columns + date_columns),
    )
    layout = Layout(columns=[*map(sample.bins, model.subjects)], segment_columns=[])
    ledger_rows = pa.concat_tables(sample.ledger(batch, []) for batch in sample.batches)
    if fault := find_binary_score_fault(model.score, ledger_rows["score"].to_numpy()):
        warnings.warn(f"The frame has {fault}.", stacklevel=3)
    book = build_baseline_book(model, ledger_rows)
    assert book is not None
    if model.score.capacity and weight is None:
        book.reviewed = _compute_review_fractions(
            model.score, book.score, sample.batches, date_columns
        )
    return layout, get_cohort_metric_functions(model).measure_baseline(
        model, layout, summarise_by_segment(model, layout, book)[ALL]
    )
